//! Where waits are counted, and when they spin.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use spinpark_core::{Kind, Outcome, Reason, Rule};
use spinpark_testkit::{Line, guarded};
use spinpark_tokio::sync::{Mutex, RwLock, Semaphore};

use crate::Manual;

/// Checks that `$call` waits at the line of this invocation until `$held` is dropped.
macro_rules! is_counted_here {
    ($kind:expr, $held:expr, async $call:expr) => {
        let (line, held) = (Line::below(0), $held);
        let waiter = Manual::waiting($call);
        drop(held);
        drop(waiter.finish());
        assert_eq!(line.waits($kind, Outcome::Parked), 1);
    };
    ($kind:expr, $held:expr, $call:expr) => {
        let (line, held) = (Line::below(0), $held);
        thread::scope(|scope| {
            scope.spawn(|| drop($call));
            line.await_parked($kind);
            drop(held);
        });
        assert_eq!(line.waits($kind, Outcome::Parked), 1);
    };
}

#[test]
fn the_mutexs_waits_are_counted_at_their_callers() {
    let (kind, mutex) = (Kind::AsyncMutexLock, Arc::new(Mutex::new(())));
    let hold = || mutex.try_lock().unwrap();
    is_counted_here!(kind, hold(), async mutex.lock());
    is_counted_here!(kind, hold(), async mutex.clone().lock_owned());
    is_counted_here!(kind, hold(), mutex.blocking_lock());
    is_counted_here!(kind, hold(), mutex.clone().blocking_lock_owned());
}

#[test]
fn the_rwlocks_waits_are_counted_at_their_callers() {
    let (read, write) = (Kind::AsyncRwLockRead, Kind::AsyncRwLockWrite);
    let lock = Arc::new(RwLock::new(()));
    let hold = || lock.try_write().unwrap();
    is_counted_here!(read, hold(), async lock.read());
    is_counted_here!(read, hold(), async lock.clone().read_owned());
    is_counted_here!(read, hold(), lock.blocking_read());
    is_counted_here!(read, hold(), lock.clone().blocking_read_owned());
    is_counted_here!(write, hold(), async lock.write());
    is_counted_here!(write, hold(), async lock.clone().write_owned());
    is_counted_here!(write, hold(), lock.blocking_write());
    is_counted_here!(write, hold(), lock.clone().blocking_write_owned());
}

#[test]
fn the_semaphores_waits_are_counted_at_their_callers() {
    let (kind, pair) = (Kind::AsyncSemaphoreAcquire, Arc::new(Semaphore::new(2)));
    let hold = || pair.try_acquire_many(2).unwrap();
    is_counted_here!(kind, hold(), async pair.acquire());
    is_counted_here!(kind, hold(), async pair.acquire_many(2));
    is_counted_here!(kind, hold(), async pair.clone().acquire_owned());
    is_counted_here!(kind, hold(), async pair.clone().acquire_many_owned(2));
    is_counted_here!(kind, hold(), pair.blocking_acquire());
    is_counted_here!(kind, hold(), pair.blocking_acquire_many(2));
    is_counted_here!(kind, hold(), pair.clone().blocking_acquire_owned());
    is_counted_here!(kind, hold(), pair.clone().blocking_acquire_many_owned(2));
}

#[test]
fn a_task_spins_only_for_a_holder_on_another_thread() {
    const KIND: Kind = Kind::AsyncMutexLock;
    guarded(|| {
        for mutex in [Mutex::new(()), Mutex::new_fifo(())] {
            let line = Line::below(1);
            let give_up = || drop(Manual::waiting(mutex.lock()));
            let yields = || line.stats(KIND).of(Outcome::TimedOut).spin_yields;
            let held = mutex.blocking_lock();
            give_up();
            let site = line.site(KIND).unwrap();
            let spin = Some(Duration::from_micros(5));
            site.set_rule(Rule { spin, mode: None });

            let before = yields();
            give_up();
            assert_eq!(yields(), before);

            drop(held);
            let _held = thread::scope(|scope| scope.spawn(|| mutex.blocking_lock()).join());
            give_up();
            // With one CPU nothing spins.
            assert_eq!(yields() > before, site.reason() == Reason::Pinned);
        }
    });
}
