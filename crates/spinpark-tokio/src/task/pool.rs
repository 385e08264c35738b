//! A runtime's queue of jobs, and the runners that serve it.
//!
//! A runner is a tokio blocking task. That is how the pool has tokio's contract: its context, its
//! cap on threads, their retirement, shutdown, and paused time. A runner lives only while it runs
//! jobs or spins for the next one; to "park" is to return the thread to tokio.
//!
//! **No stranded job.** Any job may block for ever, so a queued job never counts on a runner that is
//! inside one. While the queue is not empty, a runner is `spinning` or `starting`. Whoever would
//! leave it otherwise, by adding a job or by taking one, starts another. So runners start one after
//! the other for as long as jobs remain, and a burst that one can handle wakes no herd.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use spinpark_core::queue::Key;
use spinpark_core::sys::atomic::AtomicBool;
use spinpark_core::sys::atomic::Ordering::Relaxed;
use spinpark_core::{Caller, Kind, ShortLock, Wait, control, sys};

use super::job::{self, Host, Job};

/// How often a busy runner checks that it may keep its thread; see [`Runner::renew_lease`].
const LEASE_NANOS: u64 = 5_000_000;

/// How long a spinning runner gives a task that has only yielded to find its result by itself. Waking
/// it from here would also wake another of the runtime's workers.
const GRACE: Duration = Duration::from_micros(4);

/// The most room for jobs that an idle pool keeps.
const IDLE_CAPACITY: usize = 1024;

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
    /// The front of the queue.
    front: Option<Job>,
    /// A runner will look at the queue before it does anything slow.
    spinning: bool,
    /// A runner has been asked for, and has not yet looked.
    starting: bool,
    /// How many runners have started, wrapping.
    started: u32,
    rest: VecDeque<Job>,
    /// When the last runner was asked for.
    asked_at: u64,
    /// The wait of the last runner that left for want of work. The next job ends it.
    idle: Option<Wait>,
}

impl Pool {
    /// A pool that has `launch` find a thread for each runner.
    pub fn new(launch: fn(Start)) -> Arc<Pool> {
        let state = State {
            front: None,
            spinning: false,
            starting: false,
            started: 0,
            asked_at: 0,
            rest: VecDeque::new(),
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
        let mut state = self.state.lock();
        if state.front.is_none() {
            state.front = Some(job);
            self.has_jobs.store(true, Relaxed);
        } else {
            state.rest.push_back(job);
        }
        let (idle, start) = (state.idle.take(), self.cover(&mut state));
        drop(state);
        if let Some(mut idle) = idle {
            idle.signalled_at(sys::now());
            idle.finish();
        }
        start
    }

    /// Restores the invariant, by asking for a runner if that takes one.
    fn cover(self: &Arc<Pool>, state: &mut State) -> Option<Start> {
        if state.front.is_some() && !state.spinning {
            self.ask_for_runner(state)
        } else {
            None
        }
    }

    /// One request at a time is enough, unless it has gone unanswered for long: if the OS refused tokio
    /// a thread, tokio tries again only at the next request.
    fn ask_for_runner(self: &Arc<Pool>, state: &mut State) -> Option<Start> {
        let now = sys::now();
        if state.starting && now.saturating_sub(state.asked_at) < LEASE_NANOS {
            return None;
        }
        (state.starting, state.asked_at) = (true, now);
        Some(Start {
            pool: Some(self.clone()),
            asked_at: now,
        })
    }

    fn take(&self, state: &mut State) -> Option<Job> {
        let job = state.front.take()?;
        // Looking first leaves the deque's cache line unwritten.
        if state.rest.is_empty() {
            self.has_jobs.store(false, Relaxed);
        } else {
            state.front = state.rest.pop_front();
        }
        Some(job)
    }
}

/// A runner that has been asked for. If it is dropped instead of run, because the runtime is shutting
/// down or the OS refuses a thread, it cancels the jobs that were counting on it.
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
            Runner {
                pool,
                site: Location::caller(),
                wait: None,
                owed: None,
                spinning: false,
            }
            .run();
        }
    }
}

impl Drop for Start {
    fn drop(&mut self) {
        let Some(pool) = self.pool.take() else { return };
        let mut state = pool.state.lock();
        state.starting = false;
        pool.has_jobs.store(false, Relaxed);
        let cancelled = (state.front.take(), std::mem::take(&mut state.rest));
        drop(state);
        drop(cancelled);
    }
}

