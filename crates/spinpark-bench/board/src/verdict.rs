//! Judges spinpark's result on a row against the row's goals.

use crate::field::{Role, Setting};
use crate::report::units::{duration, ratio};
use crate::row::Goal;
use crate::run::{Entry, RowResult};
use crate::stats::Estimate;

/// Adaptive waiting has to come this close to the best fixed budget.
const OF_BEST_FIXED: f64 = 0.9;
/// A slowest thread below the first share starves, unless the best peer's is below the second:
/// then the round was too short for any lock to serve every thread.
const STARVED_SHARE: (f64, f64) = (0.1, 0.3);
/// An entrant that is this many times as slow as the best peer will not become it.
const OUT_OF_REACH: f64 = 3.0;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Met,
    /// Met, by less than the error.
    BarelyMet,
    /// Missed, by less than the error.
    BarelyMissed,
    Missed,
    Starves,
    Failed,
}

impl Verdict {
    pub const ALL: [Self; 6] = [
        Self::Met,
        Self::BarelyMet,
        Self::BarelyMissed,
        Self::Missed,
        Self::Starves,
        Self::Failed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::BarelyMet => "met?",
            Self::BarelyMissed => "missed?",
            Self::Missed => "MISSED",
            Self::Starves => "STARVES",
            Self::Failed => "FAILED",
        }
    }

    /// Judges a figure that should be at least `bar`.
    fn of(figure: Estimate, bar: f64) -> Self {
        match (figure.value >= bar, figure.differs_from(bar)) {
            (true, true) => Self::Met,
            (true, false) => Self::BarelyMet,
            (false, false) => Self::BarelyMissed,
            (false, true) => Self::Missed,
        }
    }
}

/// One goal, judged.
pub(crate) struct Finding {
    pub verdict: Verdict,
    pub text: String,
}

/// The worst of a row's findings; `None` if there is nothing to judge.
pub(crate) fn verdict(row: &RowResult) -> Option<Verdict> {
    findings(row).iter().map(|finding| finding.verdict).max()
}

/// Whether more rounds could change the verdict.
pub(crate) fn is_in_doubt(row: &RowResult) -> bool {
    matches!(
        verdict(row),
        Some(Verdict::BarelyMet | Verdict::BarelyMissed | Verdict::Starves)
    )
}

/// The entrants on which the verdict may still depend.
pub(crate) fn contenders(row: &RowResult) -> Vec<&str> {
    let contends = |entry: &&Entry| match entry.role {
        _ if entry.failure.is_some() => false,
        _ if row.goals.iter().any(|goal| goal.names(&entry.name)) => true,
        Role::Spinpark(_) => true,
        Role::Reference => false,
        Role::Peer => row
            .ratio(entry)
            .is_some_and(|ratio| ratio.value * OUT_OF_REACH > 1.0),
    };
    let contenders = row.entries.iter().filter(contends);
    contenders.map(|entry| entry.name.as_str()).collect()
}

/// A finding for each goal whose rival ran.
pub(crate) fn findings(row: &RowResult) -> Vec<Finding> {
    let Some(entry) = row.spinpark() else {
        return Vec::new();
    };
    let Some(ours) = entry.estimate(row.metric) else {
        return vec![Finding {
            verdict: Verdict::Failed,
            text: entry.failure.clone().unwrap_or_default(),
        }];
    };
    let against = |rival: Option<(&Entry, Estimate)>, times: f64| {
        let (rival, _) = rival?;
        let reached = entry.advantage_over(rival, row.metric)?;
        Some(Finding {
            verdict: Verdict::of(reached, times),
            text: format!("{} {}, goal {times}x", ratio(reached), rival.name),
        })
    };
    let under = |limit| Verdict::of(Estimate::exact(limit).over(ours), 1.0);
    let absolute = |goal, verdict| {
        Some(Finding {
            verdict,
            text: format!("{}, goal {}", duration(ours.value), describe(goal)),
        })
    };
    let mut findings: Vec<_> = row
        .goals
        .iter()
        .filter_map(|goal| match *goal {
            Goal::BestPeer(times) => against(row.best_peer(), times),
            Goal::Entrant(ref name, times) => against(row.best(|entry| entry.name == *name), times),
            Goal::Under(limit) => absolute(goal, under(limit)),
            Goal::Near { ns, tolerance } => absolute(
                goal,
                under(ns * (1.0 + tolerance)).max(Verdict::of(ours, ns * (1.0 - tolerance))),
            ),
        })
        .collect();
    findings.extend(against(
        row.best(|entry| matches!(entry.role, Role::Spinpark(Setting::Fixed(_)))),
        OF_BEST_FIXED,
    ));
    findings.extend(starvation(row, entry));
    findings
}

