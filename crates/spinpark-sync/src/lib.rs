//! The blocking primitives of `spinpark`. Depend on that crate instead, which re-exports them.

mod barrier;
mod block_on;
mod condvar;
mod countdown;
mod event;
mod event_count;
mod fair_mutex;
mod gate;
mod mutex;
mod once;
mod reentrant_mutex;
mod rwlock;
mod semaphore;
mod spin_lock;

pub use barrier::{Barrier, BarrierWaitResult};
pub use block_on::{block_on, block_on_for, block_on_until};
pub use condvar::{Condvar, RawCondvar, WaitTimeoutResult};
pub use countdown::Countdown;
pub use event::Event;
pub use fair_mutex::{FairMutex, FairMutexGuard, MappedFairMutexGuard, RawFairMutex};
pub use lock_api;
#[cfg(feature = "arc_lock")]
pub use lock_api::{
    ArcMutexGuard, ArcReentrantMutexGuard, ArcRwLockReadGuard, ArcRwLockUpgradableReadGuard,
    ArcRwLockWriteGuard,
};
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, RawMutex};
pub use once::{Once, OnceState};
pub use reentrant_mutex::{
    MappedReentrantMutexGuard, RawThreadId, ReentrantMutex, ReentrantMutexGuard,
};
pub use rwlock::*;
pub use semaphore::{Semaphore, SemaphorePermit};
pub use spin_lock::{MappedSpinLockGuard, RawSpinLock, SpinLock, SpinLockGuard};

/// What a lock hands to its guard: nothing, but it keeps the guard on its thread.
#[cfg(not(feature = "send_guard"))]
type GuardMarker = lock_api::GuardNoSend;
/// What a lock hands to its guard: nothing.
#[cfg(feature = "send_guard")]
type GuardMarker = lock_api::GuardSend;

#[cfg(feature = "deadlock_detection")]
compile_error!(
    "spinpark cannot honour parking_lot's `deadlock_detection` feature, because its locks do not \
     record their holders. Turn the feature off (`cargo tree -e features -i spinpark-sync` shows \
     who turns it on). A stuck waiter shows in the metric spinpark_oldest_wait_seconds."
);
