//! Runs a send or a receive to its end, for a thread or for a task.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use spinpark_core::{Caller, Condition, Waiting};

/// A condition whose wait may end in `None`, for "try again". That happens when the last look before
/// a sleep finds the channel ready, so each round follows another caller's progress.
pub(crate) trait Operation: Condition<Output = Option<Self::Result>> {
    type Result;

    /// Makes the next attempt a real one, whatever the slot that it was polling says.
    fn forget_watch(&mut self);
}

/// Blocks until the operation ends, or returns `None` at the deadline.
#[inline]
pub(crate) fn block<O: Operation>(
    operation: &mut O,
    caller: Caller,
    deadline: Option<Instant>,
) -> Option<O::Result> {
    loop {
        let output = operation
            .attempt()
            .or_else(|| spinpark_core::wait(operation, caller, deadline))?;
        if output.is_some() {
            return output;
        }
        operation.forget_watch();
    }
}

/// Polls the operation, and charges its end to tokio's cooperative budget.
#[inline]
pub(crate) fn poll<O: Operation>(
    mut waiting: Pin<&mut Waiting<O>>,
    context: &mut Context<'_>,
) -> Poll<O::Result> {
    #[cfg(feature = "tokio")]
    let budget = ready!(tokio::task::coop::poll_proceed(context));
    loop {
        if let Some(result) = ready!(waiting.as_mut().poll(context)) {
            #[cfg(feature = "tokio")]
            budget.made_progress();
            return Poll::Ready(result);
        }
        waiting.as_mut().condition_mut().forget_watch();
    }
}
