//! The spin lock: the mutex's protocol, with sites of its own kind.

use std::time::{Duration, Instant};

use spinpark_core::{Caller, Kind, deadline_after};

use crate::GuardMarker;
use crate::mutex::{Order, RawMutex};

/// A lock for sections of a few instructions. Choose it in place of another library's spin lock, or
/// to keep such sections apart in the metrics, where their waits have the kind `spinlock_lock`.
///
/// It is fast for the same reasons as a classic spin lock: a waiter spins, and on Linux a lock that
/// is in steady use with nobody asleep unlocks with a plain store. But a holder can lose its CPU at
/// any moment, and then a classic one burns the waiters' whole time slices. Here they sleep once
/// their budget is spent, or at once in mode `off`, and the unlock wakes them. That is just what
/// [`Mutex`](crate::Mutex) does, and the two share their code. So an unlock may make a system call,
/// and neither is for signal handlers.
///
/// ```
/// # use spinpark_sync::SpinLock;
/// static NEXT_ID: SpinLock<u64> = SpinLock::new(0);
///
/// let mut next = NEXT_ID.lock();
/// *next += 1;
/// assert!(NEXT_ID.try_lock().is_none());
/// ```
pub type SpinLock<T> = lock_api::Mutex<RawSpinLock, T>;

/// Holds a [`SpinLock`] until it is dropped.
///
/// ```
/// # use spinpark_sync::{SpinLock, SpinLockGuard};
/// let lock = SpinLock::new(1);
/// let mut guard: SpinLockGuard<u8> = lock.lock();
/// *guard += 1;
/// assert_eq!(*guard, 2);
/// ```
pub type SpinLockGuard<'a, T> = lock_api::MutexGuard<'a, RawSpinLock, T>;

/// Holds a [`SpinLock`], and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedSpinLockGuard, SpinLock, SpinLockGuard};
/// let lock = SpinLock::new((1, 2));
/// let first: MappedSpinLockGuard<u8> =
///     SpinLockGuard::map(lock.lock(), |pair| &mut pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedSpinLockGuard<'a, T> = lock_api::MappedMutexGuard<'a, RawSpinLock, T>;

/// The lock beneath [`SpinLock`], for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawSpinLock, lock_api};
/// let lock = lock_api::Mutex::<RawSpinLock, u8>::new(1);
/// assert_eq!(*lock.lock(), 1);
/// ```
#[derive(Debug)]
pub struct RawSpinLock(RawMutex);

impl RawSpinLock {
    #[inline]
    #[track_caller]
    fn acquire(&self, deadline: impl FnOnce() -> Option<Instant>) -> Option<GuardMarker> {
        let caller = Caller::here(Kind::SpinLockLock);
        let locked = self.0.try_acquire() || self.0.acquire_slow(caller, Order::Any, deadline());
        locked.then(GuardMarker::default)
    }
}

// SAFETY: the mutex inside lets one thread at a time succeed.
unsafe impl lock_api::RawMutex for RawSpinLock {
    const INIT: RawSpinLock = RawSpinLock(RawMutex::new());

    type Guard = GuardMarker;

    #[inline]
    #[track_caller]
    fn lock(&self) -> GuardMarker {
        self.acquire(|| None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock(&self) -> Option<GuardMarker> {
        self.0.try_acquire().then(GuardMarker::default)
    }

    #[inline]
    unsafe fn unlock(&self, _: GuardMarker) {
        // SAFETY: the caller holds the lock.
        unsafe { self.0.release() }
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.0.is_held()
    }
}

// SAFETY: as for `RawMutex`.
unsafe impl lock_api::RawMutexTimed for RawSpinLock {
    type Duration = Duration;
    type Instant = Instant;

    #[inline]
    #[track_caller]
    fn try_lock_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.acquire(|| deadline_after(timeout))
    }

    #[inline]
    #[track_caller]
    fn try_lock_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.acquire(|| Some(deadline))
    }
}
