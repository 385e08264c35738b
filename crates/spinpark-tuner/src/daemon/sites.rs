//! Applies the policy to each site: its budget, its share of the waste, and its stalls.

use std::collections::BTreeMap;
use std::time::Duration;

use spinpark_core::{Class, Kind, Mode, Outcome, Site, Stats, control};

use super::settings::Settings;
use crate::policy::{Learner, WasteLimit};

/// A wait for a lock that lasts this long is logged.
const STALL: Duration = Duration::from_secs(1);

/// A site's budget changes are logged at level `info` this often at most, and at `debug` between.
const NEWS_PERIOD: Duration = Duration::from_secs(60);

struct Tracked {
    site: &'static Site,
    learner: Learner,
    wasted_nanos: u64,
    /// The waits that spinning has won, and how many of them have been reported as a saving.
    won: (u64, u64),
    wasteful: bool,
    budget: Duration,
    budget_changes: u64,
    next_news: Duration,
    stalled: bool,
}

/// The sites seen so far, by index. Dropping it takes back every decision made about them.
#[derive(Default)]
pub(super) struct Sites {
    tracked: BTreeMap<usize, Tracked>,
    waste_limit: WasteLimit,
}

fn wasted_nanos(stats: &Stats) -> u64 {
    stats.of(Outcome::Parked).spin_nanos + stats.of(Outcome::TimedOut).spin_nanos
}

impl Tracked {
    /// Follows `site`, whose waits up to `past` are not this tuner's business.
    fn new(site: &'static Site, now: Duration, past: &Stats) -> Self {
        Self {
            site,
            learner: Learner::new(site.kind(), now, past.histogram),
            wasted_nanos: wasted_nanos(past),
            won: (past.of(Outcome::Spun).waits, past.of(Outcome::Spun).waits),
            wasteful: false,
            budget: site.threshold(),
            budget_changes: 0,
            next_news: Duration::ZERO,
            stalled: false,
        }
    }

    /// Retunes the budget. Gives the waste since the last time, as far as the limit covers it.
    fn retune(&mut self, now: Duration) -> Option<Duration> {
        let (site, stats) = (self.site, self.site.stats());
        self.won.0 = stats.of(Outcome::Spun).waits;
        let mut terms = site.terms();
        let limited = terms.mode == Mode::Balanced;
        // A site that is off goes on learning, so that it is right when it is switched on again.
        if terms.mode == Mode::Off {
            terms.mode = Mode::Balanced;
        }
        site.set_tuned(self.learner.observe(now, &stats.histogram, terms));

        let (from, to) = (self.budget, site.threshold());
        if from != to {
            self.budget = to;
            self.budget_changes += 1;
            let (label, kind, reason) = (label(site), site.kind().name(), site.reason().name());
            if now >= self.next_news {
                self.next_news = now + NEWS_PERIOD;
                tracing::info!(site = label, kind, ?from, ?to, reason, "budget changed");
            } else {
                tracing::debug!(site = label, kind, ?from, ?to, reason, "budget changed");
            }
        }
        let before = std::mem::replace(&mut self.wasted_nanos, wasted_nanos(&stats));
        limited.then(|| Duration::from_nanos(self.wasted_nanos.saturating_sub(before)))
    }

    fn set_wasteful(&mut self, wasteful: bool) {
        if std::mem::replace(&mut self.wasteful, wasteful) == wasteful {
            return;
        }
        self.site.set_wasteful(wasteful);
        let (site, kind) = (label(self.site), self.site.kind().name());
        match wasteful {
            true => tracing::info!(site, kind, "over max_waste; this site stops spinning"),
            false => tracing::info!(site, kind, "this site may spin again"),
        }
    }
}

fn label(site: &Site) -> String {
    site.label().to_string()
}

impl Sites {
    pub fn new() -> Self {
        let mut sites = Self::default();
        let track = |site: &'static Site| Tracked::new(site, Duration::ZERO, &site.stats());
        let existing = spinpark_core::sites().map(|site| (site.index(), track(site)));
        sites.tracked.extend(existing);
        sites
    }

    /// Retunes every site. `capacity` is how many cores the process may use.
    pub fn retune(&mut self, now: Duration, settings: &mut Settings, capacity: f64) {
        let mut waste = Vec::new();
        for site in spinpark_core::sites() {
            let tracked = self.tracked.entry(site.index()).or_insert_with(|| {
                settings.apply_to(site);
                Tracked::new(site, now, &Stats::default())
            });
            if let Some(wasted) = tracked.retune(now).filter(|it| !it.is_zero()) {
                waste.push((site.index(), wasted));
            }
        }
        let allowance = capacity * settings.config.limits.max_waste_percent / 100.0;
        self.waste_limit.observe(now, allowance, &mut waste);
        for (&index, tracked) in &mut self.tracked {
            let limited = || tracked.site.terms().mode == Mode::Balanced;
            tracked.set_wasteful(self.waste_limit.stops(index) && limited());
        }
    }

    /// What the parks would have cost that spinning at locks and barriers has avoided since last time.
    pub fn take_saving(&mut self) -> Duration {
        let takes_turns = |kind: Kind| kind.class() == Class::Lock || kind == Kind::BarrierWait;
        let sites = self
            .tracked
            .values_mut()
            .filter(|it| takes_turns(it.site.kind()));
        let won: u64 = sites
            .map(|it| it.won.0 - std::mem::replace(&mut it.won.1, it.won.0))
            .sum();
        control::park_cost().mul_f64(won as f64)
    }

    /// Logs each site at which a wait for a lock has begun to stall.
    pub fn report_stalls(&mut self, oldest_waits: &[(&'static Site, Duration)]) {
        let stalls: BTreeMap<usize, Duration> = oldest_waits
            .iter()
            .filter(|(site, waited)| site.kind().class() == Class::Lock && *waited > STALL)
            .map(|(site, waited)| (site.index(), *waited))
            .collect();
        for (index, tracked) in &mut self.tracked {
            let stall = stalls.get(index);
            if let (false, Some(waited)) = (tracked.stalled, stall) {
                let (site, kind) = (label(tracked.site), tracked.site.kind().name());
                tracing::warn!(site, kind, ?waited, "a wait for a lock has stalled");
            }
            tracked.stalled = stall.is_some();
        }
    }

    pub fn any_wasteful(&self) -> bool {
        self.tracked.values().any(|tracked| tracked.wasteful)
    }

    /// The number of changes of each budget that has changed, by the site's index.
    pub fn budget_changes(&self) -> BTreeMap<usize, u64> {
        let counts = self.tracked.iter();
        let counts = counts.map(|(&index, tracked)| (index, tracked.budget_changes));
        counts.filter(|&(_, changes)| changes > 0).collect()
    }
}

impl Drop for Sites {
    fn drop(&mut self) {
        for tracked in self.tracked.values() {
            tracked.site.set_tuned(None);
            tracked.site.set_wasteful(false);
        }
    }
}
