//! How long tasks may spin for results on this worker before the scheduler has its turn.
//!
//! A spinning task holds up its worker's other tasks, timers and I/O. So all tasks of a thread share
//! one short allowance. When it is spent they yield, and tokio polls them again only after it has run
//! what else was ready and polled its drivers. That completes a round, which renews the allowance.

use std::cell::Cell;
use std::pin::pin;
use std::task::Context;
use std::time::Duration;

use spinpark_core::Wait;

/// About half of what it takes a sleeping worker to notice a socket.
const PER_ROUND: Duration = Duration::from_micros(4);

thread_local! {
    static LEFT: Cell<Duration> = const { Cell::new(PER_ROUND) };
    static ROUND: Cell<Round> = const { Cell::new(Round(0)) };
    /// How many have yielded in this round.
    static YIELDED: Cell<u32> = const { Cell::new(0) };
}

/// The round in which a task yielded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Round(u32);

/// Spins until `done`, or until the budget or the allowance is spent. `yielded` is the round in which
/// this wait last yielded, if that is what it comes back from.
#[inline]
pub(super) fn spin(wait: &mut Wait, yielded: Option<Round>, done: impl Fn() -> bool) {
    match yielded.map(resume) {
        Some(true) => wait.catch_up_spinning(),
        Some(false) => wait.catch_up(),
        None => {}
    }
    // A model's executions must not depend on the ones before. Its first stretch is empty.
    let left = if cfg!(spinpark_loom) {
        PER_ROUND * u32::from(yielded.is_some())
    } else {
        LEFT.get()
    };
    let start = wait.elapsed();
    while !done() && wait.elapsed() - start < left && wait.pause(1) {}
    LEFT.set(left.saturating_sub(wait.elapsed() - start));
}

/// Has the task polled again once the scheduler has had its turn.
pub(super) fn yield_task(context: &mut Context<'_>) -> Round {
    // The first poll of `yield_now` is the only public way to a deferred wake.
    let _ = pin!(tokio::task::yield_now()).poll(context);
    YIELDED.set(YIELDED.get().saturating_add(1));
    ROUND.get()
}

/// A task that yielded in `round` is back. Returns whether it was the only one.
fn resume(round: Round) -> bool {
    if round != ROUND.get() {
        return false;
    }
    ROUND.set(Round(round.0.wrapping_add(1)));
    // Several tasks overlap their waits by taking turns, which beats spinning for each in turn.
    let alone = YIELDED.take() == 1;
    LEFT.set(if alone { PER_ROUND } else { Duration::ZERO });
    alone
}
