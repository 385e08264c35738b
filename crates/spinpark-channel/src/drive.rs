//! Runs a send or a receive to its end, for a thread or for a task.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use spinpark_core::{Caller, Condition, Waiting};

/// How a wait ended. It carries no message, since the wait loop would copy that many times over.
#[derive(PartialEq, Eq)]
pub(crate) enum Step {
    Done,
    /// The last look before a sleep found the channel ready. So each round follows another caller's
    /// progress.
    Again,
}

/// A send or a receive.
pub(crate) trait Operation: Condition<Output = Step> {
    type Result;

    /// The result, straight after [`Step::Done`].
    fn result(&mut self) -> Self::Result;

    /// Makes the next attempt a real one, whatever the slot that it was polling says.
    fn forget_watch(&mut self);

    #[cfg(feature = "tokio")]
    fn courtesy(&mut self) -> &mut crate::courtesy::Courtesy;
}

/// Blocks until the operation is done, or returns `false` at the deadline.
#[inline]
pub(crate) fn block(
    operation: &mut impl Operation,
    caller: Caller,
    deadline: Option<Instant>,
) -> bool {
    loop {
        match operation
            .attempt()
            .or_else(|| spinpark_core::wait(operation, caller, deadline))
        {
            Some(Step::Again) => operation.forget_watch(),
            step => return step.is_some(),
        }
    }
}

/// Polls the operation, and charges its end to tokio's cooperative budget.
#[inline]
pub(crate) fn poll<O: Operation>(
    mut waiting: Pin<&mut Waiting<O>>,
    context: &mut Context<'_>,
) -> Poll<O::Result> {
    #[cfg(feature = "tokio")]
    if !waiting.is_waiting() {
        let courtesy = waiting.as_mut().condition_mut().courtesy();
        ready!(courtesy.poll_turn(context));
    }
    while ready!(waiting.as_mut().poll(context)) == Step::Again {
        waiting.as_mut().condition_mut().forget_watch();
    }
    let operation = waiting.condition_mut();
    #[cfg(feature = "tokio")]
    operation.courtesy().charge();
    Poll::Ready(operation.result())
}
