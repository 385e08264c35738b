//! Inline back-off: a site whose spins fail stops spinning, without any tuner.
//!
//! The site keeps a ledger in nanoseconds. A failed spin adds to its debt and a successful one pays
//! off what it saved. Too deep in debt, it sits out some waits before it probes with another spin,
//! and more after each probe that fails.
//!
//! A probe alone is not enough. Two threads that hand work to each other and have both stopped see only
//! waits that include the other's wake-up, and these become short again only if both spin. So all stopped
//! sites whose waits are promising also spin in the same brief *window* of each few milliseconds. That
//! costs a thread a few hundredths of its time at most, however many sites it has.
//!
//! Updates are plain loads and stores. One that is lost in a race moves a probe by a wait or two.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::store_if_changed;

/// The debt at which spinning stops, and the most that can build up, in prices of a park.
const DEBT_LIMIT: u64 = 4;
const DEBT_CAP: u64 = 12;

/// Each failed probe doubles the waits to sit out, up to two to this power.
const MAX_LEVEL: u32 = 8;

/// A wait that was sat out counts this much if a spin might have caught it, and one otherwise. So
/// a site whose waits are all long hardly ever probes.
const PROMISING: u32 = 16;

/// How often a window opens, in nanoseconds, and how many costs of a park it lasts.
const WINDOW_PERIOD: u64 = 1 << 22;
const WINDOW_PARKS: u64 = 4;

/// Whether the clock reading `now` lies in a window.
pub(crate) fn is_in_window(now: u64, park_cost: u64) -> bool {
    now % WINDOW_PERIOD < WINDOW_PARKS * park_cost
}

pub(crate) struct Backoff {
    debt: AtomicU32,
    level: AtomicU32,
    to_sit_out: AtomicU32,
    /// Whether the last wait that was sat out was promising.
    promising: AtomicBool,
}

