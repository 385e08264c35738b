//! The reader-writer lock, as lock_api sees it.

use std::time::{Duration, Instant};

use spinpark_core::deadline_after;
use spinpark_core::sys::atomic::Ordering::Relaxed;

use super::raw::{Entry, Exit, Lock};
use super::state::{self, PARKED, READER, UPGRADABLE, WRITER};
use crate::GuardMarker;

/// The lock beneath [`RwLock`](crate::RwLock), for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawRwLock, lock_api};
/// let lock = lock_api::RwLock::<RawRwLock, u8>::new(1);
/// assert_eq!(*lock.read(), 1);
/// ```
#[derive(Debug)]
pub struct RawRwLock<const RECURSIVE: bool = false>(Lock);

/// The lock beneath [`RecursiveRwLock`](crate::RecursiveRwLock), for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawRwLockRecursive, lock_api};
/// let lock = lock_api::RwLock::<RawRwLockRecursive, u8>::new(1);
/// assert_eq!(*lock.read(), 1);
/// ```
pub type RawRwLockRecursive = RawRwLock<true>;

impl<const RECURSIVE: bool> RawRwLock<RECURSIVE> {
    const ENTRY: Entry = if RECURSIVE {
        Entry::Recursive
    } else {
        Entry::BehindWriters
    };

    /// For the stand-in of parking_lot 0.12, where each read may choose to be recursive.
    #[doc(hidden)]
    #[inline]
    #[track_caller]
    pub fn read_recursive(&self, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        self.0.read(Entry::Recursive, deadline)
    }

    /// As `read_recursive`, without waiting.
    #[doc(hidden)]
    #[inline]
    pub fn try_read_recursive(&self) -> bool {
        self.0.try_read(Entry::Recursive)
    }
}

#[inline]
fn outcome(upgraded: bool, guard: GuardMarker) -> Result<GuardMarker, GuardMarker> {
    if upgraded { Ok(guard) } else { Err(guard) }
}

