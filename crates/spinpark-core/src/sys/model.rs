//! The platform as loom sees it. Build with `RUSTFLAGS="--cfg spinpark_loom"`.
//!
//! The real queue, its lock and the wait loop run on top of a modelled futex. The clock stands
//! still, and a timed sleep times out at once, wherever the scheduler has placed it.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

pub use loom::cell::UnsafeCell;
use loom::sync::atomic::{Ordering, fence};
pub use loom::{cell, future, sync, thread};

use super::model_atomic::{self, AtomicU32};
use crate::pause::YIELD_NANOS;

/// What time would decide in a real run.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// How many times a wait pauses and looks again before it parks.
    pub polls: u64,
    /// Whether every waiter has waited long enough for a fair hand-off.
    pub overdue: bool,
}

// loom runs all threads of a model on the thread that called it.
thread_local! {
    static SETTING: Cell<Setting> = const { Cell::new(Setting { polls: 0, overdue: false }) };
    static SLEEPERS: RefCell<Vec<(usize, thread::Thread)>> = const { RefCell::new(Vec::new()) };
}

/// Explores `model` with a budget of zero and above zero, with and without overdue waiters.
pub fn check(model: impl Fn() + Copy + Send + Sync + 'static) {
    for (polls, overdue) in [(0, false), (1, false), (0, true)] {
        check_with(Setting { polls, overdue }, model);
    }
}

/// Explores a larger `model` with a budget of zero and one preemption, beside the switches at each
/// sleep and yield. Two take minutes: for those, set `LOOM_MAX_PREEMPTIONS`.
pub fn check_three_threads(model: impl Fn() + Copy + Send + Sync + 'static) {
    for overdue in [false, true] {
        check_up_to(1, Setting { polls: 0, overdue }, model);
    }
}

/// Explores `model` under one setting, with at most two preemptions in an execution unless
/// `LOOM_MAX_PREEMPTIONS` says otherwise.
pub fn check_with(setting: Setting, model: impl Fn() + Send + Sync + 'static) {
    check_up_to(2, setting, model);
}

/// As [`check_with`], with another default number of preemptions.
pub fn check_up_to(preemptions: usize, setting: Setting, model: impl Fn() + Send + Sync + 'static) {
    // The queue and other statics belong to one model at a time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    SETTING.set(setting);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 5_000;
    builder.check(move || {
        model_atomic::begin_execution();
        SLEEPERS.take();
        crate::queue::reset();
        model();
    });
}

/// The setting of the model that is running.
pub fn setting() -> Setting {
    SETTING.get()
}

pub(crate) fn budget() -> u64 {
    SETTING.get().polls * YIELD_NANOS
}

pub(crate) fn overdue() -> bool {
    SETTING.get().overdue
}

pub(crate) fn sleep(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
    // The kernel compares the latest value, which in loom only a read-modify-write sees. No other
    // thread runs between it and the push, just as the kernel's own lock ensures.
    if word.fetch_add(0, Ordering::Relaxed) != expected {
        return true;
    }
    if deadline.is_some() {
        return false;
    }
    SLEEPERS.with_borrow_mut(|all| all.push((std::ptr::from_ref(word).addr(), thread::current())));
    let me = thread::current().id();
    while SLEEPERS.with_borrow(|all| all.iter().any(|(_, sleeper)| sleeper.id() == me)) {
        thread::park();
    }
    true
}

pub(crate) fn wake(word: *const AtomicU32) {
    let sleeper = SLEEPERS.with_borrow_mut(|all| {
        let first = all.iter().position(|(address, _)| *address == word.addr())?;
        Some(all.remove(first).1)
    });
    if let Some(sleeper) = sleeper {
        sleeper.unpark();
    }
}

/// The clock, which stands still.
pub fn now() -> u64 {
    1_000_000_000
}

pub(crate) fn pause() {}

/// No CPU is known.
pub fn cpu() -> Option<usize> {
    None
}

pub(crate) fn confined_to_one_cpu() -> bool {
    false
}

/// The pair is always available.
pub fn fences_available() -> bool {
    true
}

/// Modelled by what the pair guarantees.
pub fn light_fence() {
    fence(Ordering::SeqCst);
}

/// Modelled by what the pair guarantees.
pub fn heavy_fence() {
    fence(Ordering::SeqCst);
}
