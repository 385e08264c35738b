//! Runs a row: fresh processes for every entrant, which take their rounds in turn.
//!
//! All of a row's processes stay alive while one of them runs a round. That interleaves the
//! entrants finely, and gives spinpark's tuner time to act on the rounds before.

mod cgroup;
pub(crate) mod dotnet;
pub(crate) mod entrant;
mod host;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Context;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use self::host::Stage;
use self::process::Process;
use crate::field::{Entrant, Role, Setting};
use crate::inputs::draw_rare;
use crate::meter::Phases;
use crate::round::Order;
use crate::row::{Host, Metric, Primitive, Row};
use crate::run::{Entry, RowResult, Setup};
use crate::verdict::{contenders, is_in_doubt};
use crate::workloads;

/// How much machine time to spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub(crate) enum Effort {
    /// One short round, to see that everything runs
    Smoke,
    /// 2 processes of 2 rounds
    Quick,
    /// 3 processes of 3 rounds, and up to 7 more such sets while the verdict is in doubt
    Standard,
    /// As standard, with 5 processes of 5 rounds that are three times as long
    Thorough,
}

impl Effort {
    /// The most sets of processes for one row.
    fn sets(self) -> u64 {
        match self {
            Effort::Smoke | Effort::Quick => 1,
            Effort::Standard | Effort::Thorough => 8,
        }
    }
}

/// The processes and rounds of each entrant on a row.
struct Plan {
    processes: usize,
    warm_up: Option<Phases>,
    rounds: usize,
    phases: Phases,
}

impl Plan {
    fn new(row: &Row, effort: Effort) -> Self {
        let (processes, rounds, counted_us) = match effort {
            Effort::Smoke => (1, 1, 2_000),
            Effort::Quick => (2, 2, 8_000),
            Effort::Standard => (3, 3, 8_000),
            Effort::Thorough => (5, 5, 24_000),
        };
        let counted_us = counted_us * u64::from(row.stretch);
        let mut phases = Phases {
            lead_in_us: counted_us / 4,
            counted_us,
            timed_us: counted_us / 4,
        };
        if row.metric != Metric::Time {
            phases = Phases {
                counted_us: counted_us + phases.timed_us,
                timed_us: 0,
                ..phases
            };
        }
        if matches!(row.host, Host::Quota | Host::QuotaLowered) {
            // Only whole periods hold a fair share of throttling, and the first spends what was saved up.
            phases.lead_in_us = phases.lead_in_us.next_multiple_of(cgroup::PERIOD_US);
            phases.counted_us = (2 * phases.counted_us).next_multiple_of(cgroup::PERIOD_US);
        }
        if row.is_cold() {
            let brief = Phases {
                lead_in_us: 0,
                counted_us: 0,
                timed_us: 0,
            };
            return Self {
                processes: processes * rounds,
                warm_up: None,
                rounds: 1,
                phases: brief,
            };
        }
        // Crowded rows swing the most between identical rounds.
        let rounds = if row.host == Host::Crowded {
            2 * rounds - 1
        } else {
            rounds
        };
        Self {
            processes,
            warm_up: Some(Phases {
                lead_in_us: 0,
                counted_us: counted_us / 2,
                timed_us: 0,
            }),
            rounds,
            phases,
        }
    }
}

/// Roughly how long one entrant takes on a row.
pub(crate) fn duration(row: &Row, effort: Effort) -> Duration {
    let plan = Plan::new(row, effort);
    (plan.warm_up.map_or(Duration::ZERO, Phases::total) + plan.phases.total() * plan.rounds as u32)
        * plan.processes as u32
}

pub(crate) struct Driver<'a> {
    pub setup: &'a Setup,
    /// The command that starts the C# program, if it was built.
    pub dotnet: Option<dotnet::Program>,
    /// How long after its round should have ended an entrant counts as hung.
    pub patience: Duration,
    /// Set by Ctrl-C.
    pub interrupted: Arc<AtomicBool>,
}

/// One entrant's results so far, and its processes; none once it has failed.
struct Runner {
    entry: Entry,
    processes: Vec<Process>,
}

impl Runner {
    fn fail(&mut self, error: &anyhow::Error) {
        self.entry.failure = Some(format!("{error:#}"));
        self.processes.clear();
    }
}