fn starvation(row: &RowResult, ours: &Entry) -> Option<Finding> {
    let (peer, _) = row.best_peer()?;
    let [ours, theirs] = [ours, peer].map(|entry| entry.typical(|sample| sample.slowest_share));
    (ours < STARVED_SHARE.0 && theirs >= STARVED_SHARE.1).then(|| Finding {
        verdict: Verdict::Starves,
        text: format!(
            "the slowest thread has {:.0}% of its share; with {}, {:.0}%",
            100.0 * ours,
            peer.name,
            100.0 * theirs
        ),
    })
}

/// A row's goals in a few words.
pub(crate) fn describe_all(goals: &[Goal]) -> String {
    goals.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn describe(goal: &Goal) -> String {
    match goal {
        Goal::BestPeer(times) => format!("{times}x"),
        Goal::Entrant(name, times) => format!("{times}x {name}"),
        Goal::Under(limit) => format!("under {}", duration(*limit)),
        Goal::Near { ns, tolerance } => format!("{} ±{:.0}%", duration(*ns), 100.0 * tolerance),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::fixtures::{entry, row, spinpark};

    fn judge(goal: Goal, ours: Entry, more: impl IntoIterator<Item = Entry>) -> Option<Verdict> {
        let mut entries = vec![
            ours,
            entry("slow", Role::Peer, 900.0, 0.0),
            entry("best", Role::Peer, 100.0, 0.0),
            entry("shown", Role::Reference, 1.0, 0.0),
        ];
        entries.extend(more);
        verdict(&row("r", goal, entries))
    }

    #[test]
    fn a_ratio_is_to_the_best_peer_and_knows_its_noise() {
        for (ns, expected) in [
            (30.0, Verdict::Met),
            (49.0, Verdict::BarelyMet),
            (51.0, Verdict::BarelyMissed),
            (70.0, Verdict::Missed),
        ] {
            assert_eq!(
                judge(Goal::BestPeer(2.0), spinpark(ns, 0.05), []),
                Some(expected),
                "{ns}"
            );
        }
    }

    #[test]
    fn a_doubtful_row_goes_on_with_those_that_matter_until_it_is_settled() {
        let field = || {
            [
                ("close", 150.0),
                ("best", 100.0),
                ("slow", 900.0),
                ("named", 900.0),
            ]
            .map(|(name, ns)| entry(name, Role::Peer, ns, 0.0))
        };
        let mut row = row("r", Goal::BestPeer(2.0), vec![spinpark(49.0, 0.05)]);
        row.goals.push(Goal::Entrant("named".to_owned(), 2.0));
        field().into_iter().for_each(|entry| row.add(entry));
        assert!(is_in_doubt(&row));
        assert_eq!(contenders(&row), ["spinpark", "close", "best", "named"]);
        for _ in 0..7 {
            row.add(spinpark(40.0, 0.05));
            field().into_iter().for_each(|entry| row.add(entry));
        }
        assert_eq!(verdict(&row), Some(Verdict::Met));
        assert!(!is_in_doubt(&row));
    }

    #[test]
    fn a_named_rival_counts_only_if_it_ran() {
        let against = |name: &str| {
            judge(
                Goal::Entrant(name.to_owned(), 2.0),
                spinpark(200.0, 0.0),
                [],
            )
        };
        assert_eq!(
            [against("slow"), against("shown"), against("absent")],
            [Some(Verdict::Met), Some(Verdict::Missed), None]
        );
    }

    #[test]
    fn drift_that_both_share_is_no_noise() {
        let entries = vec![spinpark(45.0, 0.5), entry("std", Role::Peer, 100.0, 0.5)];
        assert_eq!(
            verdict(&row("r", Goal::BestPeer(2.0), entries)),
            Some(Verdict::Met)
        );
    }

    #[test]
    fn limits_and_windows() {
        let near = Goal::Near {
            ns: 100.0,
            tolerance: 0.25,
        };
        for (goal, ns, met) in [
            (Goal::Under(50.0), 40.0, true),
            (Goal::Under(50.0), 60.0, false),
            (near.clone(), 70.0, false),
            (near.clone(), 120.0, true),
            (near, 130.0, false),
        ] {
            assert_eq!(
                judge(goal, spinpark(ns, 0.0), []),
                Some(if met { Verdict::Met } else { Verdict::Missed }),
                "{ns}"
            );
        }
    }

    #[test]
    fn a_win_is_lost_to_starvation_failure_or_a_better_fixed_budget() {
        let goal = || Goal::BestPeer(2.0);
        let mut starving = spinpark(10.0, 0.0);
        starving
            .processes
            .iter_mut()
            .flatten()
            .for_each(|sample| sample.slowest_share = 0.01);
        assert_eq!(judge(goal(), starving, []), Some(Verdict::Starves));

        let hung = Entry {
            failure: Some("hung".to_owned()),
            ..spinpark(10.0, 0.0)
        };
        assert_eq!(judge(goal(), hung, []), Some(Verdict::Failed));

        let fixed = entry("fixed-5us", Role::Spinpark(Setting::Fixed(5)), 8.0, 0.0);
        assert_eq!(
            judge(goal(), spinpark(10.0, 0.0), [fixed]),
            Some(Verdict::Missed)
        );
    }
}
