//! The condition variable. It is our own type because lock_api's does not pass its caller on.

mod raw;

use std::fmt;
use std::time::{Duration, Instant};

pub use raw::RawCondvar;
use spinpark_core::deadline_after;

use crate::{GuardMarker, MutexGuard, RawMutex};

/// Whether a timed wait on a [`Condvar`] ran out of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    /// `true` if the wait ended without a notification.
    #[inline]
    pub const fn timed_out(self) -> bool {
        self.0
    }
}

/// Lets threads wait for a change to the data in a [`Mutex`](crate::Mutex). Choose it when the
/// condition is more than a flag, a count or a message.
///
/// It has the API and the guarantees of parking_lot's `Condvar`. A wait ends only by a notification
/// or its timeout, the `notify` methods say exactly how many threads they woke, and the oldest
/// waiter goes first. A notified thread sleeps on until the mutex is free.
///
/// All threads that wait at the same time must use the same mutex; a wait with another one panics.
///
/// ```
/// # use spinpark_sync::{Condvar, Mutex};
/// let (jobs, added) = (Mutex::new(Vec::new()), Condvar::new());
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         jobs.lock().push("resize");
///         added.notify_one();
///     });
///     let mut jobs = jobs.lock();
///     added.wait_while(&mut jobs, |jobs| jobs.is_empty());
///     assert_eq!(jobs.pop(), Some("resize"));
/// });
/// ```
pub struct Condvar(RawCondvar);

impl Condvar {
    /// A condition variable on which nobody waits.
    #[inline]
    pub const fn new() -> Condvar {
        Condvar(RawCondvar::new())
    }

    /// The raw condition variable.
    #[inline]
    pub fn raw(&self) -> &RawCondvar {
        &self.0
    }

    /// Wakes the thread that has waited longest, and returns whether there was one.
    #[inline]
    pub fn notify_one(&self) -> bool {
        self.0.notify(1) == 1
    }

    /// Wakes all waiting threads, and returns how many there were.
    #[inline]
    pub fn notify_all(&self) -> usize {
        self.0.notify(usize::MAX)
    }

    /// Unlocks the mutex, waits for a notification, and locks it again.
    #[inline]
    #[track_caller]
    pub fn wait<T: ?Sized>(&self, guard: &mut MutexGuard<'_, T>) {
        self.wait_once(guard, None);
    }

    /// As [`wait`](Self::wait), but gives up at `deadline`. It locks the mutex again in any case.
    #[inline]
    #[track_caller]
    pub fn wait_until<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Instant,
    ) -> WaitTimeoutResult {
        self.wait_once(guard, Some(deadline))
    }

    /// As [`wait`](Self::wait), but gives up after `timeout`. It locks the mutex again in any case.
    #[inline]
    #[track_caller]
    pub fn wait_for<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        timeout: Duration,
    ) -> WaitTimeoutResult {
        self.wait_once(guard, deadline_after(timeout))
    }

    /// Waits for as long as `condition` is true, asking at the start and after each notification.
    #[inline]
    #[track_caller]
    pub fn wait_while<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
    ) {
        self.wait_repeatedly(guard, condition, None);
    }

    /// As [`wait_while`](Self::wait_while), but gives up at `deadline`.
    #[inline]
    #[track_caller]
    pub fn wait_while_until<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
        deadline: Instant,
    ) -> WaitTimeoutResult {
        self.wait_repeatedly(guard, condition, Some(deadline))
    }

    /// As [`wait_while`](Self::wait_while), but gives up after `timeout` in all.
    #[inline]
    #[track_caller]
    pub fn wait_while_for<T: ?Sized, F: FnMut(&mut T) -> bool>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        condition: F,
        timeout: Duration,
    ) -> WaitTimeoutResult {
        self.wait_repeatedly(guard, condition, deadline_after(timeout))
    }

    #[inline]
    #[track_caller]
    fn wait_once<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        deadline: Option<Instant>,
    ) -> WaitTimeoutResult {
        // SAFETY: the guard shows that the mutex is held, and it is borrowed until that is so again.
        WaitTimeoutResult(unsafe { self.0.wait_with(MutexGuard::mutex(guard).raw(), deadline) })
    }

    #[track_caller]
    fn wait_repeatedly<T: ?Sized>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
        deadline: Option<Instant>,
    ) -> WaitTimeoutResult {
        let mut result = WaitTimeoutResult(false);
        while !result.timed_out() && condition(guard) {
            result = self.wait_once(guard, deadline);
        }
        result
    }
}

impl Default for Condvar {
    #[inline]
    fn default() -> Condvar {
        Condvar::new()
    }
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("Condvar { .. }")
    }
}

// SAFETY: a wait unlocks the mutex only after it has registered, and returns with it locked.
unsafe impl lock_api::RawCondvar for RawCondvar {
    const INIT: RawCondvar = RawCondvar::new();

    type RawMutex = RawMutex;

    #[track_caller]
    unsafe fn wait(&self, mutex: &RawMutex, _: &mut GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.wait_with(mutex, None) };
    }

    #[inline]
    fn notify_one(&self) -> bool {
        self.notify(1) == 1
    }

    #[inline]
    fn notify_all(&self) -> usize {
        self.notify(usize::MAX)
    }
}

// SAFETY: as for `RawCondvar`.
unsafe impl lock_api::RawCondvarTimed for RawCondvar {
    fn checked_duration_to_instant(timeout: &Duration) -> Option<Instant> {
        deadline_after(*timeout)
    }

    #[track_caller]
    unsafe fn wait_until(&self, mutex: &RawMutex, _: &mut GuardMarker, deadline: &Instant) -> bool {
        // SAFETY: the caller holds the mutex.
        unsafe { self.wait_with(mutex, Some(*deadline)) }
    }
}
