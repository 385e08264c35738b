//! The counting semaphore and its permits.

mod raw;

use std::fmt;
use std::time::{Duration, Instant};

use raw::RawSemaphore;
use spinpark_core::{Caller, Kind, deadline_after};

/// A count of permits for which threads wait. Choose it to limit how many threads do something at
/// once, or to wake one thread for each job. Tasks need the one in `spinpark::tokio::sync`.
///
/// A permit returns when it is dropped. To signal instead, [`add_permits`](Semaphore::add_permits)
/// on one side and [`forget`](SemaphorePermit::forget) them on the other. Newcomers may overtake a
/// waiter, but one that has waited for half a millisecond is handed a permit.
///
/// ```
/// # use spinpark_sync::Semaphore;
/// static UPLOADS: Semaphore = Semaphore::new(2);
///
/// let first = UPLOADS.acquire();
/// let _second = UPLOADS.acquire();
/// assert!(UPLOADS.try_acquire().is_none());
/// drop(first);
/// assert_eq!(UPLOADS.available_permits(), 1);
/// ```
pub struct Semaphore {
    raw: RawSemaphore,
}

impl Semaphore {
    /// The most permits that [`new`](Semaphore::new) and [`add_permits`](Semaphore::add_permits)
    /// make available. Permits that were out at the time still return on top of that.
    pub const MAX_PERMITS: usize = i32::MAX as usize;

    /// A semaphore with `permits` permits.
    ///
    /// # Panics
    ///
    /// If `permits` is above [`Semaphore::MAX_PERMITS`].
    #[track_caller]
    pub const fn new(permits: usize) -> Semaphore {
        assert!(
            permits <= Semaphore::MAX_PERMITS,
            "a semaphore cannot start above Semaphore::MAX_PERMITS"
        );
        Semaphore {
            raw: RawSemaphore::new(permits as u64),
        }
    }

    /// How many permits could be taken at this moment.
    #[inline]
    pub fn available_permits(&self) -> usize {
        self.raw.permits() as usize
    }

    /// Adds `permits` permits, and wakes as many waiters.
    ///
    /// # Panics
    ///
    /// If more than [`Semaphore::MAX_PERMITS`] would be available. None is added then.
    #[inline]
    #[track_caller]
    pub fn add_permits(&self, permits: usize) {
        let limit = Semaphore::MAX_PERMITS as u64;
        if permits != 0 && self.raw.signal(permits as u64, limit).is_err() {
            overflow(self.available_permits(), permits);
        }
    }

    /// Blocks until it has a permit.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> SemaphorePermit<'_> {
        self.take(|| None)
            .expect("a wait with no deadline does not time out")
    }

    /// Takes a permit if one is available. It never waits.
    #[inline]
    pub fn try_acquire(&self) -> Option<SemaphorePermit<'_>> {
        self.raw
            .try_acquire()
            .then(|| SemaphorePermit { semaphore: self })
    }

    /// Blocks until it has a permit, or for `timeout`.
    #[inline]
    #[track_caller]
    pub fn try_acquire_for(&self, timeout: Duration) -> Option<SemaphorePermit<'_>> {
        self.take(|| deadline_after(timeout))
    }

    /// Blocks until it has a permit, or until `deadline`.
    #[inline]
    #[track_caller]
    pub fn try_acquire_until(&self, deadline: Instant) -> Option<SemaphorePermit<'_>> {
        self.take(|| Some(deadline))
    }

    #[inline]
    #[track_caller]
    fn take(&self, deadline: impl FnOnce() -> Option<Instant>) -> Option<SemaphorePermit<'_>> {
        let caller = Caller::here(Kind::SemaphoreAcquire);
        let taken = self.raw.try_acquire() || self.raw.acquire_slow(caller, deadline());
        taken.then(|| SemaphorePermit { semaphore: self })
    }
}

#[cold]
#[track_caller]
fn overflow(available: usize, added: usize) -> ! {
    panic!(
        "cannot add {added} to a semaphore's {available} permits: that exceeds Semaphore::MAX_PERMITS"
    )
}

impl Default for Semaphore {
    /// A semaphore with no permits.
    fn default() -> Semaphore {
        Semaphore::new(0)
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .finish()
    }
}

/// One of a [`Semaphore`]'s permits. It returns when it is dropped, on whichever thread.
///
/// ```
/// # use spinpark_sync::Semaphore;
/// let slots = Semaphore::new(2);
/// drop(slots.acquire());
/// slots.acquire().forget();
/// assert_eq!(slots.available_permits(), 1);
/// ```
#[derive(Debug)]
#[must_use = "a permit that is not kept returns at once"]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
}

impl SemaphorePermit<'_> {
    /// Uses the permit up, so that the semaphore has one fewer.
    #[inline]
    pub fn forget(self) {
        std::mem::forget(self);
    }
}

impl Drop for SemaphorePermit<'_> {
    #[inline]
    fn drop(&mut self) {
        // Only terabytes of permits, all out at once, could fill the state.
        let _ = self.semaphore.raw.release(1, raw::CAPACITY);
    }
}
