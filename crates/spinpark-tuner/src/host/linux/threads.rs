//! The service's threads: where they may run, and how long they wait for a CPU.
//!
//! A file in /proc costs ten times what a system call does, and a service may have a thousand
//! threads. So the list is read again only when it has changed, and each thread's CPU clock picks
//! the few whose statistics are worth opening.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::time::ClockId;
use nix::unistd::{Pid, gettid};

use super::{malformed, read};

const TASKS: &str = "/proc/self/task";

/// The most statistics files that one look opens. The other threads' delay is counted later.
const FILES_PER_LOOK: usize = 32;

static OWN_THREADS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn own_threads() -> MutexGuard<'static, Vec<Pid>> {
    OWN_THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, the thread that made it does not count as one of the service's.
pub(crate) struct OwnThread(Pid);

impl OwnThread {
    pub fn mark() -> Self {
        own_threads().push(gettid());
        Self(gettid())
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        own_threads().retain(|&id| id != self.0);
    }
}

/// A thread's totals when its statistics were last read.
#[derive(Clone, Copy, Default)]
struct Seen {
    cpu_time: Duration,
    /// `None` until the first read of a thread that is older than the tuner.
    delay: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Threads {
    all: BTreeMap<Pid, Seen>,
    /// The link count of the task folder, which follows the number of threads, at the last
    /// listing. `None` once a listed thread is known to have exited.
    listed_links: Option<u64>,
    listed_before: bool,
}

impl Threads {
    /// Brings the list of threads up to date.
    pub fn refresh(&mut self) -> io::Result<()> {
        let links = fs::metadata(TASKS)?.nlink();
        if self.listed_links == Some(links) {
            return Ok(());
        }
        let new = Seen {
            delay: self.listed_before.then_some(Duration::ZERO),
            ..Seen::default()
        };
        self.all = fs::read_dir(TASKS)?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .map(Pid::from_raw)
            .map(|id| (id, self.all.get(&id).copied().unwrap_or(new)))
            .collect();
        self.listed_links = Some(links);
        self.listed_before = true;
        Ok(())
    }

    /// The union of the threads' affinity masks.
    pub fn cpus(&mut self) -> io::Result<Vec<usize>> {
        let mut masks: Vec<CpuSet> = Vec::new();
        let mut failure = io::Error::other("no thread was found");
        for id in self.service_threads() {
            match sched_getaffinity(id) {
                Ok(mask) if masks.contains(&mask) => {}
                Ok(mask) => masks.push(mask),
                Err(Errno::ESRCH) => self.listed_links = None,
                Err(error) => failure = error.into(),
            }
        }
        if masks.is_empty() {
            return Err(failure);
        }
        let usable = |&cpu: &usize| masks.iter().any(|mask| mask.is_set(cpu) == Ok(true));
        Ok((0..CpuSet::count()).filter(usable).collect())
    }

    /// The run-queue delay that has built up since the last call.
    pub fn new_delay(&mut self) -> io::Result<Duration> {
        let mut ran: Vec<(Duration, Duration, Pid)> = Vec::new();
        for id in self.service_threads() {
            let before = self.all[&id].cpu_time;
            match cpu_time(id) {
                Some(now) if now != before => ran.push((now.abs_diff(before), now, id)),
                _ => {}
            }
        }
        ran.sort_unstable_by_key(|&(unread, ..)| Reverse(unread));

        let mut total = Duration::ZERO;
        for (_, now, id) in ran.into_iter().take(FILES_PER_LOOK) {
            let delay = match delay(&PathBuf::from(format!("{TASKS}/{id}/schedstat"))) {
                Ok(delay) => delay,
                // The source works, so this thread has just exited.
                Err(_) if delay(Path::new("/proc/self/schedstat")).is_ok() => continue,
                Err(error) => return Err(error),
            };
            let seen = self.all.entry(id).or_default();
            total += delay.saturating_sub(seen.delay.unwrap_or(delay));
            (seen.cpu_time, seen.delay) = (now, Some(delay));
        }
        Ok(total)
    }

    fn service_threads(&self) -> Vec<Pid> {
        let own = own_threads().clone();
        let all = self.all.keys().copied();
        all.filter(|id| !own.contains(id)).collect()
    }
}

/// A thread's CPU time, unless it has exited.
fn cpu_time(thread: Pid) -> Option<Duration> {
    // The kernel's name for a thread's clock, which `pthread_getcpuclockid` also computes.
    const PER_THREAD_SCHEDULER_CLOCK: i32 = 0b110;
    let clock = ClockId::from_raw(!thread.as_raw() << 3 | PER_THREAD_SCHEDULER_CLOCK);
    clock.now().ok().map(Duration::from)
}

fn delay(schedstat: &Path) -> io::Result<Duration> {
    let text = read(schedstat)?;
    let nanos = text.split(' ').nth(1).and_then(|field| field.parse().ok());
    nanos
        .map(Duration::from_nanos)
        .ok_or_else(|| malformed(schedstat))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_clock_runs_while_it_does() {
        let before = cpu_time(gettid()).unwrap();
        while ClockId::CLOCK_THREAD_CPUTIME_ID
            .now()
            .map(Duration::from)
            .unwrap()
            <= before
        {}
        assert!(cpu_time(gettid()).unwrap() > before);
    }

    #[test]
    fn the_tuners_own_threads_are_left_out() {
        let mut threads = Threads::default();
        threads.refresh().unwrap();
        assert!(threads.service_threads().contains(&gettid()));
        let _own = OwnThread::mark();
        assert!(!threads.service_threads().contains(&gettid()));
    }
}
