//! One scrape of a service, as plain data.

mod buckets;
mod counts;
mod parse;
mod source;

use std::collections::BTreeMap;

use serde::Serialize;
use spinpark_core::{Class, Kind};

pub use buckets::Buckets;
pub use counts::Counts;
pub use source::Source;

/// spinpark's metrics in one scrape. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scrape {
    /// Every site that the scrape names.
    pub sites: BTreeMap<SiteId, Site>,
    /// When the tuner started, as Unix time.
    pub started: Option<f64>,
    /// How long the tuner has run.
    pub uptime: Option<f64>,
    /// The measured cost of a park and wake.
    pub park_cost: Option<f64>,
    /// The mode in force.
    pub mode: Option<String>,
    /// Why spinning is suspended, if it is.
    pub suspended: Vec<String>,
    /// Whether the config file on disk is being refused.
    pub config_rejected: bool,
    /// How many rules in force match no site.
    pub unmatched_rules: u64,
}

/// What tells one site from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SiteId {
    /// The caller's `file:line`.
    pub site: String,
    /// The primitive and the operation. It is text, because the service may be newer than we are.
    pub kind: String,
}

/// One site's counters and gauges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    /// What has happened since the process started.
    pub counts: Counts,
    /// How long a wait may spin.
    pub budget: Option<f64>,
    /// Why the site spins as it does.
    pub reason: Option<String>,
    /// The age of the oldest wait in progress.
    pub oldest: f64,
}

impl SiteId {
    /// Whether the site waits for a lock, for work under way, or for something to do.
    pub fn class(&self) -> Class {
        Kind::from_name(&self.kind).map_or(Class::Work, Kind::class)
    }

    /// The same kind of wait anywhere in the site's file.
    pub fn whole_file(&self) -> Self {
        let file = self.site.rsplit_once(':').map(|(file, _line)| file);
        Self {
            site: file.unwrap_or(&self.site).to_owned(),
            kind: self.kind.clone(),
        }
    }
}

impl Scrape {
    /// Whether this scrape's counters carry on from those of `earlier`, with no restart between.
    pub fn continues(&self, earlier: &Self) -> bool {
        let kept_counting = |(id, old): (&SiteId, &Site)| {
            let new = self.sites.get(id);
            new.is_none_or(|new| new.counts.waits() >= old.counts.waits())
        };
        let uptimes = self.uptime.zip(earlier.uptime);
        let time_ran_on = uptimes.is_none_or(|(new, old)| new >= old);
        match self.started.zip(earlier.started) {
            Some((new, old)) if new != old => false,
            Some(_) if uptimes.is_some() => time_ran_on,
            _ => time_ran_on && earlier.sites.iter().all(kept_counting),
        }
    }

    /// This scrape with its counters and its uptime counted from `earlier`, which it continues.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut interval = self.clone();
        for (id, site) in &mut interval.sites {
            if let Some(old) = earlier.sites.get(id) {
                site.counts = site.counts.since(&old.counts);
            }
        }
        interval.uptime = self.uptime.zip(earlier.uptime).map(|(new, old)| new - old);
        interval
    }
}

/// `part / whole`, unless there is no whole.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}
