//! The normalized yield: a pause that lasts about the same time on every core.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sys;

/// How long one normalized yield lasts.
pub const YIELD_NANOS: u64 = 37;

/// The most yields in one round of spinning: about 272 ns.
pub const MAX_ROUND_YIELDS: u32 = 7;

/// A sample shorter than this would mostly measure the clock.
const SAMPLE_NANOS: u64 = 2_000;
const SAMPLES: u32 = 4;
const MAX_SAMPLE_PAUSES: u32 = 4_096;

/// A measurement outside this range, in nanoseconds, says more about the clock than the core.
const PLAUSIBLE_PAUSE: std::ops::RangeInclusive<f64> = 0.1..=1_000.0;

/// A pace counts pauses in units of this fraction.
const ONE: u32 = 1 << 10;

/// The pace of each core that the tuner has measured; zero for the others.
static PER_CPU: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];

/// The pace that the first wait measured; zero until then.
static FIRST: AtomicU32 = AtomicU32::new(0);

/// How many pause instructions make one normalized yield on some core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace(u32);

impl Pace {
    /// One pause a yield. No known core overshoots by much at this pace, and a wait that runs too
    /// fast merely parks early.
    pub const SAFE: Pace = Pace(ONE);

    /// The pace of a core whose pause takes `nanos`, if that is plausible.
    pub fn from_pause_nanos(nanos: f64) -> Option<Pace> {
        let pauses = YIELD_NANOS as f64 / nanos;
        PLAUSIBLE_PAUSE
            .contains(&nanos)
            .then(|| Pace((pauses * f64::from(ONE)).round() as u32))
    }

    /// How long one pause takes.
    pub fn pause_nanos(self) -> f64 {
        YIELD_NANOS as f64 / self.pauses_per_yield()
    }

    /// How many pauses one normalized yield takes.
    pub fn pauses_per_yield(self) -> f64 {
        f64::from(self.0) / f64::from(ONE)
    }

    /// Measures the core that runs this thread, in about 20 µs. `None` without a usable clock.
    pub fn measure() -> Option<Pace> {
        Pace::measure_with(sys::pause, sys::now, sys::cpu)
    }

    /// Measures `pause` against the nanosecond clock `now`: the fastest of several short samples,
    /// less those during which `cpu` changed. Interference only ever makes a sample slower.
    pub fn measure_with(
        mut pause: impl FnMut(),
        mut now: impl FnMut() -> u64,
        mut cpu: impl FnMut() -> Option<usize>,
    ) -> Option<Pace> {
        let mut time = |pauses: u32| {
            let (first_cpu, start) = (cpu(), now());
            for _ in 0..black_box(pauses) {
                pause();
            }
            let nanos = now().saturating_sub(start);
            (cpu() == first_cpu).then_some(nanos)
        };
        let overhead = [time(0), time(0)].into_iter().flatten().min().unwrap_or(0);
        let (mut pauses, mut samples, mut fastest) = (16, 0, f64::INFINITY);
        while samples < SAMPLES {
            match time(pauses).map(|nanos| nanos.saturating_sub(overhead)) {
                Some(nanos) if nanos < SAMPLE_NANOS && pauses < MAX_SAMPLE_PAUSES => pauses *= 2,
                sample => {
                    samples += 1;
                    let each = sample.map(|nanos| nanos as f64 / f64::from(pauses));
                    fastest = each.map_or(fastest, |each| each.min(fastest));
                }
            }
        }
        Pace::from_pause_nanos(fastest)
    }

    /// The pace to use on `cpu`: the tuner's measurement of it, or else the process's first one,
    /// which the first call takes.
    #[inline]
    pub fn of(cpu: Option<usize>) -> Pace {
        let own = cpu
            .and_then(|cpu| PER_CPU.get(cpu))
            .map_or(0, |pace| pace.load(Relaxed));
        match if own == 0 { FIRST.load(Relaxed) } else { own } {
            0 => Pace::measure_first(),
            known => Pace(known),
        }
    }

