//! `spinpark recommend`: a config file from a fleet's waits.

mod matcher;
mod plan;
mod prometheus;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use spinpark_tuner::config::Config;

use crate::scrape::SiteId;
use crate::{http, text};
use plan::{Fleet, Observed, Plan};
use prometheus::{Prometheus, Series};

/// Print a config file that pins each site's best budget, from a fleet's waits in Prometheus
#[derive(clap::Args)]
#[command(after_help = "Example:
  spinpark recommend --prometheus http://127.0.0.1:9090 --label job=api --window 6h > pins.toml")]
pub struct Args {
    /// The Prometheus server
    #[arg(long, value_name = "URL")]
    prometheus: String,
    /// How far back to read waits
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = text::parse_duration)]
    window: Duration,
    /// Read only the processes with this label, such as job=api or job=~api|web. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = matcher::parse)]
    label: Vec<String>,
    /// Leave sites with fewer waits to the tuner
    #[arg(long, value_name = "N", default_value_t = 100)]
    min_waits: u64,
    /// Keep this file's mode, limits and rules, and add rules only for other sites
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the rules, their savings and the config's text as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    http: http::Options,
}

/// Runs the command.
pub fn run(args: &Args) -> Result<()> {
    let base = args.config.as_ref().map(Config::load).transpose()?;
    let fleet = read_fleet(&mut Prometheus::new(&args.prometheus, &args.http)?, args)?;
    let plan = Plan::new(&fleet, base.unwrap_or_default(), args.min_waits)?;
    text::print_report(&plan, args.json)
}

fn read_fleet(prometheus: &mut Prometheus, args: &Args) -> Result<Fleet> {
    let labels = format!("{{{}}}", args.label.join(","));
    let range = format!("{labels}[{}ms]", args.window.as_millis());
    let id = |series: &Series| SiteId {
        site: series.label("site").to_owned(),
        kind: series.label("kind").to_owned(),
    };

    let mut sites = BTreeMap::<SiteId, Observed>::new();
    let waits = format!("sum by (site, kind, le) (increase(spinpark_wait_seconds_bucket{range}))");
    for series in prometheus.query(&waits)? {
        let buckets = &mut sites.entry(id(&series)).or_default().buckets;
        buckets.set(series.label("le"), series.value)?;
    }
    ensure!(
        !sites.is_empty(),
        "Prometheus has no spinpark waits in the last {}{}; check --label, --window and its targets",
        humantime::format_duration(args.window),
        if args.label.is_empty() {
            String::new()
        } else {
            format!(" for {labels}")
        }
    );

    let budgets =
        format!("avg by (site, kind) (avg_over_time(spinpark_spin_budget_seconds{range}))");
    for series in prometheus.query(&budgets)? {
        if let Some(site) = sites.get_mut(&id(&series)) {
            site.budget = Duration::try_from_secs_f64(series.value).ok();
        }
    }

    let park_cost = format!("quantile(0.5, avg_over_time(spinpark_park_cost_seconds{range}))");
    let park_cost = prometheus.query(&park_cost)?.pop();
    let park_cost = park_cost.and_then(|series| Duration::try_from_secs_f64(series.value).ok());
    Ok(Fleet {
        sites,
        window: args.window,
        partial: prometheus.has_warned(),
        park_cost: park_cost.context("Prometheus has waits, but no spinpark_park_cost_seconds")?,
    })
}
