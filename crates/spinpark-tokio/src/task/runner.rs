//! One blocking thread's spell in the pool: it runs jobs, and spins between them.
//!
//! It counts as free from just before it publishes a result, and wakes that job's task afterwards. So,
//! as everywhere in async Rust, a waker must not block.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use spinpark_core::queue::Key;
use spinpark_core::{Caller, Kind, Wait, sys};

use super::job::{self, Host, Job};
use super::pool::{LEASE_NANOS, Load, Pool, Role, launch_quietly};

/// How long a spinning runner gives a task that has only yielded to find its result by itself. Waking
/// it from here would also wake another of the runtime's workers.
const GRACE: Duration = Duration::from_micros(4);

struct Runner {
    pool: Arc<Pool>,
    role: Role,
    /// Where the last job came from. The wait for the next one counts there.
    site: &'static Location<'static>,
    /// That wait, once it has begun.
    wait: Option<Wait>,
    /// The line of the last job, if it is still to be woken. That is done before anything slow.
    owed: Option<Key>,
}

/// Serves `pool` until it has no job, or the lease ends.
pub(super) fn run(pool: Arc<Pool>) {
    let mut runner = Runner {
        pool,
        role: Role::Starting,
        site: Location::caller(),
        wait: None,
        owed: None,
    };
    let (mut lease_end, mut started, mut took) = (sys::now() + LEASE_NANOS, None, None);
    while let Some((job, in_burst)) = runner.take_job(took) {
        runner.site = job.location;
        let began = in_burst.then(sys::now);
        job.run(&mut runner);
        let now = sys::now();
        took = began.map(|began| now.saturating_sub(began));
        if now > lease_end {
            if !runner.pool.renew_lease(&mut started) {
                return runner.held_up();
            }
            lease_end = sys::now() + LEASE_NANOS;
        }
        runner.nearly_done();
        runner.spin(now);
    }
}

impl Runner {
    fn spin(&mut self, now: u64) {
        let (Role::Spinning, Some(wait)) = (self.role, &mut self.wait) else {
            return;
        };
        wait.share_cpu(now, || self.pool.load() == Load::Calm);
        while !self.pool.has_jobs() && wait.pause(1) {
            self.owed
                .take_if(|_| wait.elapsed() > GRACE)
                .into_iter()
                .for_each(job::wake);
        }
    }

    /// Takes a job if there is one, and says whether there are more behind it.
    fn take_job(&mut self, took: Option<u64>) -> Option<(Job, bool)> {
        let role = std::mem::replace(&mut self.role, Role::Busy);
        let turn = self.pool.next_turn(role, &mut self.wait, took);
        let job = turn.job;
        // A new job at the last one's address shows that its task has been back.
        self.owed
            .take()
            .filter(|&key| job.as_ref().is_none_or(|job| job.key() != key))
            .into_iter()
            .for_each(job::wake);
        launch_quietly(turn.start);
        if let Some(wait) = self
            .wait
            .take()
            .filter(|wait| job.is_some() && !wait.elapsed().is_zero())
        {
            wait.finish();
        }
        Some((job?, turn.in_burst))
    }
}

impl Host for Runner {
    fn nearly_done(&mut self) {
        // With jobs in the queue there is no wait, and a runner has been asked for already.
        if self.wait.is_some() || self.pool.has_jobs() {
            return;
        }
        let wait = self.wait.insert(Wait::begin(Caller {
            kind: Kind::PoolIdle,
            location: self.site,
        }));
        if !wait.budget_left().is_zero() && self.pool.begin_spinning() {
            self.role = Role::Spinning;
        }
    }

    fn wake_soon(&mut self, key: Key) {
        self.owed = Some(key);
    }

    fn held_up(&mut self) {
        self.wait = None;
        if std::mem::replace(&mut self.role, Role::Busy) == Role::Spinning {
            launch_quietly(self.pool.stop_spinning());
        }
        self.owed.take().into_iter().for_each(job::wake);
    }
}
