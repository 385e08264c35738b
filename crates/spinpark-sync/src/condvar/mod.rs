//! The condition variable. It is our own type because lock_api's does not pass its caller on.

mod raw;
mod wrapper;

pub use raw::RawCondvar;
use spinpark_core::deadline_after;

use crate::{GuardMarker, MutexGuard, RawMutex};

crate::define_condvar! {
    /// Lets threads wait for a change to the data in a [`Mutex`](crate::Mutex). Choose it when the
    /// condition is more than a flag, a count or a message.
    ///
    /// It has the API and the guarantees of parking_lot's `Condvar`. A wait ends only by a notification
    /// or its timeout, the `notify` methods say exactly how many threads they woke, and the oldest
    /// waiter goes first. A notified thread sleeps on until the mutex is free. At its timeout, a
    /// `wait_while` asks its condition once more, and reports no timeout if that has turned false.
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
    for MutexGuard; last look: true
}

impl Condvar {
    /// The raw condition variable.
    #[inline]
    pub fn raw(&self) -> &RawCondvar {
        &self.0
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
