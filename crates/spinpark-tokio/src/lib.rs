//! spinpark's blocking pool, async locks, fs and warm workers for tokio.

pub mod sync;
pub mod task;
