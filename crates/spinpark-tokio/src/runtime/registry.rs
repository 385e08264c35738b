//! The readings of every adaptive runtime. Runtimes with one label are added up.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};

use spinpark_core::readings::{self, Reading, Value};

use super::warmth::Warmth;

/// A label outlives its runtimes, so that the next one goes on with its count, until there are
/// this many.
const MAX_KEPT: usize = 256;

#[derive(Default)]
struct Entry {
    parks: Arc<AtomicU64>,
    runtimes: Vec<Weak<Warmth>>,
}

impl Entry {
    /// Forgets the runtimes that have shut down, and returns whether any is left.
    fn prune(&mut self) -> bool {
        self.runtimes.retain(|runtime| runtime.strong_count() > 0);
        !self.runtimes.is_empty()
    }
}

fn entries() -> MutexGuard<'static, BTreeMap<String, Entry>> {
    static ENTRIES: Mutex<BTreeMap<String, Entry>> = Mutex::new(BTreeMap::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lists a runtime under `label`. `make` is given the counter of that label's parks.
pub(super) fn enrol(label: String, make: impl FnOnce(Arc<AtomicU64>) -> Warmth) -> Arc<Warmth> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| readings::register(read));

    let mut entries = entries();
    if entries.len() >= MAX_KEPT {
        entries.retain(|_, entry| entry.prune());
    }
    let entry = entries.entry(label).or_default();
    entry.prune();
    let warmth = Arc::new(make(entry.parks.clone()));
    entry.runtimes.push(Arc::downgrade(&warmth));
    warmth
}

fn read() -> Vec<Reading> {
    // Copied out, since letting go of a runtime may run the destructors of its hooks.
    let listed: Vec<(String, u64, Vec<Weak<Warmth>>)> = entries()
        .iter()
        .map(|(label, entry)| {
            (
                label.clone(),
                entry.parks.load(Relaxed),
                entry.runtimes.clone(),
            )
        })
        .collect();
    let readings = listed.into_iter().flat_map(|(label, parks, runtimes)| {
        let alive = runtimes.iter().filter_map(Weak::upgrade);
        let depth: usize = alive.map(|runtime| runtime.queue_depth()).sum();
        [
            Reading {
                name: "spinpark_worker_parks_total",
                help: "Times that a worker of this runtime went to sleep for lack of work.",
                label: Some(("runtime", label.clone())),
                value: Value::Counter(parks),
            },
            Reading {
                name: "spinpark_worker_queue_depth",
                help: "Tasks in this runtime's global queue, which no worker has taken yet.",
                label: Some(("runtime", label)),
                value: Value::Gauge(depth as f64),
            },
        ]
    });
    readings.collect()
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use spinpark_core::{Kind, Outcome};
    use spinpark_testkit::{Line, eventually};
    use tokio::runtime::Builder;

    use super::*;
    use crate::{BuilderExt, ParkHooks};

    #[test]
    fn workers_that_fall_asleep_before_the_runtime_is_listed_count_as_asleep() {
        static SLEEPS: AtomicU64 = AtomicU64::new(0);
        let hooks = ParkHooks::new().on_thread_park(|| _ = SLEEPS.fetch_add(1, Relaxed));
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(8);

        let held = entries();
        let line = Line::below(1);
        let building = std::thread::spawn(move || builder.build_adaptive_with(hooks));
        eventually(|| SLEEPS.load(Relaxed) >= 8);
        drop(held);

        let runtime = building.join().unwrap().unwrap();
        eventually(|| {
            runtime.block_on(runtime.spawn(async {})).unwrap();
            line.waits(Kind::WorkerIdle, Outcome::Parked) > 0
        });
    }
}
