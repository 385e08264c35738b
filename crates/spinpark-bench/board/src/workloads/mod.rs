//! What the threads do in a round. Each workload is written once, generic over a small trait.
//!
//! Beside each trait is a macro that implements it for one library's types and evaluates to the
//! [`Workload`](crate::field::Workload), so that an entrant is one line. Waiting methods are
//! `#[track_caller]`, which gives each role in a workload a spinpark site of its own, as it would
//! have in a real program.

pub mod async_lock;
pub mod barrier;
pub mod calibration;
pub mod channel;
pub mod fs;
pub mod handoff;
pub mod lock;
pub mod monitor;
pub mod pool;
pub mod runtime;
mod tcp;
