//! The mutex, as lock_api sees it.

mod raw;

use std::time::{Duration, Instant};

pub use raw::RawMutex;
pub(crate) use raw::{Order, RETRY};
use spinpark_core::{Caller, Kind, deadline_after};

use crate::GuardMarker;

/// A lock for data that threads share: the one to choose unless reads far outnumber writes, or the
/// guard has to live across an `.await`.
///
/// It has the API of parking_lot's `Mutex`: no poisoning, a `const` constructor, timed locks. A
/// thread that finds it held spins for as long as that has paid at its line of code, and then
/// sleeps. Newcomers may overtake a waiter, but one that has waited for half a millisecond and cannot
/// get in by itself is handed the lock. It takes 6 bytes beside its data.
///
/// Waits count at the caller's line, as `mutex_lock`. As with every lock here, the relock after a
/// guard's `unlocked` or `unlocked_fair` counts at a line inside [`lock_api`].
///
/// ```
/// # use spinpark_sync::Mutex;
/// static HITS: Mutex<u64> = Mutex::new(0);
///
/// std::thread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| *HITS.lock() += 1);
///     }
/// });
/// assert_eq!(*HITS.lock(), 4);
/// ```
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;

/// Holds a [`Mutex`] until it is dropped.
///
/// ```
/// # use spinpark_sync::{Mutex, MutexGuard};
/// let lock = Mutex::new(1);
/// let mut guard: MutexGuard<u8> = lock.lock();
/// *guard += 1;
/// assert_eq!(*guard, 2);
/// ```
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;

/// Holds a [`Mutex`], and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedMutexGuard, Mutex, MutexGuard};
/// let lock = Mutex::new((1, 2));
/// let first: MappedMutexGuard<u8> =
///     MutexGuard::map(lock.lock(), |pair| &mut pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, RawMutex, T>;

impl RawMutex {
    /// Takes the mutex; `deadline` is worked out only if that means waiting.
    #[inline]
    #[track_caller]
    pub(crate) fn acquire(&self, order: Order, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        self.try_acquire() || self.acquire_slow(Caller::here(Kind::MutexLock), order, deadline())
    }

    /// Lets a sleeping thread have the mutex, if there is one, and takes it again.
    ///
    /// # Safety
    ///
    /// The caller holds the mutex.
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn give_way(&self, order: Order) {
        if self.has_sleepers() {
            // SAFETY: by this function's contract.
            unsafe { self.release_fair() };
            self.acquire(order, || None);
        }
    }
}

// SAFETY: `state` leaves zero only by a compare-exchange, so one thread at a time succeeds; a
// hand-over passes the lock on without freeing it.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: RawMutex = RawMutex::new();

    type Guard = GuardMarker;

    #[inline]
    #[track_caller]
    fn lock(&self) -> GuardMarker {
        self.acquire(Order::Any, || None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock(&self) -> Option<GuardMarker> {
        self.try_acquire().then(GuardMarker::default)
    }

    #[inline]
    unsafe fn unlock(&self, _: GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.release() }
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.is_held()
    }
}

// SAFETY: as for `RawMutex`.
unsafe impl lock_api::RawMutexFair for RawMutex {
    #[inline]
    unsafe fn unlock_fair(&self, _: GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.release_fair() }
    }

    #[inline]
    #[track_caller]
    unsafe fn bump(&self, _: &mut GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.give_way(Order::Any) }
    }
}

// SAFETY: as for `RawMutex`.
unsafe impl lock_api::RawMutexTimed for RawMutex {
    type Duration = Duration;
    type Instant = Instant;

    #[inline]
    #[track_caller]
    fn try_lock_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.acquire(Order::Any, || deadline_after(timeout))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.acquire(Order::Any, || Some(deadline))
            .then(GuardMarker::default)
    }
}
