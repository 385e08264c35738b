//! The smallest primitive that uses all of the engine: a gate that admits a counted number of
//! waiters, in order.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::sys::atomic::AtomicU32;
use spinpark_core::sys::atomic::Ordering::Relaxed;
use spinpark_core::{Arm, Caller, Condition, Kind, Place, Waiting};

#[derive(Default)]
pub struct Gate {
    /// Admissions for which nobody was waiting. Raised only under the queue's lock.
    unused: AtomicU32,
}

impl Gate {
    pub fn admit(&self, count: u32) {
        let mut queue = Queue::lock(Key::of(&self.unused));
        let unused = (0..count).filter(|_| !queue.wake_front(0)).count();
        self.unused.fetch_add(unused as u32, Relaxed);
    }

    pub fn unused(&self) -> u32 {
        self.unused.load(Relaxed)
    }

    #[track_caller]
    pub fn pass(&self, deadline: Option<Instant>) -> bool {
        spinpark_core::wait(&mut Pass(self), Caller::here(Kind::EventWait), deadline).is_some()
    }

    #[track_caller]
    pub fn pass_async(&self) -> Waiting<Pass<'_>> {
        Waiting::new(Pass(self), Caller::here(Kind::EventWait))
    }
}

pub struct Pass<'a>(&'a Gate);

impl Condition for Pass<'_> {
    type Output = ();

    fn key(&self) -> Key {
        Key::of(&self.0.unused)
    }

    fn attempt(&mut self) -> Option<()> {
        self.0
            .unused
            .fetch_update(Relaxed, Relaxed, |unused| unused.checked_sub(1))
            .ok()
            .map(drop)
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        self.attempt().map_or(
            Arm::Wait(Place {
                spin: true,
                ..Place::default()
            }),
            Arm::Ready,
        )
    }

    fn woken(&mut self, _: Token) -> Option<()> {
        Some(())
    }

    fn abandoned(&mut self, _: Token) {
        self.0.admit(1);
    }
}
