//! What `top` shows of one interval: the sites in order, and their figures.

use std::fmt;

use serde::Serialize;
use spinpark_core::Class;

use crate::scrape::{Buckets, Scrape, Site, SiteId, ratio};
use crate::text;

/// A lock wait that has lasted this many seconds is flagged as stuck.
const STUCK_SECONDS: f64 = 1.0;

/// The table's columns. The first [`TEXT_COLUMNS`] hold text, and the rest figures.
pub const COLUMNS: [&str; 11] = [
    "site", "kind", "reason", "budget", "lost/s", "waits/s", "spun", "p50", "p99", "wasted",
    "stuck",
];
/// See [`COLUMNS`].
pub const TEXT_COLUMNS: usize = 3;

/// The state of a service, and its waits over an interval.
#[derive(Serialize)]
pub struct Report {
    /// The length of the interval. Without it there are no rates.
    interval_seconds: Option<f64>,
    mode: Option<String>,
    park_cost_seconds: Option<f64>,
    suspended: Vec<String>,
    config_rejected: bool,
    unmatched_rules: u64,
    /// Locks first and idle waits last, each group by time lost.
    pub sites: Vec<Row>,
}

/// One site's figures.
#[derive(Serialize)]
pub struct Row {
    /// The site and its kind.
    #[serde(flatten)]
    pub id: SiteId,
    class: &'static str,
    reason: Option<String>,
    budget_seconds: Option<f64>,
    waits: f64,
    lost_seconds: f64,
    waits_per_second: Option<f64>,
    lost_seconds_per_second: Option<f64>,
    spun_share: Option<f64>,
    p50_seconds: Option<f64>,
    p99_seconds: Option<f64>,
    wasted_cores: Option<f64>,
    /// The age of the oldest wait in progress, if this is a lock and the wait is long.
    pub stuck_seconds: Option<f64>,
    /// The waits by length.
    #[serde(skip)]
    pub buckets: Buckets,
}

impl Report {
    /// Reports a scrape's counters as rates over its uptime.
    pub fn new(scrape: Scrape) -> Self {
        let (interval, park_cost) = (scrape.uptime, scrape.park_cost);
        let row = |(id, site)| Row::new(id, site, interval.unwrap_or(0.0), park_cost);
        let mut sites: Vec<Row> = scrape.sites.into_iter().map(row).collect();
        // A stuck wait has not ended, so it is in no counter yet.
        let group = |row: &Row| (row.id.class(), row.stuck_seconds.is_none());
        sites.sort_by(|a, b| {
            let by_loss = b.lost_seconds.total_cmp(&a.lost_seconds);
            group(a).cmp(&group(b)).then(by_loss)
        });
        Self {
            interval_seconds: interval,
            mode: scrape.mode,
            park_cost_seconds: park_cost,
            suspended: scrape.suspended,
            config_rejected: scrape.config_rejected,
            unmatched_rules: scrape.unmatched_rules,
            sites,
        }
    }

    /// One line on the service as a whole.
    pub fn summary(&self) -> String {
        let mut parts = vec![format!("{} sites", self.sites.len())];
        parts.push(match self.interval_seconds {
            Some(interval) => format!("over {}", text::seconds(interval)),
            None => "no rates, because the scrape has no uptime".to_owned(),
        });
        parts.extend(self.mode.iter().map(|mode| format!("mode {mode}")));
        let park_cost = self.park_cost_seconds.map(text::seconds);
        parts.extend(park_cost.map(|cost| format!("a park costs {cost}")));
        if !self.suspended.is_empty() {
            parts.push(format!("SUSPENDED: {}", self.suspended.join(" and ")));
        }
        if self.config_rejected {
            parts.push("CONFIG REJECTED".to_owned());
        }
        match self.unmatched_rules {
            0 => {}
            1 => parts.push("1 RULE MATCHES NO SITE".to_owned()),
            rules => parts.push(format!("{rules} RULES MATCH NO SITE")),
        }
        text::printable(&parts.join(", "))
    }
}

impl Row {
    fn new(id: SiteId, site: Site, interval: f64, park_cost: Option<f64>) -> Self {
        let (class, counts) = (id.class(), site.counts);
        let lost = counts.lost(class, park_cost.unwrap_or(0.0));
        let is_stuck = class == Class::Lock && site.oldest >= STUCK_SECONDS;
        Self {
            id,
            class: match class {
                Class::Lock => "lock",
                Class::Work => "work",
                Class::Idle => "idle",
            },
            reason: site.reason,
            budget_seconds: site.budget,
            waits: counts.waits(),
            lost_seconds: lost,
            waits_per_second: ratio(counts.waits(), interval),
            lost_seconds_per_second: ratio(lost, interval),
            spun_share: ratio(counts.spun, counts.waits()),
            p50_seconds: counts.buckets.quantile(0.5),
            p99_seconds: counts.buckets.quantile(0.99),
            wasted_cores: ratio(counts.wasted_spin, interval),
            stuck_seconds: is_stuck.then_some(site.oldest),
            buckets: counts.buckets,
        }
    }

    /// The text under each of [`COLUMNS`].
    pub fn cells(&self) -> [String; COLUMNS.len()] {
        [
            text::printable(&self.id.site),
            text::printable(&self.id.kind),
            text::printable(self.reason.as_deref().unwrap_or(text::NONE)),
            text::optional(self.budget_seconds, text::seconds),
            text::optional(self.lost_seconds_per_second, text::seconds),
            text::optional(self.waits_per_second, text::count),
            text::optional(self.spun_share, text::percent),
            text::optional(self.p50_seconds, text::seconds),
            text::optional(self.p99_seconds, text::seconds),
            text::optional(self.wasted_cores, text::percent),
            text::optional(self.stuck_seconds, text::seconds),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = text::table(&COLUMNS, TEXT_COLUMNS, self.sites.iter().map(Row::cells));
        write!(f, "{}\n\n{table}", self.summary())
    }
}
