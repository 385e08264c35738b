//! `spinpark calibrate`.

use std::fmt;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::text;

/// Measure each core's pause instruction, and the cost of a park
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spinpark calibrate --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    cores: Vec<Core>,
    park_cost_seconds: f64,
}

#[derive(Serialize)]
struct Core {
    /// Missing where threads cannot be pinned; one entry then stands for all cores.
    cpu: Option<usize>,
    pause_seconds: f64,
    pauses_per_yield: f64,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let calibration = spinpark_tuner::calibrate().context("cannot calibrate")?;
    let cores = calibration.cores.iter().map(|core| Core {
        cpu: core.cpu,
        pause_seconds: core.pause_nanos / 1e9,
        pauses_per_yield: core.pauses_per_yield,
    });
    let report = Report {
        cores: cores.collect(),
        park_cost_seconds: calibration.park_cost.as_secs_f64(),
    };
    text::print_report(&report, args.json)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.cores.iter().map(|core| {
            [
                core.cpu.map_or("any".to_owned(), |cpu| cpu.to_string()),
                text::seconds(core.pause_seconds),
                format!("{:.2}", core.pauses_per_yield),
            ]
        });
        let table = text::table(&["cpu", "pause", "pauses per normalized yield"], 1, rows);
        let park_cost = text::seconds(self.park_cost_seconds);
        write!(
            f,
            "{table}\n\nA park and wake cost {park_cost}, there and back."
        )
    }
}
