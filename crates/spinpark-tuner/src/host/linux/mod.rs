//! The host, as Linux shows it in /proc and the cgroup file system.

mod cgroup;
mod idle;
mod threads;

use std::io::{self, Read};
use std::path::Path;

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;

use super::Signals;
pub(crate) use threads::OwnThread;

/// Takes looks at the host, and keeps what it needs between them.
pub(crate) struct Host {
    cgroup: cgroup::Cgroup,
    threads: threads::Threads,
    idle: idle::Idle,
    missing: Missing,
    signals: Signals,
}

impl Host {
    pub fn new() -> Self {
        Self {
            cgroup: cgroup::Cgroup::new("/proc/self".into()),
            threads: threads::Threads::default(),
            idle: idle::Idle::default(),
            missing: Missing::default(),
            signals: Signals::default(),
        }
    }

    /// Takes a look. The idle share is dear on a large machine, so it is read only on request.
    pub fn sample(&mut self, with_idle_share: bool) -> Signals {
        let (signals, missing) = (&mut self.signals, &mut self.missing);

        missing.or_log("the list of threads", self.threads.refresh());
        match missing.or_log("CPU affinity", self.threads.cpus()) {
            Some(cpus) => signals.cpus = cpus,
            None if signals.cpus.is_empty() => signals.cpus = super::assumed_cpus(),
            None => {}
        }
        let delay = missing.or_log("run-queue delay", self.threads.new_delay());
        signals.run_queue += delay.unwrap_or_default();

        let limit = missing.or_log("the cgroup's CPU quota", self.cgroup.sample());
        signals.quota = limit.and_then(|limit| limit.quota);
        signals.throttled += limit.unwrap_or_default().newly_throttled;

        signals.idle_share = if with_idle_share {
            let stat = missing.or_log("idle time", read(Path::new("/proc/stat")));
            stat.and_then(|stat| self.idle.share(&stat, &signals.cpus))
        } else {
            self.idle = idle::Idle::default();
            None
        };
        if let Some(usage) = super::usage() {
            signals.cpu_time = usage.cpu_time;
        }
        signals.clone()
    }
}

/// The sources that have been logged as missing.
#[derive(Default)]
struct Missing(Vec<&'static str>);

impl Missing {
    fn or_log<T>(&mut self, source: &'static str, result: io::Result<T>) -> Option<T> {
        if let Err(error) = &result
            && !self.0.contains(&source)
        {
            self.0.push(source);
            tracing::warn!(%error, "cannot read {source}; tuning goes on without it");
        }
        result.ok()
    }
}

/// Confines the calling thread, which must be the tuner's own, to one CPU.
pub(crate) fn pin_this_thread(cpu: usize) -> io::Result<()> {
    let mut only = CpuSet::new();
    only.set(cpu)?;
    Ok(sched_setaffinity(Pid::from_raw(0), &only)?)
}

/// Reads one of the kernel's files. An error names the path.
fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(1024);
    // Through `take`, the file is not asked for its size, which these files do not know.
    std::fs::File::open(path)
        .and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes))
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn malformed(path: &Path) -> io::Error {
    let cause = format!("{}: not in the expected format", path.display());
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_cgroup_is_noted_once_and_the_rest_is_still_read() {
        let mut host = Host::new();
        host.cgroup = cgroup::Cgroup::new("/no/such/proc".into());
        host.sample(false);
        let signals = host.sample(false);
        let noted = host.missing.0.iter().filter(|name| name.contains("cgroup"));
        assert_eq!(noted.count(), 1);
        assert_eq!(signals.quota, None);
        assert!(!signals.cpus.is_empty());
    }
}
