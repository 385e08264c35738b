//! The async locks, in both orders, held across awaits by tasks and threads that often cancel.

use spinpark::tokio::sync::{Mutex, RwLock, Semaphore};

use crate::runner::actor::Actor;
use crate::runner::evidence::{Count, Ledger};
use crate::runner::stage::{Cast, Scenario, Stage};

/// Takes a lock by its `try_` call, its `blocking_` call or its future.
async fn take<T, F: Future<Output = T>>(
    actor: &mut Actor,
    at_once: impl FnOnce() -> Option<T>,
    blocking: impl FnOnce() -> T,
    future: impl FnOnce() -> F,
) -> Option<T> {
    match actor.rng.u8(..8) {
        0 => at_once(),
        // Like tokio's, these calls panic once tokio's thread-locals are gone.
        1..4 if !actor.is_task && !actor.is_exiting => Some(blocking()),
        _ => actor.may_cancel(future()).await,
    }
}

struct Exclusive {
    lock: Mutex<Ledger>,
    writes: Count,
}

pub fn mutex(stage: &mut Stage) {
    let new = stage.rng.choice([Mutex::new, Mutex::new_fifo]).unwrap();
    stage.play(Exclusive {
        lock: new(Ledger::default()),
        writes: Count::default(),
    });
}

impl Scenario for Exclusive {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let lock = &self.lock;
        let taken = take(
            actor,
            || lock.try_lock().ok(),
            || lock.blocking_lock(),
            || lock.lock(),
        );
        let Some(mut guard) = taken.await else { return };
        let writes = guard.write(actor, &self.writes);
        actor.dawdle_async().await;
        guard.expect(writes);
        actor.may_panic();
    }

    fn audit(self, _: &Stage) {
        let ledger = self.lock.try_lock().expect("the lock is free");
        ledger.expect(self.writes.get());
    }
}

struct Shared {
    lock: RwLock<Ledger>,
    writes: Count,
    steps_per_write: u32,
}

pub fn rwlock(stage: &mut Stage) {
    let orders = [RwLock::with_max_readers, RwLock::fifo_with_max_readers];
    let new = stage.rng.choice(orders).unwrap();
    let shared = Shared {
        lock: new(Ledger::default(), stage.rng.choice([2, 1_000]).unwrap()),
        writes: Count::default(),
        steps_per_write: stage.rng.choice([2, 4, 30]).unwrap(),
    };
    stage.play(shared);
}

impl Scenario for Shared {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let lock = &self.lock;
        let (guard, seen) = if actor.one_in(self.steps_per_write) {
            let taken = take(
                actor,
                || lock.try_write().ok(),
                || lock.blocking_write(),
                || lock.write(),
            );
            let Some(mut guard) = taken.await else { return };
            let writes = guard.write(actor, &self.writes);
            actor.dawdle_async().await;
            actor.may_panic();
            if !actor.one_in(3) {
                return guard.expect(writes);
            }
            (guard.downgrade(), writes)
        } else {
            let taken = take(
                actor,
                || lock.try_read().ok(),
                || lock.blocking_read(),
                || lock.read(),
            );
            let Some(guard) = taken.await else { return };
            let writes = guard.writes();
            (guard, writes)
        };
        actor.dawdle_async().await;
        guard.expect(seen);
        actor.may_panic();
    }

    fn audit(self, _: &Stage) {
        let ledger = self.lock.try_write().expect("the lock is free");
        ledger.expect(self.writes.get());
    }
}

struct Limit {
    semaphore: Semaphore,
    permits: usize,
    held: Count,
}

pub fn semaphore(stage: &mut Stage) {
    let new = stage
        .rng
        .choice([Semaphore::new, Semaphore::new_fifo])
        .unwrap();
    let permits = stage.rng.usize(1..6);
    stage.play(Limit {
        semaphore: new(permits),
        permits,
        held: Count::default(),
    });
}

impl Scenario for Limit {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let semaphore = &self.semaphore;
        let wanted = actor.rng.usize(1..=self.permits);
        let taken = take(
            actor,
            || semaphore.try_acquire_many(wanted as u32).ok().map(Ok),
            || semaphore.blocking_acquire_many(wanted as u32),
            || semaphore.acquire_many(wanted as u32),
        );
        let Some(permit) = taken.await else { return };
        let mut permit = permit.expect("the semaphore is open");
        assert!(self.held.add(wanted) <= self.permits, "too many permits");
        actor.dawdle_async().await;
        self.held.subtract(wanted);
        actor.may_panic();
        match actor.rng.u8(..6) {
            0 => {
                permit.forget();
                semaphore.add_permits(wanted);
            }
            1 => drop(permit.split(1)),
            _ => drop(permit),
        }
    }

    fn audit(self, _: &Stage) {
        let left = self.semaphore.available_permits();
        assert_eq!(left, self.permits, "conservation of permits");
    }
}
