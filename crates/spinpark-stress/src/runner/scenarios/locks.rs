//! The blocking locks: exclusion, through every way of taking, changing and leaving them.

use std::cell::RefCell;
use std::time::Duration;

use spinpark::lock_api::{
    Mutex, MutexGuard, RawMutexFair, RawMutexTimed, RwLock, RwLockReadGuard,
    RwLockUpgradableReadGuard, RwLockWriteGuard,
};
use spinpark::{RawRwLock, RawSpinLock, ReentrantMutex, ReentrantMutexGuard};

use crate::runner::actor::{Actor, Patience};
use crate::runner::evidence::{Count, Ledger};
use crate::runner::stage::{Cast, Scenario, Stage};

pub trait Raw: RawMutexTimed<Duration = Duration> + Send + Sync + 'static {}
impl<R: RawMutexTimed<Duration = Duration> + Send + Sync + 'static> Raw for R {}

/// A mutex that has been taken this often with nobody asleep on it changes how it unlocks.
pub const QUIET_TURNS: usize = 1 << 15;

/// Now and then, takes the mutex again and again, for the most part after the others have paused.
pub fn may_hog<R: Raw, T>(lock: &Mutex<R, T>, actor: &mut Actor) {
    if actor.one_in(200) {
        (0..QUIET_TURNS).for_each(|_| drop(lock.try_lock()));
    }
}

