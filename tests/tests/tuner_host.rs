//! The tuner on a real host whose limits change while it runs.

#![cfg(target_os = "linux")]

mod tuner_support;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, mem, process, thread};

use spinpark::Tuner;
use tuner_support::{await_ticks, await_value, turn, value, wait_here};

fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set; the size is the set's own; each index is within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        let cpus = 0..libc::CPU_SETSIZE as usize;
        cpus.filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

/// Confines a thread; 0 is the caller. One that has just exited is no matter.
fn confine(thread: i32, cpus: &[usize]) {
    // SAFETY: as in `allowed_cpus`, from which the indices come.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        libc::sched_setaffinity(thread, size_of_val(&set), &set);
    }
}

/// Confines every thread but the tuner's own, as a service that knows only its own threads would.
fn confine_service(cpus: &[usize]) {
    for task in fs::read_dir("/proc/self/task").unwrap().flatten() {
        let name = fs::read_to_string(task.path().join("comm"));
        if name.is_ok_and(|name| !name.starts_with("spinpark-")) {
            confine(task.file_name().to_str().unwrap().parse().unwrap(), cpus);
        }
    }
}

/// Threads that burn CPU until this is dropped.
struct Burn(Arc<AtomicBool>, Vec<thread::JoinHandle<()>>);

impl Burn {
    fn start(threads: usize) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let burn = |stop: Arc<AtomicBool>| thread::spawn(move || while !stop.load(Relaxed) {});
        let threads = (0..threads).map(|_| burn(stop.clone())).collect();
        Self(stop, threads)
    }
}

impl Drop for Burn {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        self.1.drain(..).for_each(|thread| thread.join().unwrap());
    }
}

#[test]
fn usable_cpus_are_the_union_of_the_threads_masks() {
    let _turn = turn();
    let cpus = allowed_cpus();
    let tuner = Tuner::builder().start().unwrap();
    assert_eq!(allowed_cpus(), cpus, "calibration moved the caller");
    let site = wait_here();

    confine_service(&cpus[..1]);
    await_value(&tuner, "spinpark_site_reason", &[&site, "one_cpu"], 1.0);
    if cpus.len() > 1 {
        confine(0, &cpus[1..2]);
        await_value(&tuner, "spinpark_usable_cpus", &[], 2.0);
        await_value(&tuner, "spinpark_suspended", &["one_cpu"], 0.0);
    }
    confine_service(&cpus);
}

#[test]
#[ignore = "needs two CPUs that are otherwise idle"]
fn a_crowd_stops_spinning_until_it_goes() {
    let _turn = turn();
    let cpus = allowed_cpus();
    confine_service(&cpus[..2]);
    let tuner = Tuner::builder().start().unwrap();
    let site = wait_here();

    let crowd = Burn::start(6);
    await_value(&tuner, "spinpark_site_reason", &[&site, "crowded"], 1.0);
    assert!(value(&tuner.render(), "spinpark_run_queue_seconds_total", &[]) > Some(0.1));
    drop(crowd);
    await_value(&tuner, "spinpark_site_reason", &[&site, "learned"], 1.0);
    confine_service(&cpus);
}

/// This process, two levels below its own group of the cgroup v1 `cpu` controller.
struct Nested {
    home: PathBuf,
    outer: PathBuf,
}

impl Nested {
    fn enter() -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap();
        let mut lines = membership
            .lines()
            .map(|it| it.splitn(3, ':').collect::<Vec<_>>());
        let line = lines.find(|it| it[1].split(',').any(|name| name == "cpu"));
        let home = PathBuf::from(format!("/sys/fs/cgroup/cpu{}", line.unwrap()[2]));
        let outer = home.join(format!("spinpark-test-{}", process::id()));
        let nested = Self { home, outer };
        fs::create_dir_all(nested.outer.join("inner")).unwrap();
        fs::write(nested.outer.join("inner/cgroup.procs"), "0").unwrap();
        nested
    }

    /// Sets the outer group's quota, in microseconds for each 100 ms.
    fn set_quota(&self, micros: i64) {
        fs::write(self.outer.join("cpu.cfs_quota_us"), micros.to_string()).unwrap();
    }
}

impl Drop for Nested {
    fn drop(&mut self) {
        fs::write(self.home.join("cgroup.procs"), "0").unwrap();
        fs::remove_dir(self.outer.join("inner")).unwrap();
        fs::remove_dir(&self.outer).unwrap();
    }
}

#[test]
#[ignore = "needs root, two CPUs and the cgroup v1 cpu controller"]
fn a_quota_above_the_process_is_followed_as_it_changes() {
    let _turn = turn();
    let tuner = Tuner::builder().start().unwrap();
    let wait = || wait_here();
    let site = wait();
    let read = |name| value(&tuner.render(), name, &[]).unwrap();
    let group = Nested::enter();
    let _load = Burn::start(1);

    for relief in [150_000, -1] {
        group.set_quota(50_000);
        await_value(&tuner, "spinpark_cpu_quota_cores", &[], 0.5);
        await_value(&tuner, "spinpark_site_reason", &[&site, "throttled"], 1.0);
        let yields = read("spinpark_spin_yields_total");
        for _ in 0..4 {
            await_ticks(&tuner, 2);
            wait();
        }
        assert_eq!(read("spinpark_spin_yields_total"), yields);
        assert!(read("spinpark_throttled_seconds_total") > 0.0);

        group.set_quota(relief);
        await_value(&tuner, "spinpark_suspended", &["throttled"], 0.0);
        assert_eq!(read("spinpark_cpu_quota_cores"), relief.max(0) as f64 / 1e5);
    }
}
