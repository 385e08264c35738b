//! The mutex whose every unlock is fair.

use std::time::{Duration, Instant};

use spinpark_core::deadline_after;

use crate::mutex::Order;
use crate::{GuardMarker, RawMutex};

/// A mutex that serves its sleeping waiters strictly in order. Choose it only when that order
/// matters: an unlock hands the lock to the next in line, and it stays idle until that thread wakes.
/// A plain [`Mutex`](crate::Mutex) is much faster under contention, and starves nobody either.
///
/// It has the API and the guarantee of parking_lot's `FairMutex`: a waiter takes its place in the line
/// when it stops spinning, and from then on nobody overtakes it.
///
/// ```
/// # use spinpark_sync::FairMutex;
/// let tickets = FairMutex::new(0);
/// *tickets.lock() += 1;
/// assert_eq!(tickets.into_inner(), 1);
/// ```
pub type FairMutex<T> = lock_api::Mutex<RawFairMutex, T>;

/// Holds a [`FairMutex`] until it is dropped.
///
/// ```
/// # use spinpark_sync::{FairMutex, FairMutexGuard};
/// let lock = FairMutex::new(1);
/// let mut guard: FairMutexGuard<u8> = lock.lock();
/// *guard += 1;
/// assert_eq!(*guard, 2);
/// ```
pub type FairMutexGuard<'a, T> = lock_api::MutexGuard<'a, RawFairMutex, T>;

/// Holds a [`FairMutex`], and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{FairMutex, FairMutexGuard, MappedFairMutexGuard};
/// let lock = FairMutex::new((1, 2));
/// let first: MappedFairMutexGuard<u8> =
///     FairMutexGuard::map(lock.lock(), |pair| &mut pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedFairMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, RawFairMutex, T>;

/// The lock beneath [`FairMutex`], for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawFairMutex, lock_api};
/// let lock = lock_api::Mutex::<RawFairMutex, u8>::new(1);
/// assert_eq!(*lock.lock(), 1);
/// ```
#[derive(Debug)]
pub struct RawFairMutex(RawMutex);

// SAFETY: it is a `RawMutex`.
unsafe impl lock_api::RawMutex for RawFairMutex {
    const INIT: RawFairMutex = RawFairMutex(RawMutex::new());

    type Guard = GuardMarker;

    #[inline]
    #[track_caller]
    fn lock(&self) -> GuardMarker {
        self.0.acquire(Order::Arrival, || None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock(&self) -> Option<GuardMarker> {
        self.0.try_lock()
    }

    #[inline]
    unsafe fn unlock(&self, _: GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.0.release_fair() }
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.0.is_held()
    }
}

// SAFETY: it is a `RawMutex`.
unsafe impl lock_api::RawMutexFair for RawFairMutex {
    #[inline]
    unsafe fn unlock_fair(&self, _: GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.0.release_fair() }
    }

    #[inline]
    #[track_caller]
    unsafe fn bump(&self, _: &mut GuardMarker) {
        // SAFETY: the caller holds the mutex.
        unsafe { self.0.give_way(Order::Arrival) }
    }
}

// SAFETY: it is a `RawMutex`.
unsafe impl lock_api::RawMutexTimed for RawFairMutex {
    type Duration = Duration;
    type Instant = Instant;

    #[inline]
    #[track_caller]
    fn try_lock_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.0
            .acquire(Order::Arrival, || deadline_after(timeout))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.0
            .acquire(Order::Arrival, || Some(deadline))
            .then(GuardMarker::default)
    }
}