struct Runner {
    pool: Arc<Pool>,
    /// Where the last job came from. The wait for the next one counts there.
    site: &'static Location<'static>,
    /// That wait, once it has begun.
    wait: Option<Wait>,
    /// The line of the last job, if it is still to be woken. That is done before anything slow.
    owed: Option<Key>,
    /// Whether the pool's `spinning` means this runner.
    spinning: bool,
}

impl Runner {
    fn run(mut self) {
        let (mut lease_end, mut started) = (sys::now() + LEASE_NANOS, None);
        let mut next = self.take_job(true);
        while let Some(job) = next {
            self.site = job.location;
            job.run(&mut self);
            if sys::now() > lease_end {
                if !self.renew_lease(&mut started) {
                    return self.held_up();
                }
                lease_end = sys::now() + LEASE_NANOS;
            }
            self.nearly_done();
            if let Some(wait) = self.wait.as_mut().filter(|_| self.spinning) {
                while !self.pool.has_jobs.load(Relaxed) && wait.pause(1) {
                    self.owed
                        .take_if(|_| wait.elapsed() > GRACE)
                        .into_iter()
                        .for_each(job::wake);
                }
            }
            next = self.take_job(false);
        }
    }

    /// Asks tokio for another runner, as a probe, and returns whether any has started since the last
    /// time. If none has, the runtime is shutting down or its threads are at their cap, and then its
    /// other blocking tasks must get their turn on this one. Just leaving each time would be simpler,
    /// but the new thread tends to land on the CPU of the task that it is to serve.
    fn renew_lease(&self, started: &mut Option<u32>) -> bool {
        let mut state = self.pool.state.lock();
        if started.replace(state.started) == Some(state.started) {
            return false;
        }
        let probe = self.pool.ask_for_runner(&mut state);
        drop(state);
        launch_quietly(probe);
        true
    }

    /// Stops being the runner that is starting or spinning, and takes a job if there is one.
    fn take_job(&mut self, starting: bool) -> Option<Job> {
        let mut state = self.pool.state.lock();
        if starting {
            state.starting = false;
            state.started = state.started.wrapping_add(1);
        }
        state.spinning &= !std::mem::take(&mut self.spinning);
        let job = self.pool.take(&mut state);
        if job.is_none()
            && !state.spinning
            && let Some(mut wait) = self.wait.take()
        {
            wait.park();
            state.idle = Some(wait);
            state.rest.shrink_to(IDLE_CAPACITY);
        }
        let start = self.pool.cover(&mut state);
        drop(state);
        // A new job at the last one's address shows that its task has been back.
        self.owed
            .take()
            .filter(|&key| job.as_ref().is_none_or(|job| job.key() != key))
            .into_iter()
            .for_each(job::wake);
        launch_quietly(start);
        if let Some(wait) = self
            .wait
            .take()
            .filter(|wait| job.is_some() && !wait.elapsed().is_zero())
        {
            wait.finish();
        }
        job
    }
}

impl Host for Runner {
    fn nearly_done(&mut self) {
        if self.spinning || self.wait.is_some() {
            return;
        }
        // With jobs in the queue there is no wait, and a runner has been asked for already.
        if self.pool.has_jobs.load(Relaxed) {
            return;
        }
        let wait = self.wait.insert(Wait::begin(Caller {
            kind: Kind::PoolIdle,
            location: self.site,
        }));
        if !wait.budget_left().is_zero() {
            self.spinning = !std::mem::replace(&mut self.pool.state.lock().spinning, true);
        }
    }

    fn wake_soon(&mut self, key: Key) {
        self.owed = Some(key);
    }

    fn held_up(&mut self) {
        self.owed.take().into_iter().for_each(job::wake);
        self.wait = None;
        if std::mem::take(&mut self.spinning) {
            let mut state = self.pool.state.lock();
            state.spinning = false;
            let start = self.pool.cover(&mut state);
            drop(state);
            launch_quietly(start);
        }
    }
}

/// tokio panics if the OS refuses a thread. The dropped `Start` has then told the queued jobs, and the
/// runner must go on with its own.
fn launch_quietly(start: Option<Start>) {
    if let Some(start) = start {
        drop(catch_unwind(AssertUnwindSafe(|| start.launch())));
    }
}