struct Exclusive<R: Raw> {
    lock: Mutex<R, Ledger>,
    writes: Count,
    leave: fn(MutexGuard<'_, R, Ledger>, &mut Actor),
}

pub fn mutex<R: Raw + RawMutexFair>(stage: &mut Stage) {
    exclusive::<R>(stage, |mut guard, actor| match actor.rng.u8(..12) {
        0 => MutexGuard::unlock_fair(guard),
        1 => {
            MutexGuard::bump(&mut guard);
            guard.read(actor);
        }
        _ => drop(guard),
    });
}

pub fn spin_lock(stage: &mut Stage) {
    exclusive::<RawSpinLock>(stage, |guard, _| drop(guard));
}

fn exclusive<R: Raw>(stage: &mut Stage, leave: fn(MutexGuard<'_, R, Ledger>, &mut Actor)) {
    stage.play(Exclusive {
        lock: Mutex::default(),
        writes: Count::default(),
        leave,
    });
}

impl<R: Raw> Scenario for Exclusive<R> {
    const CAST: Cast = Cast::Both;

    fn thread_step(&self, actor: &mut Actor) {
        let lock = &self.lock;
        may_hog(lock, actor);
        let taken = actor.attempt(|| lock.try_lock(), |t| lock.try_lock_for(t), || lock.lock());
        let Some(mut guard) = taken else { return };
        if actor.one_in(16) {
            MutexGuard::unlocked(&mut guard, || actor.may_panic());
        }
        guard.write(actor, &self.writes);
        actor.may_panic();
        (self.leave)(guard, actor);
    }

    fn audit(self, _: &Stage) {
        let ledger = self.lock.try_lock().expect("the lock is free");
        ledger.expect(self.writes.get());
    }
}

#[derive(Default)]
struct Reentrant {
    lock: ReentrantMutex<RefCell<Ledger>>,
    writes: Count,
}

pub fn reentrant_mutex(stage: &mut Stage) {
    stage.play(Reentrant::default());
}

impl Scenario for Reentrant {
    const CAST: Cast = Cast::Both;

    fn thread_step(&self, actor: &mut Actor) {
        let lock = &self.lock;
        let taken = actor.attempt(|| lock.try_lock(), |t| lock.try_lock_for(t), || lock.lock());
        let Some(outer) = taken else { return };
        let mut writes = outer.borrow_mut().write(actor, &self.writes);
        if actor.rng.bool() {
            let inner = lock.try_lock().expect("its holder can take it again");
            writes = inner.borrow_mut().write(actor, &self.writes);
            actor.may_panic();
        }
        assert_eq!(outer.borrow().read(actor), writes, "exclusion");
        if actor.one_in(8) {
            ReentrantMutexGuard::unlock_fair(outer);
        }
    }

    fn audit(self, _: &Stage) {
        let ledger = self.lock.try_lock().expect("the lock is free");
        ledger.borrow().expect(self.writes.get());
    }
}

struct Shared<const RECURSIVE: bool> {
    lock: RwLock<RawRwLock<RECURSIVE>, Ledger>,
    writes: Count,
    /// Where writes are rare, the lock changes how it counts readers.
    steps_per_write: u32,
}

type Reading<'a, const R: bool> = RwLockReadGuard<'a, RawRwLock<R>, Ledger>;
type Upgradable<'a, const R: bool> = RwLockUpgradableReadGuard<'a, RawRwLock<R>, Ledger>;
type Writing<'a, const R: bool> = RwLockWriteGuard<'a, RawRwLock<R>, Ledger>;

pub fn rwlock<const RECURSIVE: bool>(stage: &mut Stage) {
    let steps_per_write = stage.rng.choice([1, 2, 4, 30, 300]).unwrap();
    stage.play(Shared::<RECURSIVE> {
        lock: RwLock::default(),
        writes: Count::default(),
        steps_per_write,
    });
}

/// Each method goes on from one kind of guard. `seen` is the number of writes under the guard
/// before it, which an upgrade or a downgrade must leave unchanged.
impl<const RECURSIVE: bool> Shared<RECURSIVE> {
    fn read(&self, mut guard: Reading<RECURSIVE>, seen: usize, actor: &mut Actor) {
        assert_eq!(guard.read(actor), seen, "exclusion");
        if RECURSIVE && actor.rng.bool() {
            assert_eq!(self.lock.read().read(actor), seen, "exclusion");
        }
        actor.may_panic();
        match actor.rng.u8(..16) {
            0 => Reading::unlock_fair(guard),
            1 => {
                Reading::bump(&mut guard);
                guard.read(actor);
            }
            _ => drop(guard),
        }
    }

    fn consider(&self, mut guard: Upgradable<RECURSIVE>, seen: usize, actor: &mut Actor) {
        assert_eq!(guard.read(actor), seen, "exclusion");
        actor.may_panic();
        match actor.rng.u8(..8) {
            0 => self.read(Upgradable::downgrade(guard), seen, actor),
            1 => Upgradable::unlock_fair(guard),
            2 => {
                Upgradable::bump(&mut guard);
                guard.read(actor);
            }
            _ => {
                let upgraded = match actor.patience() {
                    Patience::None => Upgradable::try_upgrade(guard),
                    Patience::For(timeout) => Upgradable::try_upgrade_for(guard, timeout),
                    Patience::Endless => Ok(Upgradable::upgrade(guard)),
                };
                match upgraded {
                    Ok(guard) => self.write(guard, seen, actor),
                    Err(guard) => guard.expect(seen),
                }
            }
        }
    }

    fn write(&self, mut guard: Writing<RECURSIVE>, seen: usize, actor: &mut Actor) {
        guard.expect(seen);
        let seen = guard.write(actor, &self.writes);
        actor.may_panic();
        match actor.rng.u8(..8) {
            0 => self.read(Writing::downgrade(guard), seen, actor),
            1 => self.consider(Writing::downgrade_to_upgradable(guard), seen, actor),
            2 => Writing::unlock_fair(guard),
            3 => {
                Writing::bump(&mut guard);
                guard.write(actor, &self.writes);
            }
            _ => drop(guard),
        }
    }
}

impl<const RECURSIVE: bool> Scenario for Shared<RECURSIVE> {
    const CAST: Cast = Cast::Both;

    fn thread_step(&self, actor: &mut Actor) {
        let lock = &self.lock;
        if actor.one_in(50) {
            // A long run of overlapping reads biases the lock towards readers.
            let _company = lock.try_read();
            (0..600).for_each(|_| drop(lock.try_read()));
        } else if !actor.one_in(self.steps_per_write) {
            let taken = actor.attempt(|| lock.try_read(), |t| lock.try_read_for(t), || lock.read());
            if let Some(guard) = taken {
                let seen = guard.writes();
                self.read(guard, seen, actor);
            }
        } else if actor.rng.bool() {
            let taken = actor.attempt(
                || lock.try_write(),
                |timeout| lock.try_write_for(timeout),
                || lock.write(),
            );
            if let Some(guard) = taken {
                let seen = guard.writes();
                self.write(guard, seen, actor);
            }
        } else if let Some(guard) = actor.attempt(
            || lock.try_upgradable_read(),
            |timeout| lock.try_upgradable_read_for(timeout),
            || lock.upgradable_read(),
        ) {
            let seen = guard.writes();
            self.consider(guard, seen, actor);
        }
    }

    fn audit(self, _: &Stage) {
        let ledger = self.lock.try_write().expect("the lock is free");
        ledger.expect(self.writes.get());
    }
}
