//! When a worker stays awake, and how.
//!
//! A runtime has one wait at a time. It begins when the last worker runs out of work, and is spent
//! in one of two ways.
//!
//! **A lone worker** hands the wait to the [`keeper`](super::keeper), whose loop polls the I/O
//! driver, the timers and the global queue in turn.
//!
//! **One of several** cannot do that: tokio wakes a sibling whenever a worker that was looking for
//! a task finds one, so the keeper would wake one at each turn. It spins in the park hook instead,
//! where it sees only the global queue, and where tokio counts it as looking for work and wakes
//! nobody in its place. That holds nothing back, because
//!
//! - it spins only while all its siblings sleep, so there are no local queues to steal from, and it
//!   stops when one has been awake for less time than a wake-up takes;
//! - it spins only while a sibling sleeps in the driver. A worker takes the driver as it goes to
//!   sleep, if it is free, so the driver is unattended only if the last worker awake came out of it
//!   and woke nobody. That worker was woken with the global queue empty, and such a wake-up does not
//!   end the runtime's wait, so no new spin begins. One case escapes this: a sibling that went to
//!   sleep just as this worker polled the driver between two tasks. Stable tokio does not show that,
//!   and I/O and timers then wait for the spin as they would for a task of the budget's length.
//!
//! Siblings are woken by tokio alone, as they would be without spinpark: one for each task that the
//! warm worker finds, unless one is on its way already. That sibling needs a CPU beside the worker's
//! and the sender's, or it queues behind them and parallel work starts late. So with two CPUs,
//! several workers stay cold. Keeping the sibling in its hook would save its wake-up, but nothing
//! could then call it in time when the warm worker meets a long task: even a kernel timer can cost
//! more to push back than a wake-up does.
//!
//! No thread or task of the user's waits for any of this state, so it is no wait protocol: it steers
//! speed and never results, and the atomics are `Relaxed`.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::{mem, thread};

use spinpark_core::{Caller, Reason, ShortLock, Wait, control, sys};
use tokio::runtime::{Handle, RuntimeFlavor, RuntimeMetrics};

/// What a worker does after its park hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    StayAwake,
    Sleep,
}

/// Where the runtime's wait is.
enum Phase {
    /// There is none.
    Working,
    /// There is none, and the next one may not spin.
    Cooling,
    /// It waits for the keeper to take it.
    Offered(Wait),
    /// The keeper or a worker's hook has it.
    Warm,
    /// It has parked, and the phase after it is `Cooling` if `then_cool`.
    Cold { wait: Wait, then_cool: bool },
}

/// The idle state of one runtime.
pub(super) struct Warmth {
    caller: Caller,
    metrics: RuntimeMetrics,
    workers: usize,
    /// Whether there are CPUs for a sender, a warm worker and the sibling that it may wake.
    has_room: bool,
    /// Whether the runtime's clock can be paused.
    pausable: bool,
    phase: ShortLock<Phase>,
    keeper: OnceLock<Waker>,
    parks: Arc<AtomicU64>,
}

