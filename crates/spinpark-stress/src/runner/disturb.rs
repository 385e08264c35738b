//! What happens to the process while its actors play. None of it may change a result.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use spinpark::Tuner;
use spinpark_core::{Mode, Rule, Suspension, control};
use tempfile::TempDir;

use super::{os, watchdog};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Disturbance {
    /// Budgets change in mid-wait, from zero to the highest
    Budgets,
    /// The mode changes, and spinning is suspended and allowed
    Modes,
    /// Threads are pinned and set free
    Affinity,
    /// The tuner starts and stops, is scraped, and has its config edited
    Tuner,
    /// Signals interrupt sleeps
    Signals,
    /// The process stops itself for some milliseconds. The SIGCONT that ends this also ends a stop
    /// that came from outside at that moment
    Stops,
}

pub struct Disturber {
    allowed: Vec<Disturbance>,
    counts: BTreeMap<Disturbance, u64>,
    cpus: Vec<usize>,
    /// It outlives phases, since it takes several of them to learn anything.
    tuner: Option<Tuner>,
    folder: TempDir,
}

impl Disturber {
    pub fn new(allowed: Vec<Disturbance>) -> Disturber {
        os::allow_interrupts();
        Disturber {
            counts: BTreeMap::new(),
            allowed,
            cpus: os::cpus(),
            tuner: None,
            folder: TempDir::new().expect("creating a folder for the config"),
        }
    }

    /// How often each disturbance has happened.
    pub fn counts(&self) -> &BTreeMap<Disturbance, u64> {
        &self.counts
    }

    /// Applies some kinds of disturbance until the clock reads `end`, and then leaves the process
    /// in peace, so that nothing wakes a waiter that was forgotten.
    pub fn disturb_until(&mut self, end: Duration, rng: &mut Rng) {
        if self.allowed.contains(&Disturbance::Budgets) && rng.bool() {
            insist_on_spinning(rng);
        }
        let mut kinds = self.allowed.clone();
        kinds.retain(|_| rng.u8(..3) == 0);
        let longest_gap = rng.choice([500, 5_000, 50_000]).unwrap();
        while watchdog::clock() < end {
            thread::sleep(Duration::from_micros(rng.u64(..longest_gap)));
            let Some(&kind) = rng.choice(&kinds) else {
                continue;
            };
            self.apply(kind, rng);
            *self.counts.entry(kind).or_default() += 1;
            if matches!(kind, Disturbance::Tuner | Disturbance::Stops) {
                kinds.retain(|&other| other != kind);
            }
        }
        self.settle();
    }

    fn apply(&mut self, kind: Disturbance, rng: &mut Rng) {
        match kind {
            Disturbance::Budgets => change_budgets(rng),
            Disturbance::Modes => {
                control::set_mode(mode(rng));
                let suspended = rng.u8(..4) == 0;
                control::set_suspension(rng.choice(Suspension::ALL).filter(|_| suspended));
            }
            Disturbance::Affinity => self.move_threads(rng),
            Disturbance::Tuner => self.work_tuner(rng),
            Disturbance::Signals => os::threads().into_iter().for_each(os::interrupt),
            Disturbance::Stops => os::stop_for(Duration::from_micros(rng.u64(500..10_000))),
        }
    }

    fn move_threads(&self, rng: &mut Rng) {
        let shared = rng.usize(..self.cpus.len());
        let layout = rng.u8(..3);
        for thread in os::threads() {
            let own = rng.usize(..self.cpus.len());
            let cpus = match layout {
                0 => &self.cpus[shared..=shared],
                1 => &self.cpus[own..=own],
                _ => &self.cpus,
            };
            os::pin(thread, cpus);
        }
    }

    fn work_tuner(&mut self, rng: &mut Rng) {
        let config = format!(
            "mode = '{}'\n[limits]\nmax_spin = '{}us'\n[[site]]\nmatch = '*{}.rs:*'\nspin = '{}us'",
            mode(rng),
            rng.u32(1..200),
            rng.choice(["locks", "channel", "handoff", "tasks"])
                .unwrap(),
            rng.u32(..100),
        );
        let path = self.folder.path().join("spinpark.toml");
        fs::write(&path, config).expect("writing the config");
        self.tuner = match self.tuner.take() {
            None => Some(Tuner::builder().config_file(path).start().unwrap()),
            Some(tuner) => {
                assert!(tuner.render().contains("spinpark_park_cost_seconds"));
                rng.bool().then_some(tuner)
            }
        };
    }

    fn settle(&self) {
        for thread in os::threads() {
            os::pin(thread, &self.cpus);
        }
        control::set_max_spin(control::DEFAULT_MAX_SPIN);
        if self.tuner.is_none() {
            control::set_mode(Mode::default());
            control::set_suspension(None);
            control::set_usable_cpus(None);
            for site in spinpark_core::sites() {
                site.set_rule(Rule::default());
                site.set_tuned(None);
            }
        }
    }
}

fn mode(rng: &mut Rng) -> Mode {
    rng.choice(Mode::ALL).unwrap()
}

/// Zero, the highest, or something between on a logarithmic scale.
fn budget(rng: &mut Rng) -> Duration {
    match rng.u8(..16) {
        0..3 => Duration::ZERO,
        3 => control::LONGEST_SPIN,
        _ => Duration::from_nanos(50 << rng.u32(..13)),
    }
}

/// Left to themselves, the sites of so crowded a process soon back off, and hardly a wait spins.
fn insist_on_spinning(rng: &mut Rng) {
    let spin = Some(Duration::from_micros(rng.u64(2..50)));
    control::set_suspension(None);
    spinpark_core::sites().for_each(|site| site.set_rule(Rule { spin, mode: None }));
}

fn change_budgets(rng: &mut Rng) {
    control::set_max_spin(budget(rng));
    for site in spinpark_core::sites() {
        site.set_tuned(rng.bool().then(|| budget(rng)));
        site.set_rule(Rule {
            spin: rng.bool().then(|| budget(rng)),
            mode: (rng.u8(..4) == 0).then(|| mode(rng)),
        });
    }
}
