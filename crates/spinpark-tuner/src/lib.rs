//! spinpark's tuning daemon: calibration, config, policy and metrics.

#![forbid(unsafe_code)]

pub mod config;
