//! The protocol beneath the event and the countdown: a count, and waiters for it to reach zero.
//!
//! ```text
//! state: | openings (31 bits) | QUEUED | count (32 bits) |
//! ```
//!
//! The gate *opens* when its count falls to zero. A waiter watches the number of openings and not
//! the count, so it passes even if the gate has closed again by the time it looks. To miss one, a
//! spinning thread would have to lose its CPU for an exact multiple of 2³¹ openings.
//!
//! **No lost wake-up.** `QUEUED` is set while the line is not empty, and changes only under the
//! queue's lock. A gate with that flag opens only under the same lock, and wakes the whole line.
//!
//! **A waiter may free the gate at once.** The exchange that opens it is the opener's last access.
//! Its wake goes by address, but the lock keeps a later owner's waiters out of the line until then.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::sys::atomic::AtomicU64;
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use spinpark_core::{Arm, Caller, Condition, Kind, Place};

const COUNT: u64 = u32::MAX as u64;
const QUEUED: u64 = 1 << 32;
const OPENING: u64 = 1 << 33;

fn count(state: u64) -> u32 {
    (state & COUNT) as u32
}

fn openings(state: u64) -> u64 {
    state / OPENING
}

fn with_count(state: u64, new: u32) -> u64 {
    if new == 0 && count(state) != 0 {
        state.wrapping_add(OPENING) & !(QUEUED | COUNT)
    } else {
        state & !COUNT | u64::from(new)
    }
}

pub(crate) struct Gate {
    /// Each change of the count is AcqRel. It pairs with the waiters' Acquire loads and with later
    /// changes, so the opener passes all that came before on to those whom it wakes.
    state: AtomicU64,
}

impl Gate {
    pub(crate) const fn new(count: u32) -> Gate {
        Gate {
            state: AtomicU64::new(count as u64),
        }
    }

    fn key(&self) -> Key {
        Key::of(&self.state)
    }

    #[inline]
    pub(crate) fn count(&self) -> u32 {
        count(self.state.load(Acquire))
    }

    /// Replaces the count by what `change` makes of it, unless that is `None`. Returns the count
    /// before, either way.
    ///
    /// It writes even a count that stays the same. Otherwise a set that finds the event set could
    /// be ordered before a reset, and the setter's earlier writes after it.
    #[inline]
    pub(crate) fn update(&self, change: impl Fn(u32) -> Option<u32>) -> Result<u32, u32> {
        let mut state = self.state.load(Relaxed);
        loop {
            let new = change(count(state)).ok_or(count(state))?;
            if new == 0 && state & QUEUED != 0 {
                return self.update_and_wake(&change);
            }
            let next = with_count(state, new);
            match self
                .state
                .compare_exchange_weak(state, next, AcqRel, Relaxed)
            {
                Ok(_) => return Ok(count(state)),
                Err(current) => state = current,
            }
        }
    }

    #[cold]
    fn update_and_wake(&self, change: &dyn Fn(u32) -> Option<u32>) -> Result<u32, u32> {
        let mut queue = Queue::lock(self.key());
        let apply = |state: u64| Some(with_count(state, change(count(state))?));
        let before = self.state.fetch_update(AcqRel, Relaxed, apply);
        let before = before.map(count).map_err(count)?;
        if change(before) == Some(0) {
            queue.wake_all(0);
        }
        Ok(before)
    }

    /// Waits for the gate to be open; `deadline` is worked out only if it is closed. `false` means a
    /// timeout.
    #[inline]
    #[track_caller]
    pub(crate) fn pass(&self, kind: Kind, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        let state = self.state.load(Acquire);
        count(state) == 0 || self.await_opening(openings(state), Caller::here(kind), deadline())
    }

    #[cold]
    fn await_opening(&self, seen: u64, caller: Caller, deadline: Option<Instant>) -> bool {
        spinpark_core::wait(&mut Passer { gate: self, seen }, caller, deadline).is_some()
    }
}

struct Passer<'a> {
    gate: &'a Gate,
    /// The openings before this wait.
    seen: u64,
}

impl Condition for Passer<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.gate.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        (openings(self.gate.state.load(Acquire)) != self.seen).then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        let join = |state: u64| (openings(state) == self.seen).then_some(state | QUEUED);
        match self.gate.state.fetch_update(Relaxed, Acquire, join) {
            Ok(_) => Arm::Wait(Place::default()),
            Err(_) => Arm::Ready(()),
        }
    }

    fn woken(&mut self, _: Token) -> Option<()> {
        Some(())
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        if queue.is_empty() {
            self.gate.state.fetch_and(!QUEUED, Relaxed);
        }
    }

    fn os_yields(&self) -> u32 {
        u32::MAX
    }
}
