//! The manual-reset event: a gate whose count is one or zero.

use std::fmt;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, deadline_after};

use crate::gate::Gate;

const SET: u32 = 0;
const UNSET: u32 = 1;

/// A flag that threads can wait for. Choose it to tell any number of threads that something has
/// happened; to let them through one at a time, choose a [`Semaphore`](crate::Semaphore).
///
/// It stays set until it is reset. A [`set`](Event::set) releases every thread that is waiting at
/// that moment, even if a [`reset`](Event::reset) follows before they run. What a thread wrote
/// before it set the event is visible to whoever then passes it, sees it set, or resets it. A waiter
/// may free the event as soon as its wait returns: `set` does not touch it again.
///
/// ```
/// # use spinpark_sync::Event;
/// static READY: Event = Event::new();
///
/// let worker = std::thread::spawn(|| READY.wait());
/// READY.set();
/// worker.join().unwrap();
/// assert!(READY.is_set());
/// ```
pub struct Event {
    gate: Gate,
}

impl Event {
    /// An event that is not set.
    pub const fn new() -> Event {
        Event {
            gate: Gate::new(UNSET),
        }
    }

    /// Releases all waiters, and lets later ones pass. Returns `false` if it was set already.
    #[inline]
    pub fn set(&self) -> bool {
        self.gate.update(|_| Some(SET)) == Ok(UNSET)
    }

    /// Makes later waiters wait. Returns whether it was set: of several threads that reset it at
    /// once, only one hears `true`.
    #[inline]
    pub fn reset(&self) -> bool {
        self.gate.update(|_| Some(UNSET)) == Ok(SET)
    }

    /// Whether it is set. It never waits.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.gate.count() == SET
    }

    /// Blocks until it is set.
    #[inline]
    #[track_caller]
    pub fn wait(&self) {
        self.gate.pass(Kind::EventWait, || None);
    }

    /// Blocks until it is set, and returns `true`; or for `timeout`, and returns `false`.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.gate.pass(Kind::EventWait, || deadline_after(timeout))
    }

    /// Blocks until it is set, and returns `true`; or until `deadline`, and returns `false`.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_until(&self, deadline: Instant) -> bool {
        self.gate.pass(Kind::EventWait, || Some(deadline))
    }
}

impl Default for Event {
    fn default() -> Event {
        Event::new()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("is_set", &self.is_set())
            .finish()
    }
}
