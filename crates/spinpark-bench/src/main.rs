//! The scoreboard: spinpark beside its peers. docs/scoreboard.md says how to run it.
//!
//! This crate holds only spinpark's entrants, so a change to spinpark rebuilds little. The rest is
//! in `spinpark-board`.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
mod entrants;
#[cfg(target_os = "linux")]
mod setting;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    spinpark_board::main(&entrants::field())
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("error: the scoreboard needs Linux, for CPU affinity, quotas and accounting");
    ExitCode::from(2)
}
