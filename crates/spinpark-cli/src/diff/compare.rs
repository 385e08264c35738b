//! The arithmetic of `diff`.

use std::collections::BTreeMap;
use std::ops::Add;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::scrape::{Scrape, SiteId, ratio};

/// How two scrapes differ.
#[derive(Serialize)]
pub struct Diff {
    /// Which stretches of time were compared.
    pub comparison: Comparison,
    /// The lengths of those stretches. With them figures are per second, and without, per wait.
    pub seconds: Option<[f64; 2]>,
    /// Totals over every site.
    pub all: Totals,
    /// Totals over the sites whose time lost changed.
    pub changed: Totals,
    /// The sites that lose less time, the largest saving first.
    pub helped: Vec<SiteChange>,
    /// The sites that lose more time, the largest loss first.
    pub hurt: Vec<SiteChange>,
}

/// Which stretches of time were compared.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// One process: from its start to the first scrape, against from there to the second.
    SameProcess,
    /// Two processes, each from its start.
    Restart,
    /// A scrape against itself.
    Identical,
}

/// The figures of a set of sites.
#[derive(Serialize)]
pub struct Totals {
    /// How many sites there are.
    pub sites: usize,
    /// See [`Counts::lost`](crate::scrape::Counts::lost).
    pub lost_seconds: Change,
    /// Waits of any outcome.
    pub waits: Change,
    /// Waits that parked.
    pub parks: Change,
    /// CPU time spent spinning.
    pub spin_seconds: Change,
    /// The part of it that did not avoid a park.
    pub wasted_spin_seconds: Change,
}

/// The time lost at one site.
#[derive(Serialize)]
pub struct SiteChange {
    /// The site and its kind.
    #[serde(flatten)]
    pub id: SiteId,
    /// See [`Counts::lost`](crate::scrape::Counts::lost).
    pub lost_seconds: Change,
}

/// One figure on both sides.
#[derive(Clone, Copy, Serialize)]
pub struct Change {
    /// The figure before.
    pub before: f64,
    /// The figure after.
    pub after: f64,
    /// The change, unless it is a rise from nothing.
    pub percent: Option<f64>,
}

/// What one side counted at some sites.
#[derive(Clone, Copy, Default)]
struct Sums {
    lost: f64,
    waits: f64,
    parks: f64,
    spin: f64,
    wasted_spin: f64,
}

impl Diff {
    /// Compares two scrapes. A site has changed if it moved by more than `threshold` percent.
    pub fn new(before: &Scrape, after: &Scrape, by_file: bool, threshold: f64) -> Result<Self> {
        let (comparison, after) = if before == after {
            (Comparison::Identical, after.clone())
        } else if after.continues(before) {
            (Comparison::SameProcess, after.since(before))
        } else if before.started.is_some() && after.started.is_some() && before.continues(after) {
            bail!("the second scrape is the older one, from the same process; swap them");
        } else {
            (Comparison::Restart, after.clone())
        };
        let seconds = match (before.uptime, after.uptime) {
            (Some(before), Some(after)) if before > 0.0 && after > 0.0 => Some([before, after]),
            _ => None,
        };
        let sites = pair_sites([before, &after], by_file);

        let (mut helped, mut hurt, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for (id, &sides) in &sites {
            let lost_seconds = Totals::new(&[sides], seconds).lost_seconds;
            if lost_seconds.percent.is_none_or(|p| p.abs() > threshold) {
                changed.push(sides);
                let is_rise = lost_seconds.size() > 0.0;
                let list = if is_rise { &mut hurt } else { &mut helped };
                let id = id.clone();
                list.push(SiteChange { id, lost_seconds });
            }
        }
        // By time, not by percent: a site that loses next to nothing can triple unnoticed.
        let size = |site: &SiteChange| site.lost_seconds.size().abs();
        for list in [&mut helped, &mut hurt] {
            list.sort_by(|a, b| size(b).total_cmp(&size(a)));
        }
        Ok(Self {
            comparison,
            seconds,
            all: Totals::new(&Vec::from_iter(sites.into_values()), seconds),
            changed: Totals::new(&changed, seconds),
            helped,
            hurt,
        })
    }
}

/// Each site's sums before and after.
fn pair_sites(scrapes: [&Scrape; 2], by_file: bool) -> BTreeMap<SiteId, [Sums; 2]> {
    // One price for both sides, so that noise in its measurement is not taken for a change.
    let park_cost = scrapes[1].park_cost.or(scrapes[0].park_cost).unwrap_or(0.0);
    let mut sites = BTreeMap::<SiteId, [Sums; 2]>::new();
    for (side, scrape) in scrapes.into_iter().enumerate() {
        for (id, site) in &scrape.sites {
            let counts = &site.counts;
            let sums = Sums {
                lost: counts.lost(id.class(), park_cost),
                waits: counts.waits(),
                parks: counts.parked,
                spin: counts.useful_spin + counts.wasted_spin,
                wasted_spin: counts.wasted_spin,
            };
            let id = if by_file { id.whole_file() } else { id.clone() };
            let total = &mut sites.entry(id).or_default()[side];
            *total = *total + sums;
        }
    }
    sites
}

impl Totals {
    fn new(sites: &[[Sums; 2]], seconds: Option<[f64; 2]>) -> Self {
        let sides = [0, 1].map(|side| sites.iter().fold(Sums::default(), |sum, s| sum + s[side]));
        let divisors = seconds.unwrap_or(sides.map(|sums| sums.waits));
        let change = |figure: fn(Sums) -> f64| {
            let [before, after] =
                [0, 1].map(|side| ratio(figure(sides[side]), divisors[side]).unwrap_or(0.0));
            Change::new(before, after)
        };
        Self {
            sites: sites.len(),
            lost_seconds: change(|sums| sums.lost),
            waits: change(|sums| sums.waits),
            parks: change(|sums| sums.parks),
            spin_seconds: change(|sums| sums.spin),
            wasted_spin_seconds: change(|sums| sums.wasted_spin),
        }
    }
}

impl Change {
    fn new(before: f64, after: f64) -> Self {
        let percent = ratio((after - before) * 100.0, before).or((after == 0.0).then_some(0.0));
        Self {
            before,
            after,
            percent,
        }
    }

    fn size(self) -> f64 {
        self.after - self.before
    }
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            lost: self.lost + other.lost,
            waits: self.waits + other.waits,
            parks: self.parks + other.parks,
            spin: self.spin + other.spin,
            wasted_spin: self.wasted_spin + other.wasted_spin,
        }
    }
}
