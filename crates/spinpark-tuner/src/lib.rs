//! spinpark's tuning daemon: calibration, config, policy and metrics.
