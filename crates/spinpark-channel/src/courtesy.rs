//! How a task that has spent tokio's cooperative budget gives way.
//!
//! tokio's own way is a *deferred* wake, which comes only when this very thread returns to the
//! scheduler. The thread may instead be blocked in the next task, or in an executor of the caller's
//! own, where the budget is never renewed either. So an operation wakes itself at once, and when it
//! is polled again it goes ahead, with or without a budget.
//!
//! A worker that always has a task ready looks at its timers and I/O only once in 61 polls. With
//! several workers the wake rouses an idle one, which sees to them. A lone worker needs the deferred
//! wake, and gets it as a second step, when that is safe: a renewed budget shows that this waker
//! leads back to the scheduler, and a blocked neighbour would stop that worker anyway.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::runtime::Handle;
use tokio::task::coop;

/// How far one operation has got with giving way.
#[derive(Default)]
pub(crate) enum Courtesy {
    #[default]
    NotYet,
    /// It has woken the waker whose data is at this address.
    Woke(usize),
    Done,
}

impl Courtesy {
    /// Whether the operation may begin.
    #[inline]
    pub(crate) fn poll_turn(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if matches!(self, Courtesy::NotYet) && coop::has_budget_remaining() {
            return Poll::Ready(());
        }
        self.give_way(context)
    }

    #[cold]
    fn give_way(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let waker = context.waker().data().addr();
        match std::mem::replace(self, Courtesy::Done) {
            Courtesy::NotYet => {
                *self = Courtesy::Woke(waker);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            Courtesy::Woke(woken)
                if woken == waker && coop::has_budget_remaining() && has_one_worker() =>
            {
                // The first poll of `yield_now` is a deferred wake.
                pin!(tokio::task::yield_now()).poll(context)
            }
            Courtesy::Woke(_) | Courtesy::Done => Poll::Ready(()),
        }
    }

    /// Charges an operation that has ended, if any budget is left, and makes ready for the next.
    #[inline]
    pub(crate) fn charge(&mut self) {
        *self = Courtesy::NotYet;
        if coop::has_budget_remaining()
            && let Poll::Ready(charge) = coop::poll_proceed(&mut Context::from_waker(Waker::noop()))
        {
            // All that its destructor does is refund the charge.
            std::mem::forget(charge);
        }
    }
}

fn has_one_worker() -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_workers() == 1)
}
