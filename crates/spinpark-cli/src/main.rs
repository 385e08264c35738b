//! The spinpark command: demo, calibration and the operator's tools.

fn main() {}
