//! spinpark's raw locks behind the traits of lock_api 0.4.
//!
//! Those of 0.5 pass a value from each lock to its unlock. spinpark's holds nothing, so here it is
//! dropped and made anew.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use spinpark_sync::lock_api::{
    GetThreadId as _, RawMutex as _, RawMutexFair as _, RawMutexTimed as _, RawRwLock as _,
    RawRwLockDowngrade as _, RawRwLockFair as _, RawRwLockTimed as _, RawRwLockUpgrade as _,
    RawRwLockUpgradeDowngrade as _, RawRwLockUpgradeFair as _, RawRwLockUpgradeTimed as _,
};

#[cfg(not(feature = "send_guard"))]
type GuardMarker = lock_api::GuardNoSend;
/// spinpark's locks may be unlocked on any thread, whatever their own marker says.
#[cfg(feature = "send_guard")]
type GuardMarker = lock_api::GuardSend;

/// Passes methods on to those of the same name in 0.5. The first word says how they differ.
macro_rules! forward {
    (asks $($name:ident),+) => {$(
        #[inline]
        fn $name(&self) -> bool {
            self.0.$name()
        }
    )+};
    (locks $name:ident) => {
        #[inline]
        #[track_caller]
        fn $name(&self) {
            self.0.$name();
        }
    };
    (tries $($name:ident($($limit:ident: $type:ty)?)),+) => {$(
        #[inline]
        #[track_caller]
        fn $name(&self $(, $limit: $type)?) -> bool {
            self.0.$name($($limit)?).is_some()
        }
    )+};
    (consumes $($name:ident),+) => {$(
        #[inline]
        #[track_caller]
        unsafe fn $name(&self) {
            // SAFETY: the caller holds the lock as the method requires.
            unsafe { self.0.$name(Default::default()) };
        }
    )+};
    (borrows $($name:ident),+) => {$(
        #[inline]
        #[track_caller]
        unsafe fn $name(&self) {
            // SAFETY: the caller holds the lock as the method requires.
            unsafe { self.0.$name(&mut Default::default()) }
        }
    )+};
    (upgrades $($name:ident($($limit:ident: $type:ty)?)),+) => {$(
        #[inline]
        #[track_caller]
        unsafe fn $name(&self $(, $limit: $type)?) -> bool {
            // SAFETY: the caller is the upgradable reader.
            unsafe { self.0.$name(Default::default() $(, $limit)?) }.is_ok()
        }
    )+};
}

macro_rules! raw_mutex {
    ($raw:ident) => {
        #[doc = concat!("[`spinpark_sync::", stringify!($raw), "`], for lock_api 0.4.")]
        #[derive(Debug)]
        pub struct $raw(pub(crate) spinpark_sync::$raw);

        // SAFETY: it passes each call on to a lock that keeps the same contract.
        unsafe impl lock_api::RawMutex for $raw {
            const INIT: $raw = $raw(spinpark_sync::$raw::INIT);
            type GuardMarker = GuardMarker;
            forward!(locks lock);
            forward!(tries try_lock());
            forward!(consumes unlock);
            forward!(asks is_locked);
        }

        // SAFETY: as for `RawMutex`.
        unsafe impl lock_api::RawMutexFair for $raw {
            forward!(consumes unlock_fair);
            forward!(borrows bump);
        }

        // SAFETY: as for `RawMutex`.
        unsafe impl lock_api::RawMutexTimed for $raw {
            type Duration = Duration;
            type Instant = Instant;
            forward!(tries try_lock_for(timeout: Duration), try_lock_until(deadline: Instant));
        }
    };
}

raw_mutex!(RawMutex);
raw_mutex!(RawFairMutex);

/// [`spinpark_sync::RawThreadId`], for lock_api 0.4.
#[derive(Debug)]
pub struct RawThreadId;

// SAFETY: it passes the call on to a type that keeps the same contract.
unsafe impl lock_api::GetThreadId for RawThreadId {
    const INIT: RawThreadId = RawThreadId;

    #[inline]
    fn nonzero_thread_id(&self) -> NonZeroUsize {
        spinpark_sync::RawThreadId.nonzero_thread_id()
    }
}

/// [`spinpark_sync::RawRwLock`], for lock_api 0.4.
#[derive(Debug)]
pub struct RawRwLock(spinpark_sync::RawRwLock);

// SAFETY: it passes each call on to a lock that keeps the same contract.
unsafe impl lock_api::RawRwLock for RawRwLock {
    const INIT: RawRwLock = RawRwLock(spinpark_sync::RawRwLock::INIT);
    type GuardMarker = GuardMarker;
    forward!(locks lock_shared);
    forward!(locks lock_exclusive);
    forward!(tries try_lock_shared(), try_lock_exclusive());
    forward!(consumes unlock_shared, unlock_exclusive);
    forward!(asks is_locked, is_locked_exclusive);
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockFair for RawRwLock {
    forward!(consumes unlock_shared_fair, unlock_exclusive_fair);
    forward!(borrows bump_shared, bump_exclusive);
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockDowngrade for RawRwLock {
    forward!(consumes downgrade);
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockTimed for RawRwLock {
    type Duration = Duration;
    type Instant = Instant;
    forward!(tries try_lock_shared_for(timeout: Duration), try_lock_shared_until(deadline: Instant));
    forward!(tries try_lock_exclusive_for(timeout: Duration), try_lock_exclusive_until(deadline: Instant));
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockUpgrade for RawRwLock {
    forward!(locks lock_upgradable);
    forward!(tries try_lock_upgradable());
    forward!(consumes unlock_upgradable, upgrade);
    forward!(upgrades try_upgrade());
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockUpgradeFair for RawRwLock {
    forward!(consumes unlock_upgradable_fair);
    forward!(borrows bump_upgradable);
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockUpgradeDowngrade for RawRwLock {
    forward!(consumes downgrade_upgradable, downgrade_to_upgradable);
}

// SAFETY: as for `RawRwLock`.
unsafe impl lock_api::RawRwLockUpgradeTimed for RawRwLock {
    forward!(tries try_lock_upgradable_for(timeout: Duration), try_lock_upgradable_until(deadline: Instant));
    forward!(upgrades try_upgrade_for(timeout: Duration), try_upgrade_until(deadline: Instant));
}

// SAFETY: a recursive reader is a reader like any other once it is in.
unsafe impl lock_api::RawRwLockRecursive for RawRwLock {
    #[inline]
    #[track_caller]
    fn lock_shared_recursive(&self) {
        self.0.read_recursive(|| None);
    }

    #[inline]
    fn try_lock_shared_recursive(&self) -> bool {
        self.0.try_read_recursive()
    }
}

// SAFETY: as for `RawRwLockRecursive`.
unsafe impl lock_api::RawRwLockRecursiveTimed for RawRwLock {
    #[inline]
    #[track_caller]
    fn try_lock_shared_recursive_for(&self, timeout: Duration) -> bool {
        self.0
            .read_recursive(|| Instant::now().checked_add(timeout))
    }

    #[inline]
    #[track_caller]
    fn try_lock_shared_recursive_until(&self, deadline: Instant) -> bool {
        self.0.read_recursive(|| Some(deadline))
    }
}