    #[cold]
    fn measure_first() -> Pace {
        // Threads that race here each measure, so that none waits for another.
        let pace = Pace::measure().unwrap_or(Pace::SAFE);
        FIRST.store(pace.0, Relaxed);
        pace
    }

    /// Makes this the pace of waits on `cpu`.
    pub fn set_for(self, cpu: usize) {
        if let Some(pace) = PER_CPU.get(cpu) {
            pace.store(self.0, Relaxed);
        }
    }

    /// The pauses to run for `yields`. `carry` keeps the fraction left over for the next call.
    #[inline]
    pub fn pauses(self, yields: u32, carry: &mut u32) -> u64 {
        let owed = u64::from(yields) * u64::from(self.0) + u64::from(*carry);
        *carry = (owed % u64::from(ONE)) as u32;
        owed / u64::from(ONE)
    }

    #[inline]
    pub(crate) fn run(self, yields: u32, carry: &mut u32) {
        for _ in 0..self.pauses(yields, carry) {
            sys::pause();
        }
    }
}

/// Keeps the core busy, gently, for `yields` times about 37 ns.
///
/// Use it in place of a counted loop of [`std::hint::spin_loop`], whose length differs tenfold
/// between CPUs. It is a plain delay: no mode shortens it and no metric counts it. To wait for a
/// condition, use `SpinWait`.
///
/// ```
/// # use spinpark_core as spinpark;
/// // About a microsecond, on any core.
/// spinpark::yield_normalized(27);
/// ```
#[inline]
pub fn yield_normalized(yields: u32) {
    // Starting with half a pause in hand rounds to the nearest.
    Pace::of(sys::cpu()).run(yields, &mut (ONE / 2));
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Calibrates a simulated core whose thread loses 3 ms at pause number `preempted_at`.
    /// Returns the pace, and the time that the calibration itself used.
    fn calibrate(pause_nanos: u64, preempted_at: u64) -> (Option<Pace>, u64) {
        let (used, lost, count) = (Cell::new(0), Cell::new(0), Cell::new(0));
        let pause = || {
            used.set(used.get() + pause_nanos);
            if count.replace(count.get() + 1) == preempted_at {
                lost.set(3_000_000);
            }
        };
        let now = || used.replace(used.get() + 25) + lost.get();
        (Pace::measure_with(pause, now, || Some(0)), used.get())
    }

    #[test]
    fn a_spin_lasts_as_asked_on_any_core_although_a_sample_is_preempted() {
        for pause_nanos in [1, 4, 13, 45] {
            for preempted_at in [0, 20, 100, 300, 5_000] {
                let (pace, used) = calibrate(pause_nanos, preempted_at);
                let (pace, mut carry) = (pace.unwrap(), 0);
                let pauses: u64 = (0..5_000 / YIELD_NANOS)
                    .map(|_| pace.pauses(1, &mut carry))
                    .sum();
                let nanos = pauses * pause_nanos;
                assert!(
                    nanos.abs_diff(5_000) < 250,
                    "{nanos} ns at {pause_nanos} ns a pause"
                );
                assert!(used < 50_000, "calibration took {used} ns");
            }
        }
    }

    #[test]
    fn samples_that_migrated_are_dropped() {
        let cpu = Cell::new(0);
        let clock = Cell::new(0);
        let hop = || Some(cpu.replace(cpu.get() + 1));
        assert_eq!(
            Pace::measure_with(|| clock.set(clock.get() + 13), || clock.get(), hop),
            None
        );
    }

    #[test]
    fn a_clock_that_stands_still_gives_no_pace() {
        assert_eq!(Pace::measure_with(|| {}, || 5, || None), None);
    }

    #[test]
    fn a_core_uses_its_own_pace_once_it_has_one() {
        let slow = Pace::from_pause_nanos(740.0).unwrap();
        slow.set_for(1_000);
        slow.set_for(usize::MAX);
        assert_eq!(Pace::of(Some(1_000)), slow);
        assert_ne!(Pace::of(Some(usize::MAX)), slow);
    }
}
