//! The jobs that wait for a runner, and how many runners they are worth.

use std::collections::VecDeque;
use std::time::Duration;

use super::job::Job;

/// How many jobs that are shorter than a park count towards waking runners at once.
const SHORT_JOBS_IN_VIEW: usize = 8;

/// The most room for jobs that an idle pool keeps.
const IDLE_CAPACITY: usize = 1024;

/// A queue whose first job lies inline, so that a lone one touches no other cache line.
#[repr(C)]
pub(super) struct Backlog {
    front: Option<Job>,
    rest: VecDeque<Job>,
    pub(super) pace: JobTime,
}

impl Backlog {
    pub(super) fn new() -> Backlog {
        Backlog {
            front: None,
            rest: VecDeque::new(),
            pace: JobTime::UNKNOWN,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.front.as_ref().map_or(0, |_| 1 + self.rest.len())
    }

    pub(super) fn push(&mut self, job: Job) {
        match self.front {
            None => self.front = Some(job),
            Some(_) => self.rest.push_back(job),
        }
    }

    pub(super) fn pop(&mut self) -> Option<Job> {
        let job = self.front.take()?;
        // Looking first leaves the deque unwritten.
        if !self.rest.is_empty() {
            self.front = self.rest.pop_front();
        }
        Some(job)
    }

    /// Removes all but the first `keep` jobs.
    pub(super) fn cut_to(&mut self, keep: usize) -> impl Sized + use<> {
        let rest = keep.saturating_sub(1).min(self.rest.len());
        (self.front.take_if(|_| keep == 0), self.rest.split_off(rest))
    }

    pub(super) fn shrink(&mut self) {
        self.rest.shrink_to(IDLE_CAPACITY);
    }
}

/// About how long the jobs of a burst take, in nanoseconds. It steers speed only.
#[derive(Clone, Copy, Debug)]
pub(super) struct JobTime(u16);

impl JobTime {
    /// Longer than any park, so that each job gets a thread at once, as in tokio.
    const UNKNOWN: JobTime = JobTime(u16::MAX);

    /// It rises only step by step. A job that lost its CPU seems long, and the herd that this would
    /// wake would take the CPU from more.
    pub(super) fn learn(&mut self, nanos: u64) {
        let most = self.0.saturating_mul(3).saturating_add(1_000);
        self.0 = self.0 / 2 + nanos.min(most.into()) as u16 / 2;
    }

    /// How many runners to wake for `jobs`: one for each park's worth of work.
    pub(super) fn runners_for(self, jobs: usize, park_cost: Duration) -> usize {
        if Duration::from_nanos(self.0.into()) >= park_cost {
            return jobs;
        }
        let jobs = jobs.min(SHORT_JOBS_IN_VIEW);
        self.in_parks(jobs, park_cost).max(1).min(jobs)
    }

    /// Whether `jobs` are so much work that a runner has better use for a CPU than a spinning task.
    pub(super) fn needs_cpus(self, jobs: usize, park_cost: Duration) -> bool {
        jobs > 1 && self.in_parks(jobs, park_cost) > 2
    }

    fn in_parks(self, jobs: usize, park_cost: Duration) -> usize {
        let work = jobs.saturating_mul(self.0.into());
        work.div_ceil((park_cost.as_nanos() as usize).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARK: Duration = Duration::from_micros(16);

    fn after(nanos: u64) -> JobTime {
        let mut time = JobTime::UNKNOWN;
        (0..12).for_each(|_| time.learn(nanos));
        time
    }

    #[test]
    fn long_or_unknown_jobs_get_a_runner_each_and_short_ones_share() {
        for long in [JobTime::UNKNOWN, after(20_000), after(u64::MAX)] {
            assert_eq!(
                [0, 1, 5, 900].map(|n| long.runners_for(n, PARK)),
                [0, 1, 5, 900]
            );
        }
        assert_eq!(
            [0, 1, 900].map(|n| after(100).runners_for(n, PARK)),
            [0, 1, 1]
        );
        assert_eq!(after(0).runners_for(2, PARK), 1);
        assert_eq!(after(5_000).runners_for(900, PARK), 3);
    }

    #[test]
    fn one_slow_job_wakes_no_herd_but_a_run_of_them_does() {
        let mut time = after(100);
        time.learn(4_000_000);
        assert_eq!(time.runners_for(16, PARK), 1);
        (0..5).for_each(|_| time.learn(4_000_000));
        assert_eq!(time.runners_for(16, PARK), 16);
    }

    #[test]
    fn a_task_stands_aside_only_for_more_work_than_two_parks() {
        assert!(after(5_000).needs_cpus(10, PARK));
        assert!(!after(100).needs_cpus(10, PARK));
        assert!(!JobTime::UNKNOWN.needs_cpus(1, PARK));
    }
}
