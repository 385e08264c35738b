//! A CPU quota, as a child of the driver's own control group.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use nix::unistd::Pid;

/// Shorter than the usual 100 ms, so that a round holds whole ones. The kernel deals a quota out to
/// CPUs in slices of 5 ms, and with fewer than a few of those one CPU would get them all.
pub(super) const PERIOD_US: u64 = 40_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    V1,
    V2,
}

/// Dropping it removes the group, which must be empty by then.
pub(super) struct Cgroup {
    folder: PathBuf,
    version: Version,
}

impl Cgroup {
    /// Moves `process` to a group of its own.
    pub fn new(process: Pid, cpus: f64) -> anyhow::Result<Self> {
        let (own, version) = own_group(&std::fs::read_to_string("/proc/self/cgroup")?)
            .context("this process is in no cgroup")?;
        let folder = own.join(format!("spinpark-bench-{process}"));
        std::fs::create_dir(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let cgroup = Self { folder, version };
        cgroup.limit(cpus)?;
        cgroup.write("cgroup.procs", process)?;
        Ok(cgroup)
    }

    pub fn limit(&self, cpus: f64) -> anyhow::Result<()> {
        let quota = (cpus * PERIOD_US as f64) as u64;
        match self.version {
            Version::V1 => self
                .write("cpu.cfs_period_us", PERIOD_US)
                .and_then(|()| self.write("cpu.cfs_quota_us", quota)),
            Version::V2 => self.write("cpu.max", format!("{quota} {PERIOD_US}")),
        }
    }

    pub fn throttled(&self) -> anyhow::Result<Duration> {
        throttled(&std::fs::read_to_string(self.folder.join("cpu.stat"))?)
            .context("cpu.stat has no throttled time")
    }

    fn write(&self, file: &str, value: impl ToString) -> anyhow::Result<()> {
        let path = self.folder.join(file);
        std::fs::write(&path, value.to_string())
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.folder);
    }
}

/// The folder of the group that limits this process's CPU, from `/proc/self/cgroup`.
fn own_group(memberships: &str) -> Option<(PathBuf, Version)> {
    let path_for = |controller: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers
                .split(',')
                .any(|name| name == controller)
                .then_some(path)
        })
    };
    match path_for("cpu") {
        Some(path) => Some((Path::new("/sys/fs/cgroup/cpu").join(path), Version::V1)),
        None => Some((Path::new("/sys/fs/cgroup").join(path_for("")?), Version::V2)),
    }
}

fn throttled(stat: &str) -> Option<Duration> {
    stat.lines().find_map(|line| match line.split_once(' ')? {
        ("throttled_time", ns) => ns.parse().ok().map(Duration::from_nanos),
        ("throttled_usec", micros) => micros.parse().ok().map(Duration::from_micros),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_versions() {
        assert_eq!(
            own_group("3:cpuset:/a\n2:cpu,cpuacct:/b/c\n0::/d\n"),
            Some(("/sys/fs/cgroup/cpu/b/c".into(), Version::V1))
        );
        assert_eq!(
            own_group("0::/user.slice\n"),
            Some(("/sys/fs/cgroup/user.slice".into(), Version::V2))
        );
        assert_eq!(own_group("3:cpuset:/a\n"), None);
        assert_eq!(
            throttled("nr_throttled 2\nthrottled_time 5000\n"),
            Some(Duration::from_micros(5))
        );
        assert_eq!(
            throttled("nr_throttled 2\nthrottled_usec 5\n"),
            Some(Duration::from_micros(5))
        );
    }
}
