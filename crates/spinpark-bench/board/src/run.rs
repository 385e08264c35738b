//! A run of the scoreboard, as it is saved: every sample, and where and how it was taken.

use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::driver::Effort;
use crate::field::{Role, Setting};
use crate::inputs::WorkSpeed;
use crate::meter::Sample;
use crate::row::{Goal, Metric};
use crate::stats::{Estimate, median};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub setup: Setup,
    pub rows: Vec<RowResult>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub cpu: String,
    pub cpus: usize,
    pub kernel: String,
    /// The checkout's commit when the run began.
    pub commit: String,
    pub optimised: bool,
    /// `SPINPARK_MODE`, if it was set.
    pub mode: Option<String>,
    pub effort: Effort,
    pub stretch: u32,
    pub seed: u32,
    pub work: WorkSpeed,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RowResult {
    pub name: String,
    pub section: String,
    pub about: String,
    pub metric: Metric,
    pub goals: Vec<Goal>,
    /// Why this machine could not run the row.
    pub skipped: Option<String>,
    pub entries: Vec<Entry>,
}

/// One entrant's results on one row.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub role: Role,
    /// How it hung, panicked or died. A failed entrant has no figures.
    pub failure: Option<String>,
    /// The samples of each process.
    pub processes: Vec<Vec<Sample>>,
}

impl Run {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_json::from_slice(&text)
            .with_context(|| format!("{} is not a saved run", path.display()))
    }

    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        std::fs::write(path, serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Setup {
    pub fn here(cpus: usize, effort: Effort, stretch: u32, seed: u32) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let cpuinfo = read("/proc/cpuinfo");
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let git = std::process::Command::new("git")
            .args([
                "-C",
                env!("CARGO_MANIFEST_DIR"),
                "describe",
                "--always",
                "--dirty",
            ])
            .output();
        let commit = git
            .ok()
            .filter(|git| git.status.success())
            .map(|git| String::from_utf8_lossy(&git.stdout).trim().to_owned());
        Self {
            cpu: model
                .map_or(std::env::consts::ARCH, |(_, name)| name.trim())
                .to_owned(),
            cpus,
            kernel: read("/proc/sys/kernel/osrelease").trim().to_owned(),
            commit: commit.unwrap_or_else(|| "unknown".to_owned()),
            optimised: !cfg!(debug_assertions),
            mode: std::env::var("SPINPARK_MODE").ok(),
            effort,
            stretch,
            seed,
            work: WorkSpeed::measure(),
        }
    }
}

impl RowResult {
    /// Adds an entrant's results, after any that it has already.
    pub fn add(&mut self, more: Entry) {
        match self.entries.iter_mut().find(|it| it.name == more.name) {
            Some(entry) => {
                entry.processes.extend(more.processes);
                entry.failure = entry.failure.take().or(more.failure);
            }
            None => self.entries.push(more),
        }
    }

    pub fn spinpark(&self) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.role == Role::Spinpark(Setting::Tuned))
    }

    pub fn best_peer(&self) -> Option<(&Entry, Estimate)> {
        self.best(|entry| entry.role == Role::Peer)
    }

    /// The best of the entrants that finished and are `eligible`.
    pub fn best(&self, eligible: impl Fn(&Entry) -> bool) -> Option<(&Entry, Estimate)> {
        let finished = self
            .entries
            .iter()
            .filter(|entry| eligible(entry))
            .filter_map(|entry| Some((entry, entry.estimate(self.metric)?)));
        finished.min_by(|(_, a), (_, b)| a.value.total_cmp(&b.value))
    }

    /// How many times better `entry` is than the best peer.
    pub fn ratio(&self, entry: &Entry) -> Option<Estimate> {
        entry.advantage_over(self.best_peer()?.0, self.metric)
    }
}

impl Entry {
    pub fn estimate(&self, metric: Metric) -> Option<Estimate> {
        if self.failure.is_some() {
            return None;
        }
        let figures = |samples: &Vec<Sample>| {
            samples
                .iter()
                .map(|sample| figure(sample, metric))
                .collect()
        };
        Estimate::of(&self.processes.iter().map(figures).collect::<Vec<_>>())
    }

    /// How many times better this entrant is than `rival`: the median of their ratio in each round.
    ///
    /// The two run a round on the same inputs, moments apart. So this cancels the drift of the
    /// machine, such as a hypervisor moving its CPUs closer together, which can halve a hand-off.
    pub fn advantage_over(&self, rival: &Self, metric: Metric) -> Option<Estimate> {
        if self.failure.is_some() || rival.failure.is_some() {
            return None;
        }
        let ratio = |(ours, theirs)| figure(theirs, metric) / figure(ours, metric);
        let processes = self.processes.iter().zip(&rival.processes);
        let ratios = processes.map(|(ours, theirs)| ours.iter().zip(theirs).map(ratio).collect());
        Estimate::of(&ratios.collect::<Vec<_>>())
    }

    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.processes.iter().flatten()
    }

    /// The median over the rounds of any figure.
    pub fn typical(&self, figure: impl Fn(&Sample) -> f64) -> f64 {
        median(self.samples().map(figure).collect()).unwrap_or(0.0)
    }
}

/// A sample's value in nanoseconds, floored so that two of them always have a ratio.
pub(crate) fn figure(sample: &Sample, metric: Metric) -> f64 {
    let ops = sample.ops.max(1) as f64;
    let ns = match metric {
        Metric::Time => sample.wall_ns as f64 / ops,
        Metric::Cpu => sample.cpu_ns as f64 / ops,
        Metric::P50 => sample.p50_ns as f64,
        Metric::P99 => sample.p99_ns as f64,
        Metric::Longest => sample.longest_ns as f64,
        Metric::Throttled => sample.throttled * sample.wall_ns as f64 / ops,
    };
    ns.max(1e-4)
}

#[cfg(test)]
pub(crate) mod fixtures {
    use super::*;

    /// An entry whose three processes took `ns` per operation, give or take `noise` of it.
    pub fn entry(name: &str, role: Role, ns: f64, noise: f64) -> Entry {
        let sample = |ns: f64| Sample {
            ops: 1000,
            wall_ns: (ns * 1000.0) as u64,
            slowest_share: 1.0,
            ..Sample::default()
        };
        let processes = [1.0 - noise, 1.0, 1.0 + noise]
            .map(|scale| vec![sample(ns * scale); 3])
            .to_vec();
        Entry {
            name: name.to_owned(),
            role,
            failure: None,
            processes,
        }
    }

    pub fn spinpark(ns: f64, noise: f64) -> Entry {
        entry("spinpark", Role::Spinpark(Setting::Tuned), ns, noise)
    }

    pub fn row(name: &str, goal: Goal, entries: Vec<Entry>) -> RowResult {
        RowResult {
            name: name.to_owned(),
            section: "Locks".to_owned(),
            about: name.to_owned(),
            metric: Metric::Time,
            goals: vec![goal],
            skipped: None,
            entries,
        }
    }

    pub fn run(cpu: &str, rows: Vec<RowResult>) -> Run {
        let work = WorkSpeed {
            steps_per_ns: 1.0,
            doubling: 2.0,
        };
        let setup = Setup {
            cpu: cpu.to_owned(),
            cpus: 2,
            kernel: "6".to_owned(),
            commit: "abc".to_owned(),
            optimised: true,
            mode: None,
            effort: Effort::Standard,
            stretch: 1,
            seed: 1,
            work,
        };
        Run { setup, rows }
    }
}
