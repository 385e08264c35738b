//! spinpark's blocking pool, async locks, fs and warm workers for tokio.

mod budget;
pub mod fs;
mod runtime;
pub mod sync;
pub mod task;

pub use runtime::{BuilderExt, ParkHooks};
