//! A runtime's queue of jobs, and the count of the runners that serve it.
//!
//! A runner is a tokio blocking task. That is how the pool has tokio's contract: its context, its
//! cap on threads, their retirement, shutdown, and paused time. A runner lives only while it runs
//! jobs or spins for the next one; to "park" is to return the thread to tokio.
//!
//! **No stranded job.** Any job may block for ever, so a queued job never counts on a runner that is
//! inside one. While the queue is not empty, a runner is `spinning` or `starting`. Whoever would
//! leave it otherwise, by adding a job or by taking one, starts another. So a burst that one runner
//! can finish before the next is awake wakes no herd. Longer jobs, and a pool's first, get one each.
//!
//! **No job dropped unseen.** Once the runtime shuts down no runner can be started, and jobs without
//! one are cancelled. A job whose handle is gone has nobody to tell, so if that happens inside the
//! runtime it gets a runner of its own at once, as it would in tokio.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use spinpark_core::sys::atomic::AtomicBool;
use spinpark_core::sys::atomic::Ordering::Relaxed;
use spinpark_core::{ShortLock, Wait, control, sys};

use super::backlog::Backlog;
use super::job::Job;
use super::runner;

/// How often a busy runner checks that it may keep its thread; see [`Pool::renew_lease`].
pub(super) const LEASE_NANOS: u64 = 5_000_000;

/// How long after a job has needed another runner the pool counts as being in a burst.
const BURST_NANOS: u64 = 500_000;

/// What a hand-off touches comes first, in one cache line.
#[repr(C, align(128))]
pub struct Pool {
    /// Whether the queue holds a job: what the spinning runner watches. Written under the lock.
    has_jobs: AtomicBool,
    state: ShortLock<State>,
    launch: fn(Start),
}

#[repr(C)]
struct State {
    /// A runner will look at the queue before it does anything slow.
    spinning: bool,
    /// Whether `idle` is set, without touching its cache line.
    is_idle: bool,
    /// The CPU from which the last job came, where the platform tells.
    submitted_on: u16,
    /// How many runners have been asked for, and have not yet looked.
    starting: u32,
    jobs: Backlog,
    /// How many runners have started, wrapping.
    started: u32,
    /// When the last runner was asked for.
    asked_at: u64,
    /// When the last one was asked for on behalf of a job, and not as a probe.
    burst_at: u64,
    /// The wait of the last runner that left for want of work. The next job ends it.
    idle: Option<Wait>,
}

impl State {
    /// The runners that will look at the queue before they do anything slow.
    fn coming(&self) -> usize {
        self.starting as usize + usize::from(self.spinning)
    }

    /// Whether a job has needed another runner just now, or that runner has yet to come.
    fn is_in_burst(&self) -> bool {
        self.starting > 0 && self.asked_at == self.burst_at
            || sys::now().saturating_sub(self.burst_at) < BURST_NANOS
    }

    fn is_unanswered(&self, now: u64) -> bool {
        self.starting > 0 && now.saturating_sub(self.asked_at) >= LEASE_NANOS
    }
}

/// What a runner was until it came for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Starting,
    Spinning,
    Busy,
}

/// What a runner finds at the queue.
pub(super) struct Turn {
    pub job: Option<Job>,
    /// Whether there are more behind that one.
    pub in_burst: bool,
    /// The caller must launch it.
    pub start: Option<Start>,
}

/// What the queue means for those who spin beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Load {
    /// One runner keeps up.
    Calm,
    /// Others are being woken, for work that is soon done. Making room for them costs more than it brings.
    Burst,
    /// There is work for more CPUs.
    Heavy,
}

impl Pool {
    /// A pool that has `launch` find a thread for each runner.
    pub fn new(launch: fn(Start)) -> Arc<Pool> {
        let state = State {
            spinning: false,
            is_idle: false,
            submitted_on: 0,
            starting: 0,
            jobs: Backlog::new(),
            started: 0,
            asked_at: 0,
            burst_at: 0,
            idle: None,
        };
        Arc::new(Pool {
            has_jobs: AtomicBool::new(false),
            state: ShortLock::new(state),
            launch,
        })
    }

