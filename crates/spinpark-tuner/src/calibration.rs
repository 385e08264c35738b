//! Measures the machine: each core's pause instruction, and a park and wake.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use std::{io, thread};

use spinpark_core::pause::Pace;

use crate::host::{self, Host};

/// A core that has just woken may be slow at first, so the fastest of a few measurements counts.
const PACE_MEASUREMENTS: usize = 3;

/// The hand-off stops at whichever of these comes first.
const ROUND_TRIPS: usize = 31;
const HAND_OFF_TIME: Duration = Duration::from_millis(50);

/// What waiting costs on this machine. [`calibrate`] gives one, and has an example.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Calibration {
    /// Each core that the process may use, in order. Empty without a usable clock.
    pub cores: Vec<CoreCalibration>,
    /// The median round trip of a sleeping hand-off between two threads, on two different cores
    /// where the process has them.
    pub park_cost: Duration,
}

/// The speed of one core's pause instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CoreCalibration {
    /// The CPU's number. Where a thread cannot be pinned, one entry with `None` stands for all.
    pub cpu: Option<usize>,
    /// How long one pause takes, in nanoseconds.
    pub pause_nanos: f64,
    /// How many pauses make one normalized yield.
    pub pauses_per_yield: f64,
}

/// Measures the machine, in a few milliseconds, on threads of its own. It changes no setting: a
/// running [`Tuner`](crate::Tuner) does its own measuring.
///
/// It fails only if a thread cannot be started.
///
/// ```
/// let calibration = spinpark_tuner::calibrate()?;
/// for core in &calibration.cores {
///     println!("CPU {:?}: a pause takes {:.1} ns", core.cpu, core.pause_nanos);
/// }
/// println!("a park costs {:?}", calibration.park_cost);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn calibrate() -> io::Result<Calibration> {
    let cpus = Host::new().sample(false).cpus;
    let thread = host::spawn(THREAD_NAME, move || measure(&cpus))?;
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) const THREAD_NAME: &str = "spinpark-probe";

/// Moves the calling thread, which must be the tuner's own, over `cpus`.
pub(crate) fn measure(cpus: &[usize]) -> io::Result<Calibration> {
    let pinned = cpus
        .iter()
        .filter(|&&cpu| host::pin_this_thread(cpu).is_ok());
    let mut cores: Vec<_> = pinned.filter_map(|&cpu| this_core(Some(cpu))).collect();
    if cores.is_empty() {
        cores.extend(this_core(None));
    }
    // This thread is now on the last CPU. Left alone, the two might share it, and a hand-off on one
    // core is ten times cheaper than the one that spinning avoids.
    let park_cost = park_cost(cpus.first().copied())?;
    Ok(Calibration { cores, park_cost })
}

fn this_core(cpu: Option<usize>) -> Option<CoreCalibration> {
    let paces = (0..PACE_MEASUREMENTS).filter_map(|_| Pace::measure());
    let pace = paces.min_by(|a, b| a.pause_nanos().total_cmp(&b.pause_nanos()))?;
    Some(CoreCalibration {
        cpu,
        pause_nanos: pace.pause_nanos(),
        pauses_per_yield: pace.pauses_per_yield(),
    })
}

#[derive(Default)]
struct HandOff {
    /// Set with Release by the measuring thread and cleared with Release by its partner; each waits
    /// for the other with Acquire.
    partners_turn: AtomicBool,
    /// Published by the turn that follows it.
    over: AtomicBool,
}

impl HandOff {
    fn await_turn(&self, partners: bool) {
        while self.partners_turn.load(Acquire) != partners {
            thread::park();
        }
    }

    fn give_turn(&self, partners: bool, to: &thread::Thread) {
        self.partners_turn.store(partners, Release);
        to.unpark();
    }
}

fn park_cost(partners_cpu: Option<usize>) -> io::Result<Duration> {
    let hand_off = Arc::new(HandOff::default());
    let (shared, measurer) = (hand_off.clone(), thread::current());
    let partner = host::spawn(THREAD_NAME, move || {
        // Unpinned, the measurement is still the best to be had.
        let _ = partners_cpu.map(host::pin_this_thread);
        loop {
            shared.await_turn(true);
            if shared.over.load(Relaxed) {
                return;
            }
            shared.give_turn(false, &measurer);
        }
    })?;

    let round_trip = || {
        let start = Instant::now();
        hand_off.give_turn(true, partner.thread());
        hand_off.await_turn(false);
        start.elapsed()
    };
    // The first includes the partner's start.
    round_trip();
    let start = Instant::now();
    let mut trips = vec![round_trip()];
    while trips.len() < ROUND_TRIPS && start.elapsed() < HAND_OFF_TIME {
        trips.push(round_trip());
    }
    hand_off.over.store(true, Relaxed);
    hand_off.give_turn(true, partner.thread());
    let _ = partner.join();

    trips.sort_unstable();
    Ok(trips[trips.len() / 2])
}
