//! spinpark's tuning daemon. Services reach it as `spinpark::Tuner`; tools use this crate for the
//! [`config`] file and to [`calibrate`].
//!
//! Data flows one way round. Waits write their site's counters. The daemon reads those, the host
//! and the config, asks the policy, and writes each site's limits. Export reads both.
//!
//! Every lock here is std's. A spinpark lock would add the tuner's own waits to what it measures,
//! and parking_lot's may be spinpark's.

#![forbid(unsafe_code)]

mod calibration;
pub mod config;
mod daemon;
mod error;
mod export;
mod host;
mod policy;
mod report;
mod tuner;

pub use calibration::{Calibration, CoreCalibration, calibrate};
pub use error::TunerError;
pub use report::SiteReport;
pub use tuner::{Tuner, TunerBuilder};