    /// Queues `job`. The caller must launch the runner, if one is needed.
    pub(super) fn submit(self: &Arc<Pool>, job: Job) -> Option<Start> {
        let cpu = sys::cpu().map_or(0, |cpu| cpu as u16);
        let mut state = self.state.lock();
        state.submitted_on = cpu;
        state.jobs.push(job);
        self.has_jobs.store(true, Relaxed);
        let idle = std::mem::take(&mut state.is_idle).then(|| state.idle.take());
        let start = self.cover(&mut state);
        drop(state);
        if let Some(mut idle) = idle.flatten() {
            idle.signalled_at(sys::now());
            idle.finish();
        }
        start
    }

    /// Sees to it that each job now in the queue has a runner of its own on the way.
    pub(super) fn cover_each(self: &Arc<Pool>) {
        let mut most = usize::MAX;
        loop {
            let mut state = self.state.lock();
            most = most.min(state.jobs.len().saturating_sub(state.coming()));
            if most == 0 {
                return;
            }
            most -= 1;
            let start = self.ask(&mut state, true);
            drop(state);
            launch_quietly(Some(start));
        }
    }

    /// Restores the invariant, by asking for a runner if that takes one or the jobs are worth one.
    ///
    /// Requests that have gone unanswered for long do not count: if the OS refused tokio a thread,
    /// tokio tries again only at the next request.
    fn cover(self: &Arc<Pool>, state: &mut State) -> Option<Start> {
        let wanted = match state.jobs.len() {
            // A model's executions must not depend on the measured cost of a park.
            jobs if jobs <= 1 || cfg!(spinpark_loom) => jobs.min(1),
            jobs => state.jobs.pace.runners_for(jobs, control::park_cost()),
        };
        let is_short = wanted > usize::from(state.spinning)
            && (wanted > state.coming() || state.is_unanswered(sys::now()));
        is_short.then(|| self.ask(state, true))
    }

    fn ask(self: &Arc<Pool>, state: &mut State, for_job: bool) -> Start {
        state.starting += 1;
        state.asked_at = sys::now();
        if for_job {
            state.burst_at = state.asked_at;
        }
        Start {
            pool: Some(self.clone()),
            asked_at: state.asked_at,
        }
    }

    #[inline]
    pub(super) fn has_jobs(&self) -> bool {
        self.has_jobs.load(Relaxed)
    }

    pub(super) fn load(&self) -> Load {
        let state = self.state.lock();
        let jobs = &state.jobs;
        if jobs.pace.needs_cpus(jobs.len(), control::park_cost()) {
            Load::Heavy
        } else if state.is_in_burst() {
            Load::Burst
        } else {
            Load::Calm
        }
    }

    /// Makes the caller the runner that spins, unless there is one.
    ///
    /// Nor does one spin on the CPU from which the jobs come. It would only keep them from coming,
    /// and a sleep gives the OS the chance to wake it elsewhere.
    pub(super) fn begin_spinning(&self) -> bool {
        let cpu = sys::cpu().map(|cpu| cpu as u16);
        let mut state = self.state.lock();
        cpu != Some(state.submitted_on) && !std::mem::replace(&mut state.spinning, true)
    }

    /// The runner that spins has something slow to do.
    pub(super) fn stop_spinning(self: &Arc<Pool>) -> Option<Start> {
        let mut state = self.state.lock();
        state.spinning = false;
        self.cover(&mut state)
    }

