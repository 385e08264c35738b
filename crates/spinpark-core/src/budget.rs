//! The budget rule: how long to spin, given a site's waits. Pure functions of plain data.
//!
//! With a budget `b`, a wait of length `w` costs `w` if it ends within the budget, and otherwise
//! `b` plus the cost of a park. The rule takes the budget with the least expected cost.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::histogram::{BOUNDS, Histogram, bucket_of};
use crate::{Kind, Mode};

/// How many times more than its CPU time a park is taken to cost in mode `latency`.
const LATENCY_WEIGHT: u32 = 8;

/// The share of a park's cost that each wait may pay, on average, for a budget with headroom.
const HEADROOM_PRICE: f64 = 0.01;

/// How long a wait that is over at once can seem, in nanoseconds, to a waiter that sleeps and polls.
const ONE_SLEEP: RangeInclusive<u64> = 50_000..=500_000;

/// What the rule needs to know besides the waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The round trip of a sleeping hand-off between two threads.
    pub park_cost: Duration,
    /// No budget exceeds this.
    pub max_spin: Duration,
    /// The site's mode.
    pub mode: Mode,
}

impl Terms {
    /// What avoiding one park is worth in this mode.
    #[inline]
    pub(crate) fn park_price(&self) -> Duration {
        match self.mode {
            Mode::Balanced => self.park_cost,
            Mode::Latency => self.park_cost.saturating_mul(LATENCY_WEIGHT),
            Mode::Off => Duration::ZERO,
        }
    }
}

/// The budget of a site whose waits are unknown. Spinning for the price of a park never costs
/// more than twice the best choice in hindsight.
#[inline]
pub fn untuned(terms: &Terms) -> Duration {
    terms.park_price().min(terms.max_spin)
}

/// The mean cost of one of `waits` under `budget`, in seconds. Waits are taken to be spread evenly
/// over their bucket.
pub fn expected_cost(waits: &Histogram, budget: Duration, park_cost: Duration) -> f64 {
    let budget = budget.as_secs_f64();
    let miss = budget + park_cost.as_secs_f64();
    let mut total = waits.counts[BOUNDS.len()] as f64 * miss;
    let mut low = 0.0;
    for (&count, &bound) in waits.counts.iter().zip(&BOUNDS) {
        let high = bound as f64 * 1e-9;
        let reach = budget.clamp(low, high);
        let won = (reach - low) / (high - low);
        total += count as f64 * (won * (low + reach) / 2.0 + (1.0 - won) * miss);
        low = high;
    }
    total / waits.count().max(1) as f64
}

/// The budget to use for `waits` of this `kind`.
///
/// A `SpinWait` gets no signal, so without a budget its short waits would look long for ever. With
/// one, the site's own back-off finds out cheaply whether they are.
pub fn best_for(kind: Kind, waits: &Histogram, terms: &Terms) -> Duration {
    let best = best(waits, terms);
    let doubtful = &waits.counts[bucket_of(*ONE_SLEEP.start())..=bucket_of(*ONE_SLEEP.end())];
    let doubtful = doubtful.iter().copied().fold(0, u64::saturating_add);
    if kind == Kind::SpinWait && doubtful > waits.count() / 4 {
        return best.max(untuned(terms));
    }
    best
}

