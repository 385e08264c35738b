//! The semaphore, the event, the countdown, the barrier, the spin lock and `block_on`, on real
//! threads.
#![cfg(not(spinpark_loom))]

mod block_on;
mod limits;
mod reference;
mod sites;
mod stress;