impl Backoff {
    pub(crate) const fn new() -> Backoff {
        Backoff {
            debt: AtomicU32::new(0),
            level: AtomicU32::new(0),
            to_sit_out: AtomicU32::new(0),
            promising: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn allows_spinning(&self) -> bool {
        self.to_sit_out.load(Relaxed) == 0
    }

    /// Whether a stopped site may spin in a window.
    #[inline]
    pub(crate) fn is_promising(&self) -> bool {
        self.promising.load(Relaxed)
    }

    /// A spin of `spun` nanoseconds was in vain. It counts double, because it may have kept the
    /// thread that it waited for off the CPU. Returns whether that stops the site.
    pub(crate) fn failed(&self, spun: u64, park_price: u64) -> bool {
        let debt = (u64::from(self.debt.load(Relaxed)) + 2 * spun).min(DEBT_CAP * park_price);
        store_if_changed(&self.debt, debt as u32);
        let stops = debt >= DEBT_LIMIT * park_price && self.allows_spinning();
        if stops {
            let level = self.level.load(Relaxed);
            self.level.store((level + 1).min(MAX_LEVEL), Relaxed);
            self.to_sit_out.store(PROMISING << level, Relaxed);
        }
        stops
    }

    /// A spin of `spun` nanoseconds avoided a park.
    #[inline]
    pub(crate) fn succeeded(&self, spun: u64, park_price: impl FnOnce() -> u64) {
        let debt = u64::from(self.debt.load(Relaxed));
        if debt == 0 {
            return;
        }
        let price = park_price();
        let debt = debt.saturating_sub(price.saturating_sub(spun).max(price / 8));
        self.debt.store(debt as u32, Relaxed);
        if debt < DEBT_LIMIT * price {
            store_if_changed(&self.level, 0);
            store_if_changed(&self.to_sit_out, 0);
        }
    }

    /// A wait did not spin because of the debt. It was `promising` if it ended soon all the same.
    pub(crate) fn sat_out(&self, promising: bool) {
        let left =
            self.to_sit_out
                .load(Relaxed)
                .saturating_sub(if promising { PROMISING } else { 1 });
        store_if_changed(&self.to_sit_out, left);
        if self.is_promising() != promising {
            self.promising.store(promising, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICE: u64 = 16_000;

    /// Runs waits that last `spinning` if the waiter spins and `parking` if it does not. Returns
    /// how many spins failed and how many succeeded.
    fn run(backoff: &Backoff, waits: impl Iterator<Item = (u64, u64)>) -> (u32, u32) {
        let (mut failed, mut succeeded) = (0, 0);
        for (spinning, parking) in waits {
            if !backoff.allows_spinning() {
                backoff.sat_out(parking <= 2 * PRICE);
            } else if spinning <= PRICE {
                backoff.succeeded(spinning, || PRICE);
                succeeded += 1;
            } else {
                backoff.failed(PRICE, PRICE);
                failed += 1;
            }
        }
        (failed, succeeded)
    }

    fn steady(spinning: u64, parking: u64, count: usize) -> impl Iterator<Item = (u64, u64)> {
        std::iter::repeat_n((spinning, parking), count)
    }

    #[test]
    fn a_quiet_site_stops_within_a_few_waits_and_hardly_probes() {
        let backoff = Backoff::new();
        assert_eq!(run(&backoff, steady(1_000_000, 1_000_000, 10)), (2, 0));
        assert!(run(&backoff, steady(1_000_000, 1_000_000, 10_000)).0 <= 10);
    }

    #[test]
    fn where_the_spin_itself_delays_the_signal_under_one_wait_in_a_hundred_spins() {
        assert!(run(&Backoff::new(), steady(1_000_000, 2_000, 10_000)).0 < 100);
    }

    #[test]
    fn a_site_spins_again_once_its_waits_are_short() {
        let backoff = Backoff::new();
        run(&backoff, steady(1_000_000, 1_000_000, 100_000));
        assert!(run(&backoff, steady(300, 9_000, 1_000)).1 >= 1_000 - (1 << MAX_LEVEL));
    }

    /// How many promising waits the site sits out after its next stop.
    fn next_pause(backoff: &Backoff) -> usize {
        while backoff.allows_spinning() {
            backoff.failed(PRICE, PRICE);
        }
        let sit_out = || (!backoff.allows_spinning()).then(|| backoff.sat_out(true));
        std::iter::from_fn(sit_out).count()
    }

    #[test]
    fn pauses_double_until_successes_have_brought_the_debt_under_the_limit() {
        // A spin that only just won saves little, but must still count for an eighth of a park.
        for (spun, successes_per_park) in [(0, 1), (PRICE, 8)] {
            let to_the_limit = (DEBT_CAP - DEBT_LIMIT) * successes_per_park;
            for (successes, pause) in [(to_the_limit, 64), (to_the_limit + 1, 1)] {
                let backoff = Backoff::new();
                let pauses = [(); 6].map(|()| next_pause(&backoff));
                assert_eq!(pauses, [1, 2, 4, 8, 16, 32]);
                (0..successes).for_each(|_| backoff.succeeded(spun, || PRICE));
                assert_eq!(next_pause(&backoff), pause, "after {successes} successes");
            }
        }
    }

    #[test]
    fn a_window_is_brief_and_enough_successes_in_one_end_the_stop() {
        let in_window = (0..WINDOW_PERIOD)
            .step_by(1_000)
            .filter(|&now| is_in_window(now, PRICE));
        assert_eq!(in_window.count() as u64 * 1_000, WINDOW_PARKS * PRICE);

        let backoff = Backoff::new();
        run(&backoff, steady(1_000_000, 1_000_000, 10_000));
        assert!(!backoff.is_promising());
        backoff.sat_out(true);
        assert!(backoff.is_promising());
        for _ in 0..=DEBT_CAP - DEBT_LIMIT {
            assert!(!backoff.allows_spinning());
            backoff.succeeded(0, || PRICE);
        }
        assert!(backoff.allows_spinning());
    }

    #[test]
    fn rare_failures_do_not_stop_a_site() {
        let waits = (0..1_000).map(|i| {
            if i % 10 == 0 {
                (1_000_000, 1_000_000)
            } else {
                (300, 9_000)
            }
        });
        assert_eq!(run(&Backoff::new(), waits), (100, 900));
    }

    #[test]
    fn one_short_wait_for_each_long_one_is_not_worth_spinning_for() {
        let waits = (0..4_000).map(|i| {
            if i % 2 == 0 {
                (5_000_000, 5_000_000)
            } else {
                (300, 9_000)
            }
        });
        assert!(run(&Backoff::new(), waits).0 < 40);
    }
}
