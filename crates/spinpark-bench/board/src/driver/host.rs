//! Stages a [`Host`]: busy neighbours, one CPU, or a quota. Only the entrants' processes are confined.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::cgroup::Cgroup;
use crate::inputs::work;
use crate::row::Host;

const THIS_THREAD: Pid = Pid::from_raw(0);

pub(super) struct Stage {
    host: Host,
    cpus: Vec<usize>,
    /// One for each process, so that none pays for, or reacts to, what another has used.
    cgroups: HashMap<Pid, Cgroup>,
    _crowd: Option<Crowd>,
}

impl Stage {
    pub fn new(host: Host) -> anyhow::Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let cpus: Vec<usize> = (0..CpuSet::count())
            .filter(|&cpu| allowed.is_set(cpu) == Ok(true))
            .collect();
        Ok(Self {
            host,
            cgroups: HashMap::new(),
            _crowd: (host == Host::Crowded).then(|| Crowd::new(&cpus)),
            cpus,
        })
    }

    /// Confines a process that has not begun.
    pub fn admit(&mut self, process: Pid) -> anyhow::Result<()> {
        let quota = match self.host {
            Host::Quota => 0.5,
            Host::QuotaLowered => 2.0,
            Host::OneCpu => return self.pin_threads(process),
            _ => return Ok(()),
        };
        let cgroup = Cgroup::new(process, quota)
            .context("a quota needs a writable cgroup with the cpu controller")?;
        self.cgroups.insert(process, cgroup);
        Ok(())
    }

    /// Makes the change that comes while the processes are running.
    pub fn tighten(&self, mut processes: impl Iterator<Item = Pid>) -> anyhow::Result<()> {
        match self.host {
            Host::Narrowed => processes.try_for_each(|process| self.pin_threads(process)),
            Host::QuotaLowered => self.cgroups.values().try_for_each(|it| it.limit(0.5)),
            _ => Ok(()),
        }
    }

    /// For how long its quota has held `process` back.
    pub fn throttled(&self, process: Pid) -> anyhow::Result<Duration> {
        let cgroup = self.cgroups.get(&process);
        cgroup.map_or(Ok(Duration::ZERO), Cgroup::throttled)
    }

    fn pin_threads(&self, process: Pid) -> anyhow::Result<()> {
        // The last CPU usually takes the fewest interrupts.
        let cpu = *self.cpus.last().context("no CPU is allowed")?;
        for thread in std::fs::read_dir(format!("/proc/{process}/task"))? {
            match pin(
                Pid::from_raw(thread?.file_name().to_string_lossy().parse()?),
                cpu,
            ) {
                Ok(()) | Err(Errno::ESRCH) => {}
                Err(error) => return Err(error).context("cannot pin a thread"),
            }
        }
        Ok(())
    }
}

fn pin(thread: Pid, cpu: usize) -> nix::Result<()> {
    let mut only = CpuSet::new();
    only.set(cpu)?;
    sched_setaffinity(thread, &only)
}

/// A busy thread on each CPU. They are the driver's, so no entrant is charged for them.
struct Crowd {
    /// Relaxed: it publishes no other data.
    leave: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Crowd {
    fn new(cpus: &[usize]) -> Self {
        let leave = Arc::new(AtomicBool::new(false));
        let occupy = |&cpu: &usize| {
            let leave = Arc::clone(&leave);
            std::thread::spawn(move || {
                pin(THIS_THREAD, cpu).expect("the CPU is in this process's own mask");
                while !leave.load(Relaxed) {
                    work(std::hint::black_box(1), 1_000);
                }
            })
        };
        Self {
            threads: cpus.iter().map(occupy).collect(),
            leave,
        }
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.leave.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn narrowing_waits_for_its_time_and_spares_the_driver() {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_raw(cat.id().cast_signed());
        let cpus = |pid| {
            (0..CpuSet::count())
                .filter(|&cpu| sched_getaffinity(pid).unwrap().is_set(cpu).unwrap())
                .count()
        };
        let all = cpus(THIS_THREAD);

        let mut stage = Stage::new(Host::Narrowed).unwrap();
        stage.admit(pid).unwrap();
        assert_eq!(cpus(pid), all);
        stage.tighten([pid].into_iter()).unwrap();
        assert_eq!((cpus(pid), cpus(THIS_THREAD)), (1, all));
        cat.wait().unwrap();
    }
}
