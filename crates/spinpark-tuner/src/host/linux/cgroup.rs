//! The CPU quota and throttling of the process's cgroup and those above it, in cgroup v1 or v2.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::{malformed, read};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Limit {
    /// The tightest quota, in cores.
    pub quota: Option<f64>,
    /// Throttled time since the last sample.
    pub newly_throttled: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    V1,
    V2,
}

/// The folders of the process's group and its visible ancestors, innermost first.
struct Groups {
    version: Version,
    folders: Vec<PathBuf>,
}

pub(super) struct Cgroup {
    proc_self: PathBuf,
    /// The text of /proc/self/cgroup and where it led. A process can be moved while it runs.
    located: Option<(String, Result<Groups, String>)>,
    /// Each statistics file's throttled time at the last sample.
    throttled: HashMap<PathBuf, Duration>,
}

impl Cgroup {
    pub fn new(proc_self: PathBuf) -> Self {
        Self {
            proc_self,
            located: None,
            throttled: HashMap::new(),
        }
    }

    pub fn sample(&mut self) -> io::Result<Limit> {
        let membership = read(&self.proc_self.join("cgroup"))?;
        let (_, groups) = match &mut self.located {
            Some(located) if located.0 == membership => located,
            stale => {
                let groups = locate(&membership, &read(&self.proc_self.join("mountinfo"))?);
                stale.insert((membership, groups))
            }
        };
        let Groups { version, folders } = groups
            .as_ref()
            .map_err(|cause| io::Error::other(cause.clone()))?;

        let mut limit = Limit::default();
        let mut totals = Vec::from_iter(throttled_locally(folders)?);
        for folder in folders {
            if let Some(cores) = quota(*version, folder)? {
                limit.quota = Some(limit.quota.map_or(cores, |inner| inner.min(cores)));
                totals.extend(throttled_in(folder.join("cpu.stat"))?);
            }
        }
        let before = std::mem::take(&mut self.throttled);
        for (file, total) in totals {
            // The levels' throttled times overlap, so take the largest and not the sum.
            let new = total.saturating_sub(before.get(&file).copied().unwrap_or(total));
            limit.newly_throttled = limit.newly_throttled.max(new);
            self.throttled.insert(file, total);
        }
        Ok(limit)
    }
}

/// Finds the CPU controller's folders. On a host with both versions, it is in v1 if listed there.
fn locate(membership: &str, mountinfo: &str) -> Result<Groups, String> {
    let has_cpu = |list: &str| list.split(',').any(|name| name == "cpu");
    let group_where = |controllers_fit: fn(&str) -> bool| {
        membership.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            controllers_fit(controllers).then_some(group)
        })
    };
    let (version, group) = match (group_where(has_cpu), group_where(str::is_empty)) {
        (Some(group), _) => (Version::V1, group),
        (None, Some(group)) => (Version::V2, group),
        (None, None) => return Err("the process is in no cgroup with a CPU controller".into()),
    };

    let folders_under = |mount: &str| {
        let (place, source) = mount.split_once(" - ")?;
        match (version, &source.split(' ').collect::<Vec<_>>()[..]) {
            (Version::V1, ["cgroup", _, options]) if has_cpu(options) => {}
            (Version::V2, ["cgroup2", ..]) => {}
            _ => return None,
        }
        let mut paths = place.split(' ').skip(3).map(unescape);
        let (root, mount_point) = (paths.next()?, paths.next()?);
        let inside = Path::new(group).strip_prefix(root).ok()?;
        let outside = inside.components().any(|part| part == Component::ParentDir);
        let folders = inside.ancestors().map(|level| mount_point.join(level));
        (!outside).then(|| folders.collect::<Vec<PathBuf>>())
    };
    let mounts = mountinfo.lines().filter_map(folders_under);
    match mounts.max_by_key(Vec::len) {
        Some(folders) => Ok(Groups { version, folders }),
        None => Err(format!("the cgroup {group:?} is not mounted")),
    }
}

/// Undoes the four escapes that the kernel puts in a mount's paths.
fn unescape(field: &str) -> PathBuf {
    let spaced = field.replace("\\040", " ").replace("\\011", "\t");
    spaced.replace("\\012", "\n").replace("\\134", "\\").into()
}

fn quota(version: Version, folder: &Path) -> io::Result<Option<f64>> {
    let file = folder.join(match version {
        Version::V1 => "cpu.cfs_quota_us",
        Version::V2 => "cpu.max",
    });
    // A level at which the controller is not enabled has no such file.
    let Some(mut text) = read_if_present(&file)? else {
        return Ok(None);
    };
    if text.starts_with("max") || text.starts_with('-') {
        return Ok(None);
    }
    if version == Version::V1 {
        text += &read(&folder.join("cpu.cfs_period_us"))?;
    }
    let mut numbers = text.split_whitespace().map(str::parse::<u64>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(quota @ 1..)), Some(Ok(period @ 1..))) => Ok(Some(quota as f64 / period as f64)),
        _ => Err(malformed(&file)),
    }
}

/// Since Linux 6.6, `cpu.stat.local` shows throttling by any ancestor, even one hidden from us. It is
/// empty at a level where the controller is not enabled, whose threads count in the level above.
fn throttled_locally(folders: &[PathBuf]) -> io::Result<Option<(PathBuf, Duration)>> {
    let read = |folder: &PathBuf| throttled_in(folder.join("cpu.stat.local")).transpose();
    folders.iter().find_map(read).transpose()
}

