//! What the operating system says about this process. Only Linux says more than its CPU use.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::time::Duration;
use std::{io, thread};

#[cfg(target_os = "linux")]
pub(crate) use linux::{Host, OwnThread, pin_this_thread};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Host, OwnThread, pin_this_thread};

/// One look at the host. Times are running totals; a source that is missing leaves its total still.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signals {
    /// The CPUs on which at least one of the service's threads may run, in order.
    pub cpus: Vec<usize>,
    /// The tightest CPU quota of the process's cgroup and those above it, in cores.
    pub quota: Option<f64>,
    /// Time for which a quota held the process back.
    pub throttled: Duration,
    /// Time that the service's threads spent ready to run, waiting for a CPU.
    pub run_queue: Duration,
    /// CPU time that the process used.
    pub cpu_time: Duration,
    /// The share of `cpus` that nobody used since the last look, if this look and that one asked.
    pub idle_share: Option<f64>,
}

impl Signals {
    /// How many cores' worth of time the process may use.
    pub fn capacity(&self) -> f64 {
        (self.cpus.len() as f64).min(self.quota.unwrap_or(f64::INFINITY))
    }
}

/// What the process has used since it started, threads that have exited included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub cpu_time: Duration,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
}

#[cfg(unix)]
pub(crate) fn usage() -> Option<Usage> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    let cpu_time = usage.user_time() + usage.system_time();
    Some(Usage {
        cpu_time: Duration::from_micros(cpu_time.num_microseconds() as u64),
        voluntary_switches: usage.voluntary_context_switches() as u64,
        involuntary_switches: usage.involuntary_context_switches() as u64,
    })
}

#[cfg(not(unix))]
pub(crate) fn usage() -> Option<Usage> {
    None
}

/// Starts one of the tuner's own threads, whose affinity and delays say nothing about the service.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<thread::JoinHandle<T>> {
    thread::Builder::new().name(name.into()).spawn(|| {
        let _own = OwnThread::mark();
        work()
    })
}

/// Every CPU, for when the real set is unknown.
fn assumed_cpus() -> Vec<usize> {
    (0..thread::available_parallelism().map_or(1, usize::from)).collect()
}
