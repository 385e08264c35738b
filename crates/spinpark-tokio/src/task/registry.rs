//! Which pool belongs to which runtime. tokio has no place to keep one, so threads remember it.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

use spinpark_core::readings::{self, Reading, Value};
use tokio::runtime::{Handle, Id};

use super::pool::{Load, Pool, Start};

/// A pool lives while a runner serves it or a thread remembers it. It does not hold its runtime.
static POOLS: Mutex<Vec<(Id, Weak<Pool>)>> = Mutex::new(Vec::new());

static RUNNERS_STARTED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAST_USED: Cell<Option<(Id, Arc<Pool>)>> = const { Cell::new(None) };
}

/// Calls `action` with the pool of the current runtime.
///
/// # Panics
///
/// Outside a runtime.
#[track_caller]
pub(super) fn with_pool<R>(action: impl FnOnce(&Arc<Pool>) -> R) -> R {
    let runtime = Handle::current().id();
    let remembered = LAST_USED
        .try_with(Cell::take)
        .ok()
        .flatten()
        .filter(|(id, _)| *id == runtime);
    let entry = remembered.unwrap_or_else(|| (runtime, pool_of(runtime)));
    let result = action(&entry.1);
    // A thread that is exiting remembers nothing.
    let _ = LAST_USED.try_with(|last| last.set(Some(entry)));
    result
}

/// The load on the pool that this thread used last, which is most likely that of the job it awaits.
pub(super) fn load() -> Load {
    let last = LAST_USED.try_with(Cell::take).ok().flatten();
    let load = last.as_ref().map_or(Load::Calm, |(_, pool)| pool.load());
    let _ = LAST_USED.try_with(|slot| slot.set(last));
    load
}

/// Gives each job that is queued in the current runtime, if there is one, a runner of its own.
#[cold]
pub(super) fn cover_each() {
    if Handle::try_current().is_ok() {
        with_pool(Pool::cover_each);
    }
}

#[cold]
fn pool_of(runtime: Id) -> Arc<Pool> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| readings::register(read));
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    pools.retain(|(_, pool)| pool.strong_count() > 0);
    let known = pools
        .iter()
        .filter(|(id, _)| *id == runtime)
        .find_map(|(_, pool)| pool.upgrade());
    known.unwrap_or_else(|| {
        let pool = Pool::new(launch);
        pools.push((runtime, Arc::downgrade(&pool)));
        pool
    })
}

/// Only those who submit to a pool, and its runners, launch: all are in its runtime's context.
fn launch(start: Start) {
    RUNNERS_STARTED.fetch_add(1, Relaxed);
    tokio::task::spawn_blocking(move || start.run());
}

fn read() -> Vec<Reading> {
    vec![Reading {
        name: "spinpark_pool_threads_started_total",
        help: "Times that a blocking job found no thread awake, so that tokio had to wake or create one.",
        label: None,
        value: Value::Counter(RUNNERS_STARTED.load(Relaxed)),
    }]
}
