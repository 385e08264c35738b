//! `spinpark diff`: two scrapes compared.

mod compare;
mod print;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::scrape::Source;
use crate::{http, text};

/// Compare two saved scrapes: totals, and the sites most helped and most hurt
#[derive(clap::Args)]
#[command(after_help = "Example:
  curl -so before.prom http://127.0.0.1:9464/metrics
  (change the config, or deploy, and wait)
  curl -so after.prom http://127.0.0.1:9464/metrics
  spinpark diff before.prom after.prom")]
pub struct Args {
    /// The earlier scrape: a file, or a metrics URL
    before: PathBuf,
    /// The later scrape: a file, or a metrics URL
    after: PathBuf,
    /// Add up each file's sites, for builds between which lines have moved
    #[arg(long)]
    by_file: bool,
    /// A site has changed if its time lost moved by more than this
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    threshold: u32,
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
    let mut diff = compare::Diff::new(&before, &after, args.by_file, args.threshold.into())?;
    diff.helped.truncate(args.limit);
    diff.hurt.truncate(args.limit);
    text::print_report(&diff, args.json)
}
