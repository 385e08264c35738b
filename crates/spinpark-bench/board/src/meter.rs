//! Measures one round from inside the process that runs it.
//!
//! A round has three phases: a lead-in that is thrown away, a counted phase in which no operation
//! reads the clock, and a timed phase that gives the percentiles. A sleeping conductor says when
//! the next phase is due, and the first thread to finish an operation after that begins it. So a
//! phase starts and ends between operations, however slow they are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use hdrhistogram::Histogram;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

const LEAD_IN: usize = 0;
const COUNTED: usize = 1;
const TIMED: usize = 2;
const OVER: usize = 3;

/// The lengths of a round's phases.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Phases {
    pub lead_in_us: u64,
    pub counted_us: u64,
    /// Zero times the operations of the counted phase instead.
    pub timed_us: u64,
}

impl Phases {
    pub fn total(self) -> Duration {
        Duration::from_micros(self.lead_in_us + self.counted_us + self.timed_us)
    }
}

/// What one round measured.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub ops: u64,
    pub wall_ns: u64,
    pub cpu_ns: u64,
    pub switches: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub longest_ns: u64,
    /// The operations of the slowest thread over those of the average one.
    pub slowest_share: f64,
    /// The part of the round for which a CPU quota held the process back, summed over CPUs.
    #[serde(default)]
    pub throttled: f64,
}

/// The clock and the process's accounts at the start of a phase.
struct Mark {
    at: Instant,
    cpu_ns: i64,
    switches: i64,
}

impl Mark {
    fn now() -> Self {
        let usage = getrusage(UsageWho::RUSAGE_SELF).expect("getrusage accepts RUSAGE_SELF");
        Self {
            at: Instant::now(),
            cpu_ns: (usage.user_time() + usage.system_time()).num_nanoseconds(),
            switches: usage.voluntary_context_switches() + usage.involuntary_context_switches(),
        }
    }
}

fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(1 << 36, 2).expect("the bounds are valid")
}

pub(crate) struct Meter {
    phases: Phases,
    /// The phase that threads should be in. Relaxed throughout: it publishes no other data.
    due: CachePadded<AtomicUsize>,
    /// The end of each phase.
    ends: [OnceLock<Mark>; OVER],
    /// Each finished thread's counted operations, and all their waits.
    tallies: Mutex<(Vec<u64>, Histogram<u64>)>,
}

impl Meter {
    pub fn new(phases: Phases) -> Self {
        Self {
            phases,
            due: CachePadded::default(),
            ends: Default::default(),
            tallies: Mutex::new((Vec::new(), histogram())),
        }
    }

    /// Takes the round through its phases. Some other thread must be running a [`Lap`].
    pub fn conduct(&self) {
        std::thread::sleep(Duration::from_micros(self.phases.lead_in_us));
        for (phase, micros) in [
            (COUNTED, self.phases.counted_us),
            (TIMED, self.phases.timed_us),
        ] {
            self.due.store(phase, Relaxed);
            let length = Duration::from_micros(micros);
            let mut left = length;
            loop {
                std::thread::sleep(left.max(Duration::from_micros(100)));
                let Some(start) = self.ends[phase - 1].get() else {
                    continue;
                };
                left = length.saturating_sub(start.at.elapsed());
                if left <= length / 10 {
                    break;
                }
            }
        }
        self.due.store(OVER, Relaxed);
    }

    pub fn lap(&self) -> Lap<'_> {
        Lap {
            meter: self,
            phase: LEAD_IN,
            timing: self.phases.timed_us == 0,
            begun: 0,
            counted: 0..0,
            waits: histogram(),
        }
    }

    /// The result, once every lap has finished.
    pub fn sample(&self) -> Sample {
        let [start, end] =
            [LEAD_IN, COUNTED].map(|phase| self.ends[phase].get().expect("the round has run"));
        let (counts, waits) = &*self.tallies.lock().expect("a panic ends the process");
        let ops: u64 = counts.iter().sum();
        let slowest = counts.iter().min().copied().unwrap_or(0);
        Sample {
            ops,
            wall_ns: (end.at - start.at).as_nanos() as u64,
            cpu_ns: (end.cpu_ns - start.cpu_ns).max(0) as u64,
            switches: (end.switches - start.switches).max(0) as u64,
            p50_ns: waits.value_at_quantile(0.5),
            p99_ns: waits.value_at_quantile(0.99),
            longest_ns: waits.max(),
            slowest_share: (slowest * counts.len() as u64) as f64 / ops.max(1) as f64,
            throttled: 0.0,
        }
    }
}

