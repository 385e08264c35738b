//! `spinpark diff`: two scrapes compared.

mod compare;
mod print;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::scrape::Source;
use crate::{http, text};

/// Compare two scrapes, from files or URLs: totals, and the sites most helped and most hurt
#[derive(clap::Args)]
#[command(after_help = "Example:
  curl -so before.prom http://127.0.0.1:9464/metrics
  (change the config, or deploy, and wait)
  spinpark diff before.prom http://127.0.0.1:9464/metrics")]
pub struct Args {
    /// The earlier scrape: a file, or a metrics URL
    before: PathBuf,
    /// The later scrape: a file, or a metrics URL
    after: PathBuf,
    /// Add up each file's sites, for builds between which lines have moved
    #[arg(long)]
    by_file: bool,
    /// A site has changed if its time lost moved by more than this
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_percent)]
    threshold: f64,
    /// How many sites to list as helped, and as hurt
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    http: http::Options,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let before = Source::new(&args.before, &args.http)?.read()?;
    let after = Source::new(&args.after, &args.http)?.read()?;
    ensure!(
        !(before.sites.is_empty() && after.sites.is_empty()),
        "no site has waited in either scrape"
    );
    let mut diff = compare::Diff::new(&before, &after, args.by_file, args.threshold)?;
    diff.helped.truncate(args.limit);
    diff.hurt.truncate(args.limit);
    text::print_report(&diff, args.json)
}

/// Reads an argument such as `5` or `2.5%`.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end().parse();
    let usable = |percent: &f64| percent.is_finite() && *percent >= 0.0;
    number.ok().filter(usable).ok_or("write it like 5% or 2.5")
}