    /// Ends a runner's `role`, and gives it a job if there is one. If not, the pool may keep its `wait`.
    /// `took` is how long its last job ran, if that was timed.
    #[inline]
    pub(super) fn next_turn(
        self: &Arc<Pool>,
        role: Role,
        wait: &mut Option<Wait>,
        took: Option<u64>,
    ) -> Turn {
        let mut state = self.state.lock();
        match role {
            Role::Starting => {
                state.starting -= 1;
                state.started = state.started.wrapping_add(1);
            }
            Role::Spinning => state.spinning = false,
            Role::Busy => {}
        }
        if let Some(took) = took {
            state.jobs.pace.learn(took);
        }
        let job = state.jobs.pop();
        let in_burst = state.jobs.len() > 0;
        self.has_jobs.store(in_burst, Relaxed);
        if let Some(mut wait) = wait.take_if(|_| job.is_none() && !state.spinning) {
            wait.park();
            (state.idle, state.is_idle) = (Some(wait), true);
            state.jobs.shrink();
        }
        let start = self.cover(&mut state);
        Turn {
            job,
            in_burst,
            start,
        }
    }

    /// Asks tokio for another runner, as a probe, and returns whether it answers: whether any has
    /// `started` since the last time. If not, the runtime is shutting down or its threads are at their
    /// cap, and then its other blocking tasks must get their turn on this one. Just leaving each time
    /// would be simpler, but the new thread tends to land on the CPU of the task that it is to serve.
    pub(super) fn renew_lease(self: &Arc<Pool>, started: &mut Option<u32>) -> bool {
        let mut state = self.state.lock();
        if started.replace(state.started) == Some(state.started) || state.is_unanswered(sys::now())
        {
            return false;
        }
        let probe = (state.starting == 0).then(|| self.ask(&mut state, false));
        drop(state);
        launch_quietly(probe);
        true
    }
}

/// A runner that has been asked for. If it is dropped instead of run, because the runtime is shutting
/// down or the OS refuses a thread, it cancels the jobs for which no other is coming.
#[must_use]
pub struct Start {
    pool: Option<Arc<Pool>>,
    asked_at: u64,
}

impl Start {
    /// Finds the runner a thread.
    pub(super) fn launch(self) {
        if let Some(launch) = self.pool.as_ref().map(|pool| pool.launch) {
            launch(self);
        }
    }

    /// Runs jobs on this thread until there is none, or the lease ends.
    pub fn run(mut self) {
        if let Some(pool) = self.pool.take() {
            control::note_wake_up(self.asked_at);
            runner::run(pool);
        }
    }
}

impl Drop for Start {
    fn drop(&mut self) {
        let Some(pool) = self.pool.take() else { return };
        let mut state = pool.state.lock();
        state.starting -= 1;
        let coming = state.coming();
        let cancelled = state.jobs.cut_to(coming);
        pool.has_jobs.store(state.jobs.len() > 0, Relaxed);
        drop(state);
        drop(cancelled);
    }
}

/// tokio panics if the OS refuses a thread. The dropped `Start` has then told the queued jobs, and the
/// caller must go on with its own.
pub(super) fn launch_quietly(start: Option<Start>) {
    if let Some(start) = start {
        drop(catch_unwind(AssertUnwindSafe(|| start.launch())));
    }
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use std::cell::RefCell;
    use std::panic::Location;

    use super::*;
    use crate::task::job;

    thread_local!(static LAUNCHED: RefCell<Vec<Start>> = const { RefCell::new(Vec::new()) });

    #[test]
    fn covered_jobs_outlast_a_refused_runner_and_later_ones_do_not() {
        let pool = Pool::new(|start| LAUNCHED.with_borrow_mut(|all| all.push(start)));
        (0..20).for_each(|_| pool.state.lock().jobs.pace.learn(0));
        let submit = || {
            let (job, promise) = job::new(Location::caller(), || ());
            pool.submit(job).into_iter().for_each(Start::launch);
            promise
        };
        let covered = [(); 5].map(|()| submit());
        assert_eq!(pool.state.lock().jobs.len(), 5);
        pool.cover_each();
        let mut late = submit();
        let refused = pool.ask(&mut pool.state.lock(), false);
        let mut starts = LAUNCHED.take();
        // On a slow machine an unanswered request is repeated.
        starts.truncate(5);
        drop(refused);
        assert!(late.take().unwrap().unwrap_err().is_cancelled());
        starts.into_iter().for_each(Start::run);
        for mut promise in covered {
            promise.take().unwrap().unwrap();
        }
    }
}
