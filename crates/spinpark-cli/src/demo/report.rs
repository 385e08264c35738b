//! The comparison's results, and how they are printed.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::usage::Usage;
use crate::scrape::{Scrape, SiteId, ratio};
use crate::text;

/// Both builds of the service, in every phase.
#[derive(Serialize)]
pub struct Report {
    /// The runtime's worker threads.
    pub workers: usize,
    /// Whether this is a release build.
    pub optimised: bool,
    /// The phases, in order.
    pub phases: Vec<Phase>,
}

/// Both builds under one kind of load.
#[derive(Serialize)]
pub struct Phase {
    /// What the load is called.
    pub name: &'static str,
    /// On tokio and parking_lot.
    pub stock: Figures,
    /// On spinpark.
    pub spinpark: Figures,
    /// The sites that waited on spinpark.
    pub sites: Vec<SiteState>,
}

/// One build under one kind of load.
#[derive(Serialize)]
pub struct Figures {
    requests_per_second: f64,
    p50_seconds: f64,
    p99_seconds: f64,
    cpu_seconds_per_request: Option<f64>,
    context_switches_per_request: Option<f64>,
}

/// A site's waits during a phase, and what the tuner had chosen by its end.
#[derive(Serialize)]
pub struct SiteState {
    #[serde(flatten)]
    id: SiteId,
    waits: f64,
    spun_share: f64,
    budget_seconds: Option<f64>,
    reason: Option<String>,
}

impl Figures {
    /// Sums up at least one request. `usage` is the process's at the start and at the end.
    pub fn new(
        mut latencies: Vec<Duration>,
        elapsed: Duration,
        usage: Option<(Usage, Usage)>,
    ) -> Self {
        latencies.sort_unstable();
        let requests = latencies.len() as f64;
        let percentile = |p: usize| latencies[latencies.len() * p / 100].as_secs_f64();
        let per_request =
            |used: fn(Usage) -> f64| usage.map(|(start, end)| (used(end) - used(start)) / requests);
        Self {
            requests_per_second: requests / elapsed.as_secs_f64(),
            p50_seconds: percentile(50),
            p99_seconds: percentile(99),
            cpu_seconds_per_request: per_request(|usage| usage.cpu_seconds),
            context_switches_per_request: per_request(|usage| usage.context_switches),
        }
    }
}

impl SiteState {
    /// The sites that waited during `interval`.
    pub fn all(interval: Scrape) -> Vec<Self> {
        let sites = interval.sites.into_iter().filter_map(|(id, site)| {
            Some(Self {
                id,
                waits: site.counts.waits(),
                spun_share: ratio(site.counts.spun, site.counts.waits())?,
                budget_seconds: site.budget,
                reason: site.reason,
            })
        });
        sites.collect()
    }

    fn cell(&self) -> String {
        let budget = match self.reason.as_deref() {
            None | Some("learned") => text::optional(self.budget_seconds, text::seconds),
            Some(reason) => reason.to_owned(),
        };
        format!(
            "{budget} {:>6}",
            format!("({:.0}%)", self.spun_share * 100.0)
        )
    }
}

/// A line of a phase's table.
struct Measure {
    name: &'static str,
    value: fn(&Figures) -> Option<f64>,
    format: fn(f64) -> String,
    more_is_better: bool,
}

const MEASURES: [Measure; 5] = [
    Measure {
        more_is_better: true,
        ..Measure::cost("requests/s", |f| Some(f.requests_per_second), text::count)
    },
    Measure::cost("p50", |f| Some(f.p50_seconds), text::seconds),
    Measure::cost("p99", |f| Some(f.p99_seconds), text::seconds),
    Measure::cost("CPU/request", |f| f.cpu_seconds_per_request, text::seconds),
    Measure::cost(
        "context switches/request",
        |f| f.context_switches_per_request,
        text::count,
    ),
];

impl Measure {
    const fn cost(
        name: &'static str,
        value: fn(&Figures) -> Option<f64>,
        format: fn(f64) -> String,
    ) -> Self {
        Self {
            name,
            value,
            format,
            more_is_better: false,
        }
    }

    fn row(&self, phase: &Phase) -> [String; 4] {
        let (stock, spinpark) = ((self.value)(&phase.stock), (self.value)(&phase.spinpark));
        let gain = stock
            .zip(spinpark)
            .and_then(|(stock, spinpark)| match self.more_is_better {
                true => ratio(spinpark, stock),
                false => ratio(stock, spinpark),
            });
        [
            format!("  {}", self.name),
            text::optional(stock, self.format),
            text::optional(spinpark, self.format),
            text::optional(gain, |gain| format!("{gain:.2}x")),
        ]
    }
}

impl Report {
    fn figures_table(&self) -> String {
        let rows = self.phases.iter().flat_map(|phase| {
            let title = [phase.name, "", "", ""].map(String::from);
            [title]
                .into_iter()
                .chain(MEASURES.iter().map(|measure| measure.row(phase)))
        });
        text::table(&["", "tokio + parking_lot", "spinpark", "gain"], 1, rows)
    }

    fn sites_table(&self) -> String {
        let states = self.phases.iter().flat_map(|phase| &phase.sites);
        let ids: BTreeSet<_> = states.map(|state| (state.id.class(), &state.id)).collect();
        let rows = ids.into_iter().map(|(_, id)| {
            let file = id.site.rsplit(['/', '\\']).next().unwrap_or_default();
            let mut row = vec![text::printable(file), id.kind.clone()];
            row.extend(self.phases.iter().map(|phase| {
                let state = phase.sites.iter().find(|state| state.id == *id);
                state.map_or(text::NONE.to_owned(), SiteState::cell)
            }));
            row
        });
        let mut header = vec!["site", "kind"];
        header.extend(self.phases.iter().map(|phase| phase.name));
        text::table(&header, 2, rows)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "One service, built twice: a shared cache, blocking reads and a worker hand-off.\n\
             Runtime workers: {}. A gain below 1 is a loss.\n\n{}\n\n\
             The spin budget that the tuner chose, and the share of waits won by spinning:\n\n{}",
            self.workers,
            self.figures_table(),
            self.sites_table(),
        )?;
        if !self.optimised {
            writeln!(
                f,
                "\nThis is a debug build. For real figures, add --release."
            )?;
        }
        Ok(())
    }
}
