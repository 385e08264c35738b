//! The channel on real threads and runtimes.
#![cfg(not(spinpark_loom))]

#[cfg(feature = "tokio")]
mod courtesy;
mod drops;
mod memory;
mod reference;
mod sites;
mod support;
#[cfg(target_os = "linux")]
mod suspended;
mod tasks;
mod threads;
