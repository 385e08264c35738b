//! What the tuner knows, as plain data for export and for the host program.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use spinpark_core::{Kind, Reason, Stats, Suspension};

use crate::Calibration;
use crate::host::Signals;

/// One site, as the metrics show it. Use it to show contention in your own way.
///
/// ```standalone_crate
/// # use spinpark_tuner as spinpark;
/// let tuner = spinpark::Tuner::builder().start()?;
/// for site in tuner.sites() {
///     println!("{} waited {} times; budget {:?}", site.label, site.waits(), site.budget);
/// }
/// # Ok::<(), spinpark_tuner::TunerError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SiteReport {
    /// The `file:line` that waits.
    pub label: String,
    /// The primitive and operation.
    pub kind: Kind,
    /// The totals of its finished waits, since the process began.
    pub stats: Stats,
    /// Its pinned or tuned budget. Whether it applies is for `reason` to say.
    pub budget: Duration,
    /// What decides how long it spins at the moment.
    pub reason: Reason,
    /// How often the budget has changed under this tuner.
    pub budget_changes: u64,
    /// The age of its oldest parked wait; zero with none.
    pub oldest_wait: Duration,
}

impl SiteReport {
    /// How many waits have finished here.
    pub fn waits(&self) -> u64 {
        self.stats.histogram.count()
    }
}

/// The daemon's state at the end of a tick.
#[derive(Debug, Default)]
pub(crate) struct Status {
    pub started: Option<(Instant, SystemTime)>,
    pub ticks: u64,
    pub config: ConfigStatus,
    pub signals: Signals,
    pub suspension: Option<Suspension>,
    pub any_wasteful: bool,
    pub calibration: Calibration,
    /// By site index.
    pub budget_changes: BTreeMap<usize, u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ConfigStatus {
    pub reloads: u64,
    pub failed_reloads: u64,
    pub rejected: bool,
    pub unmatched_rules: usize,
}

/// Every site as it is now, in the order of label and kind.
pub(crate) fn sites(status: &Status) -> Vec<SiteReport> {
    let oldest = spinpark_core::oldest_waits().into_iter();
    let oldest: BTreeMap<_, _> = oldest.map(|(site, age)| (site.index(), age)).collect();
    let reports = spinpark_core::sites().map(|site| SiteReport {
        label: site.label().to_string(),
        kind: site.kind(),
        stats: site.stats(),
        budget: site.threshold(),
        reason: site.reason(),
        budget_changes: *status.budget_changes.get(&site.index()).unwrap_or(&0),
        oldest_wait: oldest.get(&site.index()).copied().unwrap_or_default(),
    });
    merged(reports.collect())
}

/// Joins sites whose paths shorten to one label. The busier gives the budget and the reason.
fn merged(mut reports: Vec<SiteReport>) -> Vec<SiteReport> {
    reports.sort_unstable_by(|a, b| {
        let busier_first = || b.waits().cmp(&a.waits());
        let by_name = (&a.label, a.kind).cmp(&(&b.label, b.kind));
        by_name.then_with(busier_first)
    });
    reports.dedup_by(|twin, kept| {
        let same = twin.kind == kept.kind && twin.label == kept.label;
        if same {
            kept.stats += &twin.stats;
            kept.budget_changes += twin.budget_changes;
            kept.oldest_wait = kept.oldest_wait.max(twin.oldest_wait);
        }
        same
    });
    reports
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A site with `waits` waits of the shortest length, and as many microseconds of budget.
    pub(crate) fn site(label: &str, kind: Kind, waits: u64) -> SiteReport {
        let mut stats = Stats::default();
        stats.histogram.counts[0] = waits;
        stats.outcomes[0].waits = waits;
        SiteReport {
            label: label.into(),
            kind,
            stats,
            budget: Duration::from_micros(waits),
            reason: Reason::Learned,
            budget_changes: 0,
            oldest_wait: Duration::ZERO,
        }
    }

    #[test]
    fn sites_that_share_a_label_and_a_kind_become_one() {
        let reports = merged(vec![
            site("a.rs:1", Kind::MutexLock, 2),
            site("a.rs:1", Kind::CondvarWait, 7),
            site("a.rs:1", Kind::MutexLock, 3),
        ]);
        let summary = |it: &SiteReport| (it.kind, it.waits(), it.budget.as_micros());
        assert_eq!(
            reports.iter().map(summary).collect::<Vec<_>>(),
            [(Kind::MutexLock, 5, 3), (Kind::CondvarWait, 7, 7)]
        );
    }
}
