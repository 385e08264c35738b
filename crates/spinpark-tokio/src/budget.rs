//! tokio's cooperative budget, without trusting that tokio is the executor.
//!
//! tokio makes a task without budget yield by a deferred wake, which comes when the thread is back in
//! the scheduler and has polled timers and I/O. Under another executor's `block_on` inside a task,
//! neither that wake nor a new budget ever comes. So a request yields once at most, and defers only a
//! kind of waker that has been seen to come back with a new budget. Any other is woken at once.
//!
//! A combinator with wakers of its own, such as `FuturesUnordered`, hides who polls it. Once one has
//! run as a task, the same type under a nested `block_on` can hang here, as on tokio's own types.
//! Waking at once every time, as the channel does, would rouse an idle worker in every 128 turns.

use std::cell::Cell;
use std::ptr;
use std::task::{Context, Poll, Waker};

use tokio::runtime::Handle;
use tokio::task::coop;

/// The address of a waker's vtable, which tells executors apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WakerKind(usize);

impl WakerKind {
    fn of(waker: &Waker) -> WakerKind {
        WakerKind(ptr::from_ref(waker.vtable()).addr())
    }
}

thread_local! {
    /// The last kind that came back with a new budget.
    static RETURNS_TO_TOKIO: Cell<WakerKind> = const { Cell::new(WakerKind(0)) };
}

/// Charges the budget, if any is left.
#[inline]
pub(crate) fn charge() {
    // Dropping the receipt would refund the charge, or cost a call to find that it must not.
    std::mem::forget(coop::poll_proceed(&mut Context::from_waker(Waker::noop())));
}

/// Makes `attempt` if there is a budget, and charges that if it succeeds. This visits tokio's
/// thread-local once, where asking first and charging afterwards would do so twice.
#[inline(always)]
pub(crate) fn charge_for(attempt: impl FnOnce() -> bool) -> bool {
    let Poll::Ready(receipt) = coop::poll_proceed(&mut Context::from_waker(Waker::noop())) else {
        return false;
    };
    // Dropping the receipt refunds the charge.
    attempt().then(|| std::mem::forget(receipt)).is_some()
}

/// Whether the current runtime has several workers.
pub(crate) fn has_siblings() -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_workers() > 1)
}

/// Whether a request has let other tasks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yielded {
    No,
    /// It has woken itself, and has not been polled since.
    OnTrial(WakerKind),
    Yes,
}

impl Yielded {
    /// Begins a poll. Returns whether the request has to yield before it may succeed.
    #[inline]
    pub(crate) fn is_owed(&mut self, waker: &Waker) -> bool {
        match std::mem::replace(self, Yielded::Yes) {
            Yielded::No => return !coop::has_budget_remaining(),
            Yielded::OnTrial(kind) => {
                if kind == WakerKind::of(waker) && coop::has_budget_remaining() {
                    RETURNS_TO_TOKIO.set(kind);
                }
            }
            Yielded::Yes => {}
        }
        false
    }

    /// Has a task without budget polled again.
    pub(crate) fn yield_task(&mut self, context: &mut Context<'_>) {
        let kind = WakerKind::of(context.waker());
        if kind != RETURNS_TO_TOKIO.get() || coop::poll_proceed(context).is_ready() {
            self.wake_at_once(context.waker());
        }
    }

    /// As `yield_task`, for one that others wait for. No other worker could take it over from a
    /// deferred wake if this one blocked.
    pub(crate) fn yield_holder(&mut self, context: &mut Context<'_>) {
        if has_siblings() {
            self.wake_at_once(context.waker());
        } else {
            self.yield_task(context);
        }
    }

    fn wake_at_once(&mut self, waker: &Waker) {
        *self = Yielded::OnTrial(WakerKind::of(waker));
        waker.wake_by_ref();
    }
}
