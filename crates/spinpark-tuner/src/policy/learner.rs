//! One site's budget, from its recent waits.

use std::time::Duration;

use spinpark_core::budget::{self, Terms};
use spinpark_core::{Histogram, Kind};

/// A window closes once it holds this many waits.
const FULL_WINDOW: u64 = 64;

/// A window that has been open this long closes with as few as [`FEWEST_WAITS`].
const LONG_WINDOW: Duration = Duration::from_millis(450);
const FEWEST_WAITS: u64 = 8;

/// A budget that costs less than this share of the present one is taken at once. Any other must
/// be the choice of two windows running, so that noise moves nothing.
const CLEAR_GAIN: f64 = 0.8;

/// Judges each window of waits alone. A site makes a million short waits in the time that it makes
/// a thousand long ones, so an average over windows would remember short waits for far too long.
#[derive(Debug)]
pub(crate) struct Learner {
    kind: Kind,
    /// When the open window began, and the site's histogram then.
    opened: (Duration, Histogram),
    /// The last closed window, and the terms on which it was judged.
    judged: Option<(Histogram, Terms)>,
    proposal: Option<Duration>,
    budget: Option<Duration>,
}

impl Learner {
    /// A learner that ignores the waits that `total` already holds.
    pub fn new(kind: Kind, now: Duration, total: Histogram) -> Self {
        Self {
            kind,
            opened: (now, total),
            judged: None,
            proposal: None,
            budget: None,
        }
    }

    /// Takes the site's histogram since it was made. Gives its budget, once there are waits enough.
    pub fn observe(&mut self, now: Duration, total: &Histogram, terms: Terms) -> Option<Duration> {
        if let Some((window, judged_on)) = &mut self.judged
            && *judged_on != terms
        {
            *judged_on = terms;
            self.budget = Some(budget::best_for(self.kind, window, &terms));
        }
        if *total == self.opened.1 {
            self.opened.0 = now;
            return self.budget;
        }
        let window = total.since(&self.opened.1);
        let long = now - self.opened.0 >= LONG_WINDOW;
        if window.count() >= if long { FEWEST_WAITS } else { FULL_WINDOW } {
            self.opened = (now, *total);
            self.judge(window, terms);
        }
        self.budget
    }

    fn judge(&mut self, window: Histogram, terms: Terms) {
        let best = budget::best_for(self.kind, &window, &terms);
        let cost = |budget| budget::expected_cost(&window, budget, terms.park_cost);
        let seconded = self.proposal.replace(best) == Some(best);
        let clear_gain = |present| cost(best) < CLEAR_GAIN * cost(present);
        if seconded || self.budget.is_none_or(clear_gain) {
            self.budget = Some(best);
        }
        self.judged = Some((window, terms));
    }
}

#[cfg(test)]
mod tests {
    use spinpark_core::Mode;
    use spinpark_core::histogram::bucket_of;

    use super::*;
    use crate::daemon::TICK;

    struct Site {
        now: Duration,
        total: Histogram,
        terms: Terms,
        learner: Learner,
    }

    impl Site {
        fn new() -> Self {
            Self {
                now: Duration::ZERO,
                total: Histogram::default(),
                terms: Terms {
                    park_cost: Duration::from_micros(15),
                    max_spin: Duration::from_micros(50),
                    mode: Mode::Balanced,
                },
                learner: Learner::new(Kind::MutexLock, Duration::ZERO, Histogram::default()),
            }
        }

        /// Runs for `ticks`, each with so many waits of each length; gives the budget in µs.
        fn run(&mut self, ticks: u32, waits: &[(u64, u64)]) -> Option<u128> {
            let mut budget = None;
            for _ in 0..ticks {
                self.now += TICK;
                for &(count, nanos) in waits {
                    self.total.counts[bucket_of(nanos)] += count;
                }
                budget = self.learner.observe(self.now, &self.total, self.terms);
            }
            budget.map(|budget| budget.as_micros())
        }
    }

    #[test]
    fn the_budget_follows_a_shift_whatever_the_rates() {
        let mut site = Site::new();
        for (short, long) in [(250_000, 250), (250, 250), (10, 10)] {
            assert_eq!(site.run(7, &[(short, 1_000)]), Some(15));
            assert_eq!(site.run(7, &[(long, 1_000_000)]), Some(0));
        }
    }

    #[test]
    fn a_few_waits_decide_nothing_until_they_add_up() {
        let mut site = Site::new();
        assert_eq!(site.run(1, &[(3, 1_000_000)]), None);
        assert_eq!(site.run(100, &[]), None);
        assert_eq!(site.run(5, &[(1, 1_000_000)]), Some(0));
        assert_eq!(site.run(100, &[]), Some(0));
    }

    #[test]
    fn a_clear_gain_is_taken_after_one_window() {
        let mut site = Site::new();
        assert_eq!(site.run(1, &[(100, 1_000)]), Some(15));
        assert_eq!(site.run(1, &[(100, 1_000_000)]), Some(0));
    }

    #[test]
    fn a_new_learner_ignores_earlier_waits_and_times_its_window_from_its_start() {
        let mut site = Site::new();
        site.run(10, &[(1_000, 1_000)]);
        site.learner = Learner::new(Kind::MutexLock, site.now, site.total);
        assert_eq!(site.run(1, &[(FEWEST_WAITS, 1_000_000)]), None);
        assert_eq!(site.run(1, &[]), Some(0));
    }

    #[test]
    fn a_site_that_polls_ignores_doubtful_waits_up_to_a_quarter() {
        for (doubtful, budget) in [(25, 0), (26, 15)] {
            let mut site = Site::new();
            site.learner = Learner::new(Kind::SpinWait, site.now, site.total);
            let waits = [(doubtful, 80_000), (100 - doubtful, 5_000_000)];
            assert_eq!(site.run(1, &waits), Some(budget));
        }
    }

    #[test]
    fn noise_about_a_tie_moves_nothing() {
        let mut site = Site::new();
        let spin_wins = [(140, 1_500), (860, 1_000_000)];
        let park_wins = [(100, 1_500), (900, 1_000_000)];
        assert_eq!(site.run(1, &spin_wins), Some(2));
        for _ in 0..20 {
            assert_eq!(site.run(1, &park_wins), Some(2));
            assert_eq!(site.run(1, &spin_wins), Some(2));
        }
        assert_eq!(site.run(2, &park_wins), Some(0));
    }

    #[test]
    fn a_site_that_polls_is_not_fooled_by_its_own_sleep() {
        let mut site = Site::new();
        assert_eq!(site.run(2, &[(100, 80_000)]), Some(0));
        site.learner = Learner::new(Kind::SpinWait, site.now, site.total);
        assert_eq!(site.run(2, &[(100, 1_000_000)]), Some(0));
        assert_eq!(site.run(2, &[(100, 80_000)]), Some(15));
    }

    #[test]
    fn new_terms_apply_without_new_waits() {
        let mut site = Site::new();
        assert_eq!(site.run(2, &[(100, 30_000)]), Some(0));
        site.terms.mode = Mode::Latency;
        assert_eq!(site.run(1, &[]), Some(50));
    }
}