// SAFETY: a writer enters only as the one owner of `WRITER`, once it has seen no reader left, and
// from then on no reader enters. The argument is in `raw`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLock for RawRwLock<RECURSIVE> {
    const INIT: Self = RawRwLock(Lock::new());

    type SharedGuard = GuardMarker;
    type ExclusiveGuard = GuardMarker;

    #[inline]
    #[track_caller]
    fn lock_shared(&self) -> GuardMarker {
        self.0.read(Self::ENTRY, || None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock_shared(&self) -> Option<GuardMarker> {
        self.0.try_read(Self::ENTRY).then(GuardMarker::default)
    }

    #[inline]
    unsafe fn unlock_shared(&self, _: GuardMarker) {
        // SAFETY: the caller is a reader.
        unsafe { self.0.leave_as_reader() }
    }

    #[inline]
    #[track_caller]
    fn lock_exclusive(&self) -> GuardMarker {
        self.0.write(|| None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock_exclusive(&self) -> Option<GuardMarker> {
        self.0.try_write().then(GuardMarker::default)
    }

    #[inline]
    unsafe fn unlock_exclusive(&self, _: GuardMarker) {
        // SAFETY: the caller is the writer.
        unsafe { self.0.leave(WRITER, 0, Exit::Quick) }
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.0.is_held()
    }

    #[inline]
    fn is_locked_exclusive(&self) -> bool {
        state::is_exclusive(self.0.state.load(Relaxed))
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockFair for RawRwLock<RECURSIVE> {
    #[inline]
    unsafe fn unlock_shared_fair(&self, _: GuardMarker) {
        // SAFETY: the caller is a reader. A waiting writer has `WRITER`, so nobody overtakes it.
        unsafe { self.0.leave_as_reader() }
    }

    #[inline]
    unsafe fn unlock_exclusive_fair(&self, _: GuardMarker) {
        // SAFETY: the caller is the writer.
        unsafe { self.0.leave(WRITER, 0, Exit::Fair) }
    }

    #[inline]
    #[track_caller]
    unsafe fn bump_shared(&self, _: &mut GuardMarker) {
        if self.0.has(WRITER) {
            // SAFETY: the caller is a reader.
            unsafe { self.0.leave_as_reader() };
            self.0.read(Self::ENTRY, || None);
        }
    }

    #[inline]
    #[track_caller]
    unsafe fn bump_exclusive(&self, _: &mut GuardMarker) {
        if self.0.has(PARKED) {
            // SAFETY: the caller is the writer.
            unsafe { self.0.leave(WRITER, 0, Exit::Fair) };
            self.0.write(|| None);
        }
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockDowngrade for RawRwLock<RECURSIVE> {
    #[inline]
    unsafe fn downgrade(&self, guard: GuardMarker) -> GuardMarker {
        // SAFETY: the caller is the writer.
        unsafe { self.0.leave(WRITER, READER, Exit::Quick) };
        guard
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockTimed for RawRwLock<RECURSIVE> {
    type Duration = Duration;
    type Instant = Instant;

    #[inline]
    #[track_caller]
    fn try_lock_shared_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.0
            .read(Self::ENTRY, || deadline_after(timeout))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_shared_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.0
            .read(Self::ENTRY, || Some(deadline))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_exclusive_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.0
            .write(|| deadline_after(timeout))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_exclusive_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.0.write(|| Some(deadline)).then(GuardMarker::default)
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockUpgrade for RawRwLock<RECURSIVE> {
    type UpgradableGuard = GuardMarker;

    #[inline]
    #[track_caller]
    fn lock_upgradable(&self) -> GuardMarker {
        self.0.read_upgradable(|| None);
        GuardMarker::default()
    }

    #[inline]
    fn try_lock_upgradable(&self) -> Option<GuardMarker> {
        self.0.try_claim(UPGRADABLE).then(GuardMarker::default)
    }

    #[inline]
    unsafe fn unlock_upgradable(&self, _: GuardMarker) {
        // SAFETY: the caller is the upgradable reader.
        unsafe { self.0.leave(UPGRADABLE, 0, Exit::Quick) }
    }

    #[inline]
    #[track_caller]
    unsafe fn upgrade(&self, guard: GuardMarker) -> GuardMarker {
        // SAFETY: the caller is the upgradable reader.
        unsafe { self.0.upgrade(|| None) };
        guard
    }

    #[inline]
    unsafe fn try_upgrade(&self, guard: GuardMarker) -> Result<GuardMarker, GuardMarker> {
        // SAFETY: the caller is the upgradable reader.
        outcome(unsafe { self.0.try_upgrade() }, guard)
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockUpgradeFair for RawRwLock<RECURSIVE> {
    #[inline]
    unsafe fn unlock_upgradable_fair(&self, _: GuardMarker) {
        // SAFETY: the caller is the upgradable reader.
        unsafe { self.0.leave(UPGRADABLE, 0, Exit::Fair) }
    }

    #[inline]
    #[track_caller]
    unsafe fn bump_upgradable(&self, _: &mut GuardMarker) {
        if self.0.has(PARKED) {
            // SAFETY: the caller is the upgradable reader.
            unsafe { self.0.leave(UPGRADABLE, 0, Exit::Fair) };
            self.0.read_upgradable(|| None);
        }
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockUpgradeDowngrade for RawRwLock<RECURSIVE> {
    #[inline]
    unsafe fn downgrade_upgradable(&self, guard: GuardMarker) -> GuardMarker {
        // SAFETY: the caller is the upgradable reader.
        unsafe { self.0.leave(UPGRADABLE, READER, Exit::Quick) };
        guard
    }

    #[inline]
    unsafe fn downgrade_to_upgradable(&self, guard: GuardMarker) -> GuardMarker {
        // SAFETY: the caller is the writer.
        unsafe { self.0.leave(WRITER, UPGRADABLE, Exit::Quick) };
        guard
    }
}

// SAFETY: as for `RawRwLock`.
unsafe impl<const RECURSIVE: bool> lock_api::RawRwLockUpgradeTimed for RawRwLock<RECURSIVE> {
    #[inline]
    #[track_caller]
    fn try_lock_upgradable_for(&self, timeout: Duration) -> Option<GuardMarker> {
        self.0
            .read_upgradable(|| deadline_after(timeout))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    fn try_lock_upgradable_until(&self, deadline: Instant) -> Option<GuardMarker> {
        self.0
            .read_upgradable(|| Some(deadline))
            .then(GuardMarker::default)
    }

    #[inline]
    #[track_caller]
    unsafe fn try_upgrade_for(
        &self,
        guard: GuardMarker,
        timeout: Duration,
    ) -> Result<GuardMarker, GuardMarker> {
        // SAFETY: the caller is the upgradable reader.
        outcome(unsafe { self.0.upgrade(|| deadline_after(timeout)) }, guard)
    }

    #[inline]
    #[track_caller]
    unsafe fn try_upgrade_until(
        &self,
        guard: GuardMarker,
        deadline: Instant,
    ) -> Result<GuardMarker, GuardMarker> {
        // SAFETY: the caller is the upgradable reader.
        outcome(unsafe { self.0.upgrade(|| Some(deadline)) }, guard)
    }
}
