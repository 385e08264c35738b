//! The tuner's thread. Each tick reads the file, the host and the sites, asks the policy, and
//! writes the answers to the core.

mod calibrator;
mod settings;
mod sites;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use spinpark_core::{Suspension, control};

use crate::config::{Config, Watch};
use crate::export::Facade;
use crate::host::{Host, Signals};
use crate::policy::Pressure;
use crate::report::{self, Status};
use calibrator::{Calibrator, PATIENCE};
use settings::Settings;
use sites::Sites;

pub(crate) const TICK: Duration = Duration::from_millis(250);
pub(crate) const TICKS_PER_LOOK: u32 = 2;
const TICKS_PER_EXPORT: u32 = 2 * TICKS_PER_LOOK;

/// What the daemon shares with its owner and with scrapes.
pub(crate) struct Shared {
    /// Held only to swap or clone the pointer, so that a scrape never holds up a tick.
    status: Mutex<Arc<Status>>,
    /// The unpark that follows the store publishes it.
    stop: AtomicBool,
}

impl Shared {
    pub fn status(&self) -> Arc<Status> {
        let status = self.status.lock();
        status.unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn stop(&self, daemon: &thread::Thread) {
        self.stop.store(true, Relaxed);
        daemon.unpark();
    }
}

/// Dropping it, even in a panic, leaves waits as they are without a tuner, but for the config.
pub(crate) struct Daemon {
    pub shared: Arc<Shared>,
    started: (Instant, SystemTime),
    ticks: u64,
    settings: Settings,
    host: Host,
    signals: Signals,
    pressure: Pressure,
    suspension: Option<Suspension>,
    calibrator: Calibrator,
    sites: Sites,
    facade: Facade,
}

impl Daemon {
    /// Puts `config` in force, looks at the host and calibrates, all before it returns.
    pub fn new(config: Config, watch: Option<Watch>) -> Self {
        let started = (Instant::now(), SystemTime::now());
        let mut daemon = Self {
            shared: Arc::new(Shared {
                status: Mutex::default(),
                stop: AtomicBool::new(false),
            }),
            started,
            ticks: 0,
            // Before the settings, so that each site gets its rule either there or as a new one.
            sites: Sites::new(),
            settings: Settings::new(config, watch),
            host: Host::new(),
            signals: Signals::default(),
            pressure: Pressure::default(),
            suspension: None,
            calibrator: Calibrator::default(),
            facade: Facade::default(),
        };
        daemon.look_at_host(Duration::ZERO);
        daemon.calibrator.collect(PATIENCE);
        daemon.publish();
        daemon
    }

    pub fn run(mut self) {
        self.export();
        while self.sleep() {
            self.tick(self.started.0.elapsed());
        }
        // A site that appeared during the last reload may have been missed by the hook.
        spinpark_core::sites().for_each(|site| self.settings.apply_to(site));
        self.calibrator.collect(PATIENCE);
        self.export();
    }

    /// Sleeps for a whole tick, however late the last one ran. Returns `false` when told to stop.
    fn sleep(&self) -> bool {
        let deadline = Instant::now() + TICK;
        while !self.shared.stop.load(Relaxed) {
            match deadline.checked_duration_since(Instant::now()) {
                Some(left) => thread::park_timeout(left),
                None => return true,
            }
        }
        false
    }

    fn tick(&mut self, now: Duration) {
        self.ticks += 1;
        self.settings.poll(now);
        self.calibrator.collect(Duration::ZERO);
        let capacity = self.signals.capacity();
        self.sites.retune(now, &mut self.settings, capacity);
        if self.ticks.is_multiple_of(TICKS_PER_LOOK.into()) {
            self.look_at_host(now);
            self.sites.report_stalls(&spinpark_core::oldest_waits());
            spinpark_core::nudge_stalled_tasks(TICK);
        }
        self.publish();
        if self.ticks.is_multiple_of(TICKS_PER_EXPORT.into()) {
            self.export();
        }
    }

    fn look_at_host(&mut self, now: Duration) {
        self.signals = self.host.sample(self.pressure.wants_idle_share());
        self.pressure
            .observe(now, &self.signals, self.sites.take_saving());
        let (cpus, quota) = (self.signals.cpus.len(), self.signals.quota);
        let suspension = self.pressure.suspension();
        control::set_usable_cpus(Some(cpus));
        control::set_suspension(suspension);
        if std::mem::replace(&mut self.suspension, suspension) != suspension {
            match suspension.map(Suspension::name) {
                Some(reason) => tracing::info!(reason, cpus, quota, "spinning stops"),
                None => tracing::info!(cpus, quota, "spinning resumes"),
            }
        }
        let calm = matches!(suspension, None | Some(Suspension::OneCpu));
        self.calibrator.start_if_due(now, &self.signals.cpus, calm);
    }

    fn publish(&self) {
        let mut status = Arc::new(Status {
            started: Some(self.started),
            ticks: self.ticks,
            config: self.settings.status(),
            signals: self.signals.clone(),
            suspension: self.suspension,
            any_wasteful: self.sites.any_wasteful(),
            calibration: self.calibrator.latest.clone(),
            budget_changes: self.sites.budget_changes(),
        });
        let slot = self.shared.status.lock();
        std::mem::swap(
            &mut *slot.unwrap_or_else(PoisonError::into_inner),
            &mut status,
        );
    }

    fn export(&mut self) {
        let status = self.shared.status();
        self.facade.publish(&status, &report::sites(&status));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        control::set_suspension(None);
        control::set_usable_cpus(None);
    }
}
