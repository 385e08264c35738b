//! The limit on CPU that is spent on spins that end in a park anyway.

use std::cmp::Reverse;
use std::time::Duration;

use super::latch::Latch;

/// Unused allowance is kept for this long, to cover a burst.
const CREDIT: Duration = Duration::from_millis(250);

/// Sites are stopped until the others together waste no more than this share of the allowance,
/// which leaves the rest to repay the excess.
const KEPT_SHARE: f64 = 0.5;

/// Keeps an account of waste against its allowance. When it is overdrawn, only the sites that waste
/// most stop spinning, and they start again once the excess is repaid.
#[derive(Debug, Default)]
pub(crate) struct WasteLimit {
    then: Duration,
    allowance: f64,
    /// Waste beyond the allowance, in seconds.
    debt: f64,
    latch: Latch,
    stopped: Vec<usize>,
}

impl WasteLimit {
    /// Takes the allowance in cores, and each site's number and waste since the last call.
    pub fn observe(&mut self, now: Duration, allowance: f64, waste: &mut [(usize, Duration)]) {
        if allowance != self.allowance {
            self.allowance = allowance;
            self.debt = 0.0;
            self.latch.forgive();
        }
        let allowed = allowance * (now - self.then).as_secs_f64();
        self.then = now;
        let mut wasted: f64 = waste.iter().map(|(_, time)| time.as_secs_f64()).sum();
        self.debt = (self.debt + wasted - allowed).max(-allowance * CREDIT.as_secs_f64());

        self.latch.update(now, self.debt > 0.0);
        if !self.latch.is_on() {
            self.stopped.clear();
        } else if self.debt > 0.0 {
            waste.sort_unstable_by_key(|&(_, time)| Reverse(time));
            for &(site, time) in waste.iter() {
                if wasted <= allowed * KEPT_SHARE || time.is_zero() {
                    break;
                }
                wasted -= time.as_secs_f64();
                if let Err(place) = self.stopped.binary_search(&site) {
                    self.stopped.insert(place, site);
                }
            }
        }
    }

    pub fn stops(&self, site: usize) -> bool {
        self.stopped.binary_search(&site).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::TICK;

    /// Runs sites that waste so many cores each while they spin. Gives the cores wasted on
    /// average, and for how many ticks each site was stopped.
    fn run(limit: &mut WasteLimit, allowance: f64, cores: &[f64], ticks: u32) -> (f64, Vec<u32>) {
        let (mut total, mut stopped) = (Duration::ZERO, vec![0; cores.len()]);
        for _ in 0..ticks {
            let mut waste = Vec::new();
            for (site, &cores) in cores.iter().enumerate() {
                let spun = if limit.stops(site) { 0.0 } else { cores };
                stopped[site] += u32::from(limit.stops(site));
                total += TICK.mul_f64(spun);
                waste.push((site, TICK.mul_f64(spun)));
            }
            limit.observe(limit.then + TICK, allowance, &mut waste);
        }
        (total.div_duration_f64(TICK * ticks), stopped)
    }

    #[test]
    fn waste_within_the_allowance_stops_nothing() {
        let (_, stopped) = run(&mut WasteLimit::default(), 0.04, &[0.02, 0.019], 100);
        assert_eq!(stopped, [0, 0]);
    }

    #[test]
    fn only_the_worst_site_pays_and_it_is_let_back() {
        let mut limit = WasteLimit::default();
        let (_, stopped) = run(&mut limit, 0.04, &[0.005, 0.3, 0.0], 400);
        assert!(matches!(stopped[..], [0, 350..400, 0]), "{stopped:?}");
        run(&mut limit, 0.04, &[0.005, 0.01, 0.0], 200);
        assert!(!limit.stops(1));
    }

    #[test]
    fn a_long_calm_covers_a_small_burst_but_not_a_large_one() {
        let credit = CREDIT.div_duration_f64(TICK);
        for (share_of_credit, stopped) in [(0.9, false), (1.1, true)] {
            let mut limit = WasteLimit::default();
            run(&mut limit, 0.04, &[0.0], 100);
            run(
                &mut limit,
                0.04,
                &[0.04 * (1.0 + share_of_credit * credit)],
                1,
            );
            assert_eq!(limit.stops(0), stopped);
        }
    }

    #[test]
    fn sites_are_stopped_until_the_rest_leave_room_to_repay() {
        let mut limit = WasteLimit::default();
        run(&mut limit, 0.04, &[0.015, 0.3, 0.01], 1);
        assert_eq!(limit.stopped, [0, 1]);
    }

    #[test]
    fn once_the_excess_is_repaid_no_further_site_is_stopped() {
        let mut limit = WasteLimit::default();
        run(&mut limit, 0.04, &[0.05, 0.0], 1);
        run(&mut limit, 0.04, &[0.05, 0.025], 1);
        assert_eq!(limit.stopped, [0]);
    }

    #[test]
    fn any_mix_of_sites_averages_within_the_allowance() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..50 {
            let sites = random.usize(1..20);
            let scale = 2.0 * random.f64().powi(3) / sites as f64;
            let cores: Vec<f64> = (0..sites).map(|_| random.f64() * scale).collect();
            let (wasted, _) = run(&mut WasteLimit::default(), 0.04, &cores, 2_000);
            assert!(wasted <= 0.04, "{wasted} from {cores:?}");
        }
    }

    #[test]
    fn an_allowance_of_nothing_stops_a_site_until_it_is_raised() {
        let mut limit = WasteLimit::default();
        assert_eq!(run(&mut limit, 0.0, &[0.1, 0.0], 100).1, [99, 0]);
        run(&mut limit, 1.0, &[0.1, 0.0], 4);
        assert!(!limit.stops(0));
    }
}
