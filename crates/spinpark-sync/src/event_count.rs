//! The protocol beneath the barrier and `block_on`: a rising count, and waiters for it to reach
//! their targets.
//!
//! ```text
//! state: | count (63 bits) | QUEUED |
//! ```
//!
//! Nothing is ever reset, so a signal is one addition, a waiter only reads, and a late waiter cannot
//! take one round for another. At a billion steps a second the count lasts for 290 years.
//!
//! **No lost wake-up.** A waiter sets `QUEUED` under the queue's lock, in the exchange that finds
//! the count short of its target. So the step that reaches the target sees the flag, and takes the
//! lock after the waiter has joined. The flag is cleared under the lock, when the line is empty.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token, Visit};
use spinpark_core::sys::atomic::AtomicU64;
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use spinpark_core::{Arm, Caller, Condition, Place};

const QUEUED: u64 = 1;
const STEP: u64 = 2;

pub(crate) struct EventCount {
    /// Each step is AcqRel. It pairs with the waiters' Acquire loads and with later steps, so a
    /// waker passes all that came before on to those whom it wakes.
    state: AtomicU64,
}

impl EventCount {
    pub(crate) const fn new() -> EventCount {
        EventCount {
            state: AtomicU64::new(0),
        }
    }

    fn key(&self) -> Key {
        Key::of(&self.state)
    }

    #[inline]
    pub(crate) fn count(&self) -> u64 {
        self.state.load(Acquire) / STEP
    }

    /// Adds one, and returns the new count. `is_target` says whether anyone could wait for that.
    #[inline]
    pub(crate) fn advance(&self, is_target: impl FnOnce(u64) -> bool) -> u64 {
        let state = self.state.fetch_add(STEP, AcqRel) + STEP;
        if state & QUEUED != 0 && is_target(state / STEP) {
            self.wake(state / STEP);
        }
        state / STEP
    }

    /// Takes a step back, unless the count has reached `target`. Returns whether it did.
    pub(crate) fn retreat(&self, target: u64) -> bool {
        let back = |state: u64| (state / STEP < target).then(|| state - STEP);
        self.state.fetch_update(Relaxed, Acquire, back).is_ok()
    }

    #[cold]
    fn wake(&self, reached: u64) {
        let mut queue = Queue::lock(self.key());
        queue.wake_where(|waiter| {
            if waiter.want <= reached {
                Visit::Wake(0)
            } else {
                Visit::Skip
            }
        });
        self.clear_if_empty(&queue);
    }

    fn clear_if_empty(&self, queue: &Queue) {
        if queue.is_empty() {
            self.state.fetch_and(!QUEUED, Relaxed);
        }
    }

    /// Waits until the count reaches `target`. `false` means a timeout.
    #[cold]
    pub(crate) fn await_count(
        &self,
        target: u64,
        caller: Caller,
        deadline: Option<Instant>,
    ) -> bool {
        spinpark_core::wait(
            &mut Watcher {
                events: self,
                target,
            },
            caller,
            deadline,
        )
        .is_some()
    }
}

struct Watcher<'a> {
    events: &'a EventCount,
    target: u64,
}

impl Condition for Watcher<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.events.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        (self.events.count() >= self.target).then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        let join = |state: u64| (state / STEP < self.target).then_some(state | QUEUED);
        match self.events.state.fetch_update(Relaxed, Acquire, join) {
            Ok(_) => Arm::Wait(Place {
                want: self.target,
                ..Place::default()
            }),
            Err(_) => Arm::Ready(()),
        }
    }

    fn woken(&mut self, _: Token) -> Option<()> {
        Some(())
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        self.events.clear_if_empty(queue);
    }

    fn os_yields(&self) -> u32 {
        u32::MAX
    }
}
