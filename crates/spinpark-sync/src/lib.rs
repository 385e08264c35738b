//! The blocking primitives of `spinpark`. Depend on that crate instead, which re-exports them.

mod barrier;
mod block_on;
mod condvar;
mod countdown;
mod event;
mod event_count;
mod gate;
mod mutex;
mod semaphore;
mod spin_lock;

pub use barrier::{Barrier, BarrierWaitResult};
pub use block_on::{block_on, block_on_for, block_on_until};
pub use condvar::{Condvar, RawCondvar, WaitTimeoutResult};
pub use countdown::Countdown;
pub use event::Event;
pub use lock_api;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, RawMutex};
pub use semaphore::{Semaphore, SemaphorePermit};
pub use spin_lock::{MappedSpinLockGuard, RawSpinLock, SpinLock, SpinLockGuard};

/// What a lock hands to its guard: nothing, but it keeps the guard on its thread.
type GuardMarker = lock_api::GuardNoSend;