/// The budget for `waits` that were timed to their signal.
///
/// Where spinning pays, the cheapest budget is raised towards [`untuned`] for as long as that is
/// nearly free. A budget that only just covers today's waits would turn one late signal into a
/// park, and that park makes the other side's next wait long as well.
fn best(waits: &Histogram, terms: &Terms) -> Duration {
    if waits.count() == 0 {
        return untuned(terms);
    }
    let price = terms.park_price();
    let cost = |budget: Duration| expected_cost(waits, budget, price);
    let candidates = BOUNDS
        .into_iter()
        .map(|bound| Duration::from_nanos(bound).min(terms.max_spin))
        .chain([untuned(terms)]);
    let cheapest = candidates.clone().fold(Duration::ZERO, |best, budget| {
        if cost(budget) < cost(best) {
            budget
        } else {
            best
        }
    });
    if cheapest.is_zero() {
        return cheapest;
    }
    let affordable = cost(cheapest) + price.as_secs_f64() * HEADROOM_PRICE;
    candidates
        .filter(|&budget| budget <= untuned(terms) && cost(budget) <= affordable)
        .fold(cheapest, Duration::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERMS: Terms = Terms {
        park_cost: Duration::from_micros(16),
        max_spin: Duration::from_micros(50),
        mode: Mode::Balanced,
    };

    fn waits(groups: &[(u64, u64)]) -> Histogram {
        let mut histogram = Histogram::default();
        for &(nanos, count) in groups {
            histogram.counts[bucket_of(nanos)] += count;
        }
        histogram
    }

    #[test]
    fn short_waits_get_headroom_and_long_ones_nothing() {
        assert_eq!(best(&waits(&[(900, 100)]), &TERMS), TERMS.park_cost);
        assert_eq!(best(&waits(&[(1_000_000, 100)]), &TERMS), Duration::ZERO);
        assert_eq!(best(&waits(&[]), &TERMS), TERMS.park_cost);
    }

    #[test]
    fn a_mix_is_cut_just_above_its_short_waits() {
        let mix = waits(&[(1_500, 50), (1_000_000, 50)]);
        assert_eq!(best(&mix, &TERMS), Duration::from_micros(2));
    }

    #[test]
    fn latency_mode_spins_through_waits_that_balanced_parks() {
        let slow = waits(&[(30_000, 100)]);
        let with = |mode: Mode| best(&slow, &Terms { mode, ..TERMS });
        assert_eq!(with(Mode::Balanced), Duration::ZERO);
        assert_eq!(with(Mode::Latency), TERMS.max_spin);
        assert_eq!(with(Mode::Off), Duration::ZERO);
    }

    #[test]
    fn the_cost_is_the_wait_or_the_budget_and_a_park() {
        let mix = waits(&[(1_500, 1), (1_000_000, 1)]);
        let cost = expected_cost(&mix, Duration::from_micros(2), TERMS.park_cost);
        assert!((cost - (1.5e-6 + 18e-6) / 2.0).abs() < 1e-12, "{cost}");
    }

    #[test]
    fn a_wait_beyond_the_last_bound_costs_the_budget_and_a_park() {
        let endless = waits(&[(u64::MAX, 3)]);
        let cost = expected_cost(&endless, Duration::from_micros(2), TERMS.park_cost);
        assert!((cost - 18e-6).abs() < 1e-12, "{cost}");
    }

    #[test]
    fn no_allowed_bound_is_much_cheaper_than_the_choice() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let counts =
                std::array::from_fn(|_| random.u64(..1000) * u64::from(random.u8(..3) == 0));
            let waits = Histogram { counts };
            let terms = Terms {
                park_cost: Duration::from_nanos(random.u64(..60_000)),
                max_spin: Duration::from_nanos(random.u64(..200_000)),
                mode: Mode::Balanced,
            };
            let choice = best(&waits, &terms);
            assert!(choice <= terms.max_spin);
            let cost = |budget: Duration| expected_cost(&waits, budget, terms.park_cost);
            let slack = terms.park_cost.as_secs_f64() * HEADROOM_PRICE + 1e-15;
            for rival in BOUNDS.into_iter().chain([0]).map(Duration::from_nanos) {
                assert!(rival > terms.max_spin || cost(choice) <= cost(rival) + slack);
            }
        }
    }

    #[test]
    fn extreme_terms_stay_within_the_limit() {
        let all = Histogram {
            counts: [u64::MAX; _],
        };
        for (park_cost, max_spin) in [
            (Duration::MAX, Duration::ZERO),
            (Duration::MAX, Duration::MAX),
        ] {
            let terms = Terms {
                park_cost,
                max_spin,
                mode: Mode::Latency,
            };
            assert!(best(&all, &terms) <= max_spin);
        }
    }
}
