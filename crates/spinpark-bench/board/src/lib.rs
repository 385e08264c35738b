//! The scoreboard, less spinpark itself: rows, workloads, peers, the driver and the reports.
//!
//! A `Row` names a load and a goal. The driver starts fresh processes for each
//! `Entrant` and sends them rounds in turn. In each process a workload, written once and
//! generic over a small trait, runs the [`round::Round`] and answers with a sample. The samples
//! make up a run, which is saved, judged, compared and drawn.
#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod cli;
mod driver;
pub mod field;
mod inputs;
mod limit;
mod meter;
mod peers;
mod report;
pub mod round;
pub mod row;
mod rows;
mod run;
mod stats;
mod verdict;
pub mod workloads;

pub use cli::main;
pub use tokio;