impl Warmth {
    pub(super) fn new(caller: Caller, runtime: &Handle, parks: Arc<AtomicU64>) -> Warmth {
        let metrics = runtime.metrics();
        let workers = metrics.num_workers();
        Warmth {
            caller,
            metrics,
            workers,
            has_room: workers == 1
                || thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 2),
            pausable: runtime.runtime_flavor() == RuntimeFlavor::CurrentThread,
            phase: ShortLock::new(Phase::Working),
            keeper: OnceLock::new(),
            parks,
        }
    }

    /// The tasks that other threads have woken and no worker has taken yet.
    pub(super) fn queue_depth(&self) -> usize {
        self.metrics.global_queue_depth()
    }

    /// A worker has run out of work, and has raised the count of those `resting` to `place`.
    pub(super) fn before_park(&self, place: usize, resting: &AtomicUsize) -> Next {
        if place == self.workers
            && let Some(keeper) = self.keeper.get()
            && let Some(wait) = self.begin_wait()
            && self.stay_awake(wait, resting)
        {
            // tokio lets no worker sleep that has a task of its own.
            keeper.wake_by_ref();
            return Next::StayAwake;
        }
        self.parks.fetch_add(1, Relaxed);
        Next::Sleep
    }

    /// A worker that was told to sleep goes back to work.
    pub(super) fn after_sleep(&self) {
        if self.workers == 1 || self.queue_depth() > 0 {
            self.end_cold_wait();
        }
    }

    /// Begins the runtime's wait unless it has one, and returns it if it may spin.
    fn begin_wait(&self) -> Option<Wait> {
        let mut phase = self.phase.lock();
        let cooling = match *phase {
            Phase::Working => false,
            Phase::Cooling => true,
            _ => return None,
        };
        let mut wait = Wait::begin(self.caller);
        let has_room = self.has_room || wait.site().reason() == Reason::Pinned;
        if cooling || !has_room || wait.budget_left().is_zero() {
            wait.park();
            let then_cool = false;
            *phase = Phase::Cold { wait, then_cool };
            return None;
        }
        *phase = Phase::Warm;
        Some(wait)
    }

    /// Spends `wait`, or arranges for that. Returns `false` if the worker should sleep after all.
    fn stay_awake(&self, mut wait: Wait, resting: &AtomicUsize) -> bool {
        if self.workers == 1 {
            *self.phase.lock() = Phase::Offered(wait);
            return true;
        }
        let found = self.watch_queue(&mut wait, resting);
        if found {
            self.found_work(wait);
        } else {
            self.go_cold(wait);
        }
        found
    }

    /// Spins until the global queue has a task, the budget is spent, or a sibling is at work.
    fn watch_queue(&self, wait: &mut Wait, resting: &AtomicUsize) -> bool {
        // A sibling that tokio woke for nothing is back in its hook well within this. One that has
        // tasks to share would have had to wait twice as long for this worker to wake.
        let grace = control::park_cost() / 4;
        let mut all_rested_at = wait.elapsed();
        while self.queue_depth() == 0 {
            if resting.load(Relaxed) == self.workers {
                all_rested_at = wait.elapsed();
            }
            if wait.elapsed() - all_rested_at > grace || !wait.pause(1) {
                return false;
            }
        }
        true
    }

    /// For the keeper: the wait that it is to spend, if there is one. `waker` hears of the next.
    pub(super) fn take_offer(&self, waker: &Waker) -> Option<Wait> {
        // A spawned task's waker never changes.
        self.keeper.get_or_init(|| waker.clone());
        if self.workers > 1 {
            return None;
        }
        let mut phase = self.phase.lock();
        match mem::replace(&mut *phase, Phase::Warm) {
            Phase::Offered(wait) => Some(wait),
            other => {
                *phase = other;
                None
            }
        }
    }

    /// Ends a wait that was spun through.
    pub(super) fn found_work(&self, wait: Wait) {
        *self.phase.lock() = Phase::Working;
        wait.finish();
    }

    /// Lets the runtime sleep through the rest of `wait`.
    pub(super) fn go_cold(&self, mut wait: Wait) {
        wait.park();
        // With paused time, the keeper's last wake-up cuts the next sleep short. If that began a
        // new spin, the runtime would never sleep, and the clock never advance.
        let then_cool = self.pausable;
        *self.phase.lock() = Phase::Cold { wait, then_cool };
    }

    fn end_cold_wait(&self) {
        let mut phase = self.phase.lock();
        match mem::replace(&mut *phase, Phase::Working) {
            Phase::Cold {
                mut wait,
                then_cool,
            } => {
                if then_cool {
                    *phase = Phase::Cooling;
                }
                drop(phase);
                // tokio does not say when the signal came. A wake-up is half of a round trip.
                wait.signalled_at(sys::now() - control::park_cost().as_nanos() as u64 / 2);
                wait.finish();
            }
            other => *phase = other,
        }
    }
}