/// One thread's or task's part in a round: `while lap.next() { .. }`, then [`Lap::finish`].
///
/// A lap that is dropped instead keeps a background load going, and counts for nothing.
pub(crate) struct Lap<'a> {
    meter: &'a Meter,
    phase: usize,
    timing: bool,
    begun: u64,
    /// The values of `begun` that fell in the counted phase.
    counted: std::ops::Range<u64>,
    waits: Histogram<u64>,
}

impl Lap<'_> {
    /// Begins an operation, unless the round is over.
    #[inline]
    pub fn next(&mut self) -> bool {
        self.next_batch(1)
    }

    /// Begins `ops` operations at once, unless the round is over.
    #[inline]
    pub fn next_batch(&mut self, ops: u64) -> bool {
        let running = self.meter.due.load(Relaxed) == self.phase || self.change_phase();
        self.begun += if running { ops } else { 0 };
        running
    }

    #[cold]
    fn change_phase(&mut self) -> bool {
        let due = self.meter.due.load(Relaxed);
        self.meter.ends[due - 1].get_or_init(Mark::now);
        if self.phase == COUNTED {
            self.counted.end = self.begun;
        } else if due == COUNTED {
            self.counted = self.begun..self.begun;
        }
        self.phase = due;
        self.timing |= due == TIMED;
        due != OVER
    }

    /// The start of a wait, if waits are being timed.
    #[inline]
    pub fn start(&self) -> Option<Instant> {
        self.timing.then(Instant::now)
    }

    /// The end of a wait.
    #[inline]
    pub fn stop(&mut self, start: Option<Instant>) {
        if let Some(start) = start {
            self.waited(start.elapsed());
        }
    }

    /// Records a wait that has just ended. One that began in the lead-in and outlasted it counts,
    /// or a starved thread would leave no trace.
    pub fn waited(&mut self, wait: Duration) {
        if self.meter.due.load(Relaxed) != LEAD_IN {
            self.record(wait);
        }
    }

    /// Records a wait, whatever the phase.
    pub fn record(&mut self, wait: Duration) {
        self.waits.saturating_record(wait.as_nanos() as u64);
    }

    /// Adds this lap to the sample, and returns its operations in all phases.
    pub fn finish(self) -> u64 {
        let (counts, waits) = &mut *self.meter.tallies.lock().expect("a panic ends the process");
        counts.push(self.counted.end - self.counted.start);
        waits
            .add(&self.waits)
            .expect("the histograms have the same bounds");
        self.begun
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_one_phase_and_times_another() {
        let meter = Meter::new(Phases {
            lead_in_us: 1,
            counted_us: 1,
            timed_us: 1,
        });
        let (mut fast, mut slow, mut starved) = (meter.lap(), meter.lap(), meter.lap());
        for (phase, fast_ops, slow_ops) in [(LEAD_IN, 100, 100), (COUNTED, 50, 10), (TIMED, 7, 7)] {
            meter.due.store(phase, Relaxed);
            assert!((0..fast_ops).all(|_| fast.next()) && slow.next_batch(slow_ops));
            assert_eq!(fast.start().is_some(), phase == TIMED);
            if phase != COUNTED {
                fast.waited(Duration::from_nanos(if phase == TIMED {
                    100
                } else {
                    9000
                }));
            }
        }
        meter.due.store(OVER, Relaxed);
        assert!(!fast.next() && !slow.next() && !starved.next());

        assert_eq!((fast.finish(), slow.finish()), (157, 117));
        let sample = meter.sample();
        assert_eq!((sample.ops, sample.longest_ns), (60, 100));
        assert_eq!(sample.slowest_share, 10.0 / 30.0);

        starved.finish();
        assert_eq!(meter.sample().slowest_share, 0.0);
    }
}
