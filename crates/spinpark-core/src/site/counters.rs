//! Each site's counters, sharded by CPU so that the two sides of a hand-off write different lines.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Site, TABLE_SIZE};
use crate::histogram::{BUCKETS, Histogram, bucket_of};
use crate::pause::YIELD_NANOS;
use crate::{Outcome, hash};

const SHARDS: usize = 16;

/// The shard comes first, so that a process touches few pages for few sites.
static COUNTERS: [[[Counters; Outcome::ALL.len()]; TABLE_SIZE]; SHARDS] =
    [const { [const { [const { Counters::zero() }; _] }; _] }; _];

/// A spun wait of fewer yields than this, which never read the clock, is described in full by its
/// number of yields. So it takes one atomic addition and not three, on a hand-off's critical path.
const BRIEF_YIELDS: usize = 16;

static BRIEF: [[Brief; TABLE_SIZE]; SHARDS] = [const { [const { Brief::zero() }; _] }; _];

/// The brief waits of one site and shard, by their number of yields.
#[repr(align(64))]
struct Brief([AtomicU64; BRIEF_YIELDS]);

impl Brief {
    const fn zero() -> Brief {
        Brief([const { AtomicU64::new(0) }; _])
    }

    fn add_to(&self, stats: &mut Stats) {
        for (yields, waits) in (0..).zip(&self.0) {
            let (waits, nanos) = (waits.load(Relaxed), yields * YIELD_NANOS);
            let tally = &mut stats.outcomes[Outcome::Spun as usize];
            tally.waits += waits;
            tally.spin_nanos += waits * nanos;
            tally.spin_yields += waits * yields;
            stats.histogram.counts[bucket_of(nanos)] += waits;
            stats.wait_nanos = stats.wait_nanos.saturating_add(waits * nanos);
        }
    }
}

/// The other waits of one site, shard and outcome. A short spin writes the first cache line only.
#[repr(C, align(64))]
struct Counters {
    spin_nanos: AtomicU64,
    spin_yields: AtomicU64,
    /// The time that waits lasted beyond their spinning.
    rest_nanos: AtomicU64,
    waits: [AtomicU64; BUCKETS],
}

impl Counters {
    const fn zero() -> Counters {
        Counters {
            spin_nanos: AtomicU64::new(0),
            spin_yields: AtomicU64::new(0),
            rest_nanos: AtomicU64::new(0),
            waits: [const { AtomicU64::new(0) }; _],
        }
    }
}

/// One finished wait.
pub(crate) struct Sample {
    pub(crate) outcome: Outcome,
    pub(crate) wait_nanos: u64,
    pub(crate) spin_nanos: u64,
    pub(crate) spin_yields: u64,
}

impl Sample {
    #[inline]
    fn is_brief(&self) -> bool {
        self.outcome == Outcome::Spun
            && self.spin_yields < BRIEF_YIELDS as u64
            && self.spin_nanos == self.spin_yields * YIELD_NANOS
            && self.wait_nanos == self.spin_nanos
    }
}

/// The totals of the waits that ended in one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many there were.
    pub waits: u64,
    /// How long they spun.
    pub spin_nanos: u64,
    /// How many normalized yields they ran.
    pub spin_yields: u64,
}

/// A site's totals since the process began. No field ever falls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The totals for each of [`Outcome::ALL`].
    pub outcomes: [Tally; Outcome::ALL.len()],
    /// The lengths of all waits, each up to its signal.
    pub histogram: Histogram,
    /// The sum of those lengths.
    pub wait_nanos: u64,
}

impl Stats {
    /// The totals of the waits that ended in `outcome`.
    pub fn of(&self, outcome: Outcome) -> Tally {
        self.outcomes[outcome as usize]
    }
}

impl AddAssign<&Stats> for Stats {
    fn add_assign(&mut self, other: &Stats) {
        for (sum, tally) in self.outcomes.iter_mut().zip(&other.outcomes) {
            sum.waits += tally.waits;
            sum.spin_nanos += tally.spin_nanos;
            sum.spin_yields += tally.spin_yields;
        }
        self.histogram += &other.histogram;
        self.wait_nanos = self.wait_nanos.saturating_add(other.wait_nanos);
    }
}

impl Site {
    #[inline]
    pub(crate) fn record(&self, cpu: Option<usize>, sample: &Sample) {
        // Where the CPU is unknown, the address of the stack tells threads apart.
        let stack = || hash::spread(std::ptr::from_ref(sample).addr() as u64 >> 16, SHARDS);
        let shard = cpu.unwrap_or_else(stack) % SHARDS;
        if self.shards.load(Relaxed) & 1 << shard == 0 {
            self.shards.fetch_or(1 << shard, Relaxed);
        }
        if sample.is_brief() {
            BRIEF[shard][self.index()].0[sample.spin_yields as usize].fetch_add(1, Relaxed);
            return;
        }
        let counters = &COUNTERS[shard][self.index()][sample.outcome as usize];
        counters.waits[bucket_of(sample.wait_nanos)].fetch_add(1, Relaxed);
        for (counter, amount) in [
            (&counters.spin_nanos, sample.spin_nanos),
            (&counters.spin_yields, sample.spin_yields),
            (
                &counters.rest_nanos,
                sample.wait_nanos.saturating_sub(sample.spin_nanos),
            ),
        ] {
            if amount != 0 {
                counter.fetch_add(amount, Relaxed);
            }
        }
    }

    /// The totals so far. The counts of the outcomes add up to the histogram's.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        let used = self.shards.load(Relaxed);
        for shard in (0..SHARDS).filter(|shard| used & 1 << shard != 0) {
            BRIEF[shard][self.index()].add_to(&mut stats);
            for (tally, counters) in stats
                .outcomes
                .iter_mut()
                .zip(&COUNTERS[shard][self.index()])
            {
                let waits = Histogram {
                    counts: counters.waits.each_ref().map(|n| n.load(Relaxed)),
                };
                let spin_nanos = counters.spin_nanos.load(Relaxed);
                tally.waits += waits.count();
                tally.spin_nanos += spin_nanos;
                tally.spin_yields += counters.spin_yields.load(Relaxed);
                stats.histogram += &waits;
                let wait_nanos = spin_nanos.saturating_add(counters.rest_nanos.load(Relaxed));
                stats.wait_nanos = stats.wait_nanos.saturating_add(wait_nanos);
            }
        }
        stats
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Caller, Kind};

    #[test]
    fn stats_add_up_all_shards() {
        let site = Caller::here(Kind::SpinWait).site();
        for cpu in [Some(0), Some(1), Some(17), None] {
            site.record(
                cpu,
                &Sample {
                    outcome: Outcome::Spun,
                    wait_nanos: 74,
                    spin_nanos: 74,
                    spin_yields: 2,
                },
            );
        }
        site.record(
            None,
            &Sample {
                outcome: Outcome::Parked,
                wait_nanos: 9_000,
                spin_nanos: 37,
                spin_yields: 1,
            },
        );
        let stats = site.stats();
        assert_eq!(
            stats.of(Outcome::Spun),
            Tally {
                waits: 4,
                spin_nanos: 296,
                spin_yields: 8
            }
        );
        assert_eq!(
            stats.of(Outcome::Parked),
            Tally {
                waits: 1,
                spin_nanos: 37,
                spin_yields: 1
            }
        );
        assert_eq!(stats.wait_nanos, 9_296);
        assert_eq!(
            (
                stats.histogram.counts[0],
                stats.histogram.counts[bucket_of(9_000)]
            ),
            (4, 1)
        );
    }
}
