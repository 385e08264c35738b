//! How long tasks may spin for results on this worker before the scheduler has its turn.
//!
//! A spinning task holds up its worker's other tasks, timers and I/O. So a thread has a short
//! allowance. When it is spent its tasks yield, and tokio polls them again only after it has run what
//! else was ready and polled its drivers. That completes a round, which renews the allowance.
//!
//! Several tasks that yield in one round overlap their waits by taking turns, which beats spinning for
//! each in turn. Each turn then has an allowance of its own, for results that come sooner than another
//! turn would.

use std::cell::Cell;
use std::pin::pin;
use std::task::Context;
use std::time::Duration;

use spinpark_core::Wait;

use crate::budget::has_siblings;

/// About half of what it takes a sleeping worker to notice a socket.
const PER_ROUND: Duration = Duration::from_micros(4);

/// One of several workers has this many times as much for a run of quick results. Its siblings see to
/// timers and I/O, and tokio wakes an idle one at each yield, which costs more than the whole allowance.
const WITH_SIBLINGS: u32 = 8;

/// About what it costs a task to get in line, yield and be woken.
const BRIEF: Duration = Duration::from_nanos(500);

thread_local! {
    /// Whether several tasks yielded in the last round.
    static TAKING_TURNS: Cell<bool> = const { Cell::new(false) };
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
    } else if TAKING_TURNS.get() {
        LEFT.get().min(BRIEF) * u32::from(yielded.is_none())
    } else {
        LEFT.get().min(PER_ROUND)
    };
    let start = wait.elapsed();
    while !done() && wait.elapsed() - start < left && wait.pause(1) {}
    LEFT.set(LEFT.get().saturating_sub(wait.elapsed() - start));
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
    let begins_round = round == ROUND.get();
    if begins_round {
        ROUND.set(Round(round.0.wrapping_add(1)));
        TAKING_TURNS.set(YIELDED.take() > 1);
    }
    if TAKING_TURNS.get() {
        LEFT.set(PER_ROUND);
    } else if begins_round {
        LEFT.set(PER_ROUND * if has_siblings() { WITH_SIBLINGS } else { 1 });
    }
    begins_round && !TAKING_TURNS.get()
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use std::task::Waker;

    use super::*;

    #[test]
    fn tasks_take_turns_while_several_yield_and_each_turn_has_an_allowance() {
        let context = &mut Context::from_waker(Waker::noop());
        for round in [(); 3].map(|()| yield_task(context)) {
            LEFT.set(Duration::ZERO);
            assert!(!resume(round));
            assert_eq!((TAKING_TURNS.get(), LEFT.get()), (true, PER_ROUND));
        }
        let round = yield_task(context);
        assert!(resume(round) && !TAKING_TURNS.get());
        LEFT.set(Duration::ZERO);
        assert!(!resume(round));
        assert_eq!(LEFT.get(), Duration::ZERO);
    }
}
