//! parking_lot 0.12's API on spinpark's locks. `docs/stand-ins.md` says how to patch it in.

mod raw;

#[cfg(feature = "hardware-lock-elision")]
compile_error!(
    "spinpark cannot honour parking_lot's `hardware-lock-elision` feature, because its locks use no \
     hardware transactions. Turn the feature off (`cargo tree -e features -i parking_lot@0.12` shows \
     who turns it on). Readers of spinpark's RwLock scale without it."
);

pub use condvar::{Condvar, WaitTimeoutResult};
pub use lock_api;
#[cfg(feature = "arc_lock")]
pub use lock_api::{
    ArcMutexGuard, ArcReentrantMutexGuard, ArcRwLockReadGuard, ArcRwLockUpgradableReadGuard,
    ArcRwLockWriteGuard,
};
pub use raw::{RawFairMutex, RawMutex, RawRwLock, RawThreadId};
pub use spinpark_sync::{Once, OnceState};

mod condvar {
    use crate::MutexGuard;

    spinpark_sync::define_condvar! {
        /// As [`spinpark_sync::Condvar`], except that a `wait_while` does not ask its condition again
        /// once it has timed out.
        for MutexGuard, field 0; last look: false
    }
}

/// As [`spinpark_sync::Mutex`].
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;
/// As [`spinpark_sync::MutexGuard`].
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;
/// As [`spinpark_sync::MappedMutexGuard`].
pub type MappedMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, RawMutex, T>;

/// The older name of `Mutex::new`.
pub const fn const_mutex<T>(value: T) -> Mutex<T> {
    Mutex::new(value)
}

/// As [`spinpark_sync::FairMutex`].
pub type FairMutex<T> = lock_api::Mutex<RawFairMutex, T>;
/// As [`spinpark_sync::FairMutexGuard`].
pub type FairMutexGuard<'a, T> = lock_api::MutexGuard<'a, RawFairMutex, T>;
/// As [`spinpark_sync::MappedFairMutexGuard`].
pub type MappedFairMutexGuard<'a, T> = lock_api::MappedMutexGuard<'a, RawFairMutex, T>;

/// The older name of `FairMutex::new`.
pub const fn const_fair_mutex<T>(value: T) -> FairMutex<T> {
    FairMutex::new(value)
}

/// As [`spinpark_sync::ReentrantMutex`].
pub type ReentrantMutex<T> = lock_api::ReentrantMutex<RawMutex, RawThreadId, T>;
/// As [`spinpark_sync::ReentrantMutexGuard`].
pub type ReentrantMutexGuard<'a, T> = lock_api::ReentrantMutexGuard<'a, RawMutex, RawThreadId, T>;
/// As [`spinpark_sync::MappedReentrantMutexGuard`].
pub type MappedReentrantMutexGuard<'a, T> =
    lock_api::MappedReentrantMutexGuard<'a, RawMutex, RawThreadId, T>;

/// The older name of `ReentrantMutex::new`.
pub const fn const_reentrant_mutex<T>(value: T) -> ReentrantMutex<T> {
    ReentrantMutex::new(value)
}

/// As [`spinpark_sync::RwLock`], with `read_recursive` for a thread that may hold a read guard already.
pub type RwLock<T> = lock_api::RwLock<RawRwLock, T>;
/// As [`spinpark_sync::RwLockReadGuard`].
pub type RwLockReadGuard<'a, T> = lock_api::RwLockReadGuard<'a, RawRwLock, T>;
/// As [`spinpark_sync::RwLockWriteGuard`].
pub type RwLockWriteGuard<'a, T> = lock_api::RwLockWriteGuard<'a, RawRwLock, T>;
/// As [`spinpark_sync::RwLockUpgradableReadGuard`].
pub type RwLockUpgradableReadGuard<'a, T> = lock_api::RwLockUpgradableReadGuard<'a, RawRwLock, T>;
/// As [`spinpark_sync::MappedRwLockReadGuard`].
pub type MappedRwLockReadGuard<'a, T> = lock_api::MappedRwLockReadGuard<'a, RawRwLock, T>;
/// As [`spinpark_sync::MappedRwLockWriteGuard`].
pub type MappedRwLockWriteGuard<'a, T> = lock_api::MappedRwLockWriteGuard<'a, RawRwLock, T>;

/// The older name of `RwLock::new`.
pub const fn const_rwlock<T>(value: T) -> RwLock<T> {
    RwLock::new(value)
}
