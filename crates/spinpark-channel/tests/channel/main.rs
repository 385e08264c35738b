//! The channel on real threads and runtimes.
#![cfg(not(spinpark_loom))]

mod drops;
mod memory;
mod reference;
mod sites;
mod support;
#[cfg(target_os = "linux")]
mod suspended;
mod tasks;
mod threads;
