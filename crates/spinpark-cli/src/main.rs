//! The `spinpark` command: a demo, calibration, and the operator's tools.

#![forbid(unsafe_code)]

mod calibrate;
mod config;
mod demo;
mod diff;
mod http;
mod recommend;
mod scrape;
mod text;
mod top;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

/// Shows where a service waits, and what spinning does about it.
#[derive(Parser)]
#[command(name = "spinpark", version, after_help = "Example:\n  spinpark demo")]
enum Command {
    Demo(demo::Args),
    Calibrate(calibrate::Args),
    Top(top::Args),
    Diff(diff::Args),
    Recommend(recommend::Args),
    #[command(subcommand)]
    Config(config::Command),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Demo(args) => demo::run(&args),
        Command::Calibrate(args) => calibrate::run(&args),
        Command::Top(args) => top::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Recommend(args) => recommend::run(&args),
        Command::Config(command) => config::run(&command),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "spinpark: {}", text::error_line(&error));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// A reader such as `head` that has seen enough is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