/// A statistics file and its throttled time, if it has one.
fn throttled_in(file: PathBuf) -> io::Result<Option<(PathBuf, Duration)>> {
    let total = read_if_present(&file)?.as_deref().and_then(throttled);
    Ok(total.map(|total| (file, total)))
}

fn throttled(stat: &str) -> Option<Duration> {
    stat.lines().find_map(|line| match line.split_once(' ')? {
        ("throttled_time", nanos) => nanos.parse().ok().map(Duration::from_nanos),
        ("throttled_usec", micros) => micros.parse().ok().map(Duration::from_micros),
        _ => None,
    })
}

fn read_if_present(path: &Path) -> io::Result<Option<String>> {
    match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A folder that stands for both /proc/self and the mount points.
    struct Tree(tempfile::TempDir, Cgroup);

    impl Tree {
        fn new(membership: &str, mountinfo: &str) -> Self {
            let root = tempfile::tempdir().unwrap();
            let mountinfo = mountinfo.replace('@', root.path().to_str().unwrap());
            let cgroup = Cgroup::new(root.path().into());
            let tree = Self(root, cgroup);
            tree.write("cgroup", membership);
            tree.write("mountinfo", &mountinfo);
            tree
        }

        fn write(&self, path: &str, text: &str) {
            let path = self.0.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }

        fn sample(&mut self) -> (Option<f64>, u128) {
            let limit = self.1.sample().unwrap();
            (limit.quota, limit.newly_throttled.as_millis())
        }
    }

    const V2: &str = "30 25 0:26 / @/my\\040fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";

    #[test]
    fn v2_takes_the_tightest_of_nested_quotas_and_follows_changes() {
        let mut tree = Tree::new("0::/pods/pod:1/app", V2);
        tree.write("my fs/pods/cpu.max", "max 100000");
        tree.write("my fs/pods/pod:1/cpu.max", "50000 100000");
        tree.write(
            "my fs/pods/pod:1/cpu.stat",
            "nr_throttled 3\nthrottled_usec 9000",
        );
        tree.write("my fs/pods/pod:1/app/cpu.max", "100000 50000");
        tree.write("my fs/pods/pod:1/app/cpu.stat", "throttled_usec 0");
        assert_eq!(tree.sample(), (Some(0.5), 0));

        tree.write("my fs/pods/pod:1/cpu.stat", "throttled_usec 16000");
        tree.write("my fs/pods/pod:1/app/cpu.stat", "throttled_usec 2000");
        assert_eq!(tree.sample(), (Some(0.5), 7));

        tree.write("my fs/pods/pod:1/cpu.max", "max 100000");
        assert_eq!(tree.sample(), (Some(2.0), 0));

        tree.write("cgroup", "0::/pods");
        assert_eq!(tree.sample(), (None, 0));
    }

    #[test]
    fn throttling_by_a_hidden_ancestor_is_seen() {
        let mut tree = Tree::new("0::/", V2);
        tree.write("my fs/cpu.stat.local", "throttled_usec 1000");
        tree.sample();
        tree.write("my fs/cpu.stat.local", "throttled_usec 4000");
        assert_eq!(tree.sample(), (None, 3));
    }

    #[test]
    fn local_throttling_is_read_at_the_innermost_level_that_has_the_controller() {
        let mut tree = Tree::new("0::/slice/app", V2);
        tree.write("my fs/slice/app/cpu.stat.local", "");
        tree.write("my fs/slice/cpu.stat.local", "throttled_usec 1000");
        tree.write("my fs/cpu.stat.local", "throttled_usec 1000");
        tree.sample();
        tree.write("my fs/slice/cpu.stat.local", "throttled_usec 4000");
        tree.write("my fs/cpu.stat.local", "throttled_usec 9000");
        assert_eq!(tree.sample(), (None, 3));
    }

    #[test]
    fn v1_in_a_container_whose_mount_starts_at_its_own_group() {
        let mut tree = Tree::new(
            "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/other",
            "1 0 0:1 / @/unified rw - cgroup2 cgroup2 rw\n\
             2 0 0:2 / @/cpuset rw - cgroup cgroup rw,cpuset\n\
             3 0 0:3 /docker/abc @/cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct",
        );
        tree.write("cpu/cpu.cfs_quota_us", "-1");
        tree.write("cpu/cpu.cfs_period_us", "100000");
        tree.write("cpu/cpu.stat", "nr_periods 1\nthrottled_time 0");
        assert_eq!(tree.sample(), (None, 0));

        tree.write("cpu/cpu.cfs_quota_us", "150000");
        assert_eq!(tree.sample(), (Some(1.5), 0));
        tree.write("cpu/cpu.stat", "nr_periods 9\nthrottled_time 5000000");
        assert_eq!(tree.sample(), (Some(1.5), 5));
    }

    #[test]
    fn what_cannot_be_read_is_an_error_that_says_why() {
        let cause = |mut tree: Tree| tree.1.sample().unwrap_err().to_string();
        assert!(cause(Tree::new("0::/app", "")).contains("not mounted"));
        assert!(cause(Tree::new("0::/../app", V2)).contains("not mounted"));
        assert!(cause(Tree::new("3:memory:/", V2)).contains("no cgroup"));
        let tree = Tree::new("0::/", V2);
        tree.write("my fs/cpu.max", "5000 0");
        assert!(cause(tree).contains("cpu.max: not in the expected format"));
    }
}
