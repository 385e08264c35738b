//! `spinpark demo`: one small service, measured on stock primitives and on spinpark.

mod adaptive;
mod compare;
mod load;
mod report;
mod serve;
mod stock;
mod usage;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::text;

/// Measure a small service on tokio and parking_lot, then on spinpark
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spinpark demo
  spinpark demo --serve --listen 127.0.0.1:9464 --config config/spinpark.toml")]
pub struct Args {
    /// Instead, keep the service under steady load on spinpark, and serve its metrics
    #[arg(long)]
    serve: bool,
    /// Where to serve metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464", requires = "serve", value_parser = serve::parse_address)]
    listen: SocketAddr,
    /// A config file to follow while serving
    #[arg(long, value_name = "FILE", requires = "serve")]
    config: Option<PathBuf>,
    /// How long to run [default: 15, or with --serve until Ctrl-C]
    #[arg(long, value_name = "N", value_parser = text::parse_duration)]
    seconds: Option<Duration>,
    /// Print the comparison as JSON
    #[arg(long, conflicts_with = "serve")]
    json: bool,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    // Half the CPUs, because each worker keeps a thread of the blocking pool busy.
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let workers = (cpus / 2).clamp(1, 4);
    if args.serve {
        return serve::run(args, workers);
    }
    let length = args.seconds.unwrap_or(Duration::from_secs(15));
    text::print_report(&compare::run(length, workers)?, args.json)
}
