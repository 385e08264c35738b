//! Keeps the calibration fresh.
//!
//! Each measurement runs on a passing thread. It has to visit every core, and a core that a
//! real-time thread holds must not hold up the tuner too.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use spinpark_core::control;
use spinpark_core::pause::Pace;

use crate::calibration::{self, Calibration};
use crate::host;

const PERIOD: Duration = Duration::from_secs(60);

/// How long starting and stopping wait for a measurement.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// The park cost is the median of this many measurements.
const HISTORY: usize = 3;

/// A smaller change in the park cost is noise, and not worth moving every budget for.
const REAL_CHANGE: f64 = 0.2;

#[derive(Default)]
pub(super) struct Calibrator {
    running: Option<(Receiver<io::Result<Calibration>>, JoinHandle<()>)>,
    cpus: Vec<usize>,
    due: Duration,
    park_costs: VecDeque<Duration>,
    pub latest: Calibration,
}

impl Calibrator {
    /// Starts a measurement if the CPUs have changed, or if one is due and the host is calm.
    pub fn start_if_due(&mut self, now: Duration, cpus: &[usize], calm: bool) {
        let moved = cpus != self.cpus;
        if self.running.is_some() || !(moved || calm && now >= self.due) {
            return;
        }
        if moved {
            self.cpus = cpus.to_vec();
            self.park_costs.clear();
        }
        self.due = now + PERIOD;
        let (cpus, (sender, receiver)) = (cpus.to_vec(), mpsc::channel());
        let measure = move || drop(sender.send(calibration::measure(&cpus)));
        match host::spawn(calibration::THREAD_NAME, measure) {
            Ok(thread) => self.running = Some((receiver, thread)),
            Err(error) => self.apply(Err(error)),
        }
    }

    /// Applies the measurement under way, if it ends within `patience`.
    pub fn collect(&mut self, patience: Duration) {
        let Some((receiver, thread)) = self.running.take() else {
            return;
        };
        match receiver.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => self.running = Some((receiver, thread)),
            result => {
                let _ = thread.join();
                self.apply(result.unwrap_or_else(|panicked| Err(io::Error::other(panicked))));
            }
        }
    }

    fn apply(&mut self, result: io::Result<Calibration>) {
        let measured = match result {
            Ok(measured) => measured,
            Err(error) => return tracing::warn!(%error, "cannot calibrate; will try again later"),
        };
        for core in &measured.cores {
            if let (Some(cpu), Some(pace)) = (core.cpu, Pace::from_pause_nanos(core.pause_nanos)) {
                pace.set_for(cpu);
            }
        }
        self.latest.cores = measured.cores;

        self.park_costs.truncate(HISTORY - 1);
        self.park_costs.push_front(measured.park_cost);
        let mut sorted = Vec::from(self.park_costs.clone());
        sorted.sort_unstable();
        let (park_cost, before) = (sorted[sorted.len() / 2], self.latest.park_cost);
        if park_cost.abs_diff(before) > before.mul_f64(REAL_CHANGE) {
            self.latest.park_cost = park_cost;
            control::set_park_cost(park_cost);
            tracing::info!(?park_cost, cores = self.latest.cores.len(), "calibrated");
        }
    }
}
