//! The blocking primitives of `spinpark`. Depend on that crate instead, which re-exports them.

mod condvar;
mod mutex;

pub use condvar::{Condvar, RawCondvar, WaitTimeoutResult};
pub use lock_api;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, RawMutex};

/// What a lock hands to its guard: nothing, but it keeps the guard on its thread.
type GuardMarker = lock_api::GuardNoSend;