impl Driver<'_> {
    pub fn is_interrupted(&self) -> bool {
        // Relaxed: the flag publishes no other data.
        self.interrupted.load(Relaxed)
    }

    pub fn run(&self, row: &Row, entrants: &[&Entrant]) -> RowResult {
        let mut result = RowResult {
            name: row.name.clone(),
            section: row.section.to_owned(),
            about: row.about.clone(),
            metric: row.metric,
            goals: row.goals.clone(),
            skipped: None,
            entries: Vec::new(),
        };
        let mut entrants = entrants.to_vec();
        for set in 0..self.setup.effort.sets() {
            match self.measure(row, &entrants, set) {
                Ok(entries) => entries.into_iter().for_each(|entry| result.add(entry)),
                Err(error) => {
                    result.skipped = (set == 0).then(|| format!("{error:#}"));
                    break;
                }
            }
            if !is_in_doubt(&result) {
                break;
            }
            let names = contenders(&result);
            entrants.retain(|entrant| names.contains(&entrant.name.as_str()));
        }
        result
    }

    /// Runs one set of processes. Fails only if the machine cannot stage the row; an entrant's failure
    /// is in its entry.
    fn measure(&self, row: &Row, entrants: &[&Entrant], set: u64) -> anyhow::Result<Vec<Entry>> {
        let plan = Plan::new(row, self.setup.effort);
        let tree = (row.load.primitive == Primitive::Fs)
            .then(|| workloads::fs::plant(row.load.shape))
            .transpose()
            .context("cannot make the file tree")?;
        let files = tree.as_ref().map(|tree| tree.path());
        // Before the runners, so that it is dropped after their processes have ended.
        let mut stage = Stage::new(row.host)?;
        let mut runners: Vec<Runner> = entrants
            .iter()
            .map(|entrant| self.start(row, entrant, &plan, &mut stage))
            .collect::<anyhow::Result<_>>()?;
        // The row's name is in the seed, so that a filter does not change its inputs.
        let mut rng = Rng::with_seed(
            row.name
                .bytes()
                .fold(set << 32 | u64::from(self.setup.seed), |seed, byte| {
                    seed.wrapping_mul(31).wrapping_add(byte.into())
                }),
        );

        if let Some(phases) = plan.warm_up {
            for process in 0..plan.processes {
                self.take_turns(
                    &mut runners,
                    process,
                    &self.order(row, phases, files, &mut rng),
                    &stage,
                )?;
            }
            runners
                .iter_mut()
                .flat_map(|runner| &mut runner.entry.processes)
                .for_each(Vec::clear);
        }
        stage.tighten(
            runners
                .iter()
                .flat_map(|runner| &runner.processes)
                .map(Process::id),
        )?;
        let mut turns: Vec<&mut Runner> = runners.iter_mut().collect();
        for _ in 0..plan.rounds {
            for process in 0..plan.processes {
                let order = self.order(row, plan.phases, files, &mut rng);
                // Nobody always runs in the wake of the same rival.
                rng.fork().shuffle(&mut turns);
                self.take_turns(
                    turns.iter_mut().map(|runner| &mut **runner),
                    process,
                    &order,
                    &stage,
                )?;
            }
        }
        Ok(runners.into_iter().map(|runner| runner.entry).collect())
    }

    fn start(
        &self,
        row: &Row,
        entrant: &Entrant,
        plan: &Plan,
        stage: &mut Stage,
    ) -> anyhow::Result<Runner> {
        let entry = Entry {
            name: entrant.name.clone(),
            role: entrant.role,
            failure: None,
            processes: vec![Vec::new(); plan.processes],
        };
        let mut runner = Runner {
            entry,
            processes: Vec::new(),
        };
        for _ in 0..plan.processes {
            let mut process = Process::spawn(self.command(row, entrant)?)?;
            stage.admit(process.id())?;
            if let Err(error) = process.begin(self.patience) {
                runner.fail(&error);
                break;
            }
            runner.processes.push(process);
        }
        Ok(runner)
    }

    fn command(&self, row: &Row, entrant: &Entrant) -> anyhow::Result<Command> {
        if entrant.workload.is_none() {
            return Ok(self
                .dotnet
                .as_ref()
                .context("dotnet is not installed")?
                .command());
        }
        // Unlike the executable's path, this still names the same build after a rebuild.
        let mut command = Command::new("/proc/self/exe");
        command.args(["entrant", &row.name, &entrant.name]);
        if entrant.role == Role::Spinpark(Setting::Off) {
            command.env("SPINPARK_MODE", "off");
        }
        Ok(command)
    }

    fn order(&self, row: &Row, phases: Phases, files: Option<&Path>, rng: &mut Rng) -> Order {
        let steps_per_ns = self.setup.work.steps_per_ns;
        Order {
            load: row.load.clone(),
            phases,
            hold: row.hold.draw(rng, steps_per_ns),
            gap: row.gap.draw(rng, steps_per_ns),
            rare: draw_rare(rng, row.rare_one_in),
            steps_per_ns,
            seed: rng.u64(..),
            files: files.map(PathBuf::from),
        }
    }

    /// Has the same process of each runner run the same round.
    fn take_turns<'r>(
        &self,
        runners: impl IntoIterator<Item = &'r mut Runner>,
        process: usize,
        order: &Order,
        stage: &Stage,
    ) -> anyhow::Result<()> {
        let line = serde_json::to_string(order)?;
        for runner in runners {
            anyhow::ensure!(!self.is_interrupted(), "interrupted");
            let Some(child) = runner.processes.get_mut(process) else {
                continue;
            };
            let (start, throttled) = (Instant::now(), stage.throttled(child.id())?);
            match child.run_round(&line, order.phases.total() + self.patience) {
                Ok(mut sample) => {
                    sample.throttled = (stage.throttled(child.id())? - throttled)
                        .div_duration_f64(start.elapsed());
                    runner.entry.processes[process].push(sample);
                }
                Err(error) => runner.fail(&error),
            }
        }
        Ok(())
    }
}
