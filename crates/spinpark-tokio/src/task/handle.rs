//! Awaiting a job's result: spin, then take turns with the scheduler, then suspend.
//!
//! A task that yields is in the job's line all the same. Its deferred wake comes only when this very
//! thread returns to the scheduler, and the thread may instead be blocked in another task, or in an
//! executor of the caller's own.

use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use spinpark_core::{Arm, Caller, Kind, Seat, Wait, sys};

use super::JoinError;
use super::allowance::{self, Round};
use super::job::Promise;
use super::pool::Load;
use super::registry;
use crate::budget::{self, Yielded};

/// Awaits the result of [`spawn_blocking`](super::spawn_blocking). Dropping it lets the job run on.
///
/// ```
/// # use spinpark_tokio::task::spawn_blocking;
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let (sum, product) = (spawn_blocking(|| 2 + 3), spawn_blocking(|| 2 * 3));
/// assert_eq!((sum.await.unwrap(), product.await.unwrap()), (5, 6));
/// # });
/// ```
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel-safe: the result stays in the handle until a poll returns it.
pub struct JoinHandle<T> {
    /// Declared before the promise, so that it leaves the line before the job's address is freed.
    seat: Option<Pin<Box<Seat>>>,
    /// `None` once the result has been returned.
    promise: Option<Promise<T>>,
    location: &'static Location<'static>,
    wait: Option<Wait>,
    yielded: Option<Round>,
    for_budget: Yielded,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(promise: Promise<T>, location: &'static Location<'static>) -> JoinHandle<T> {
        JoinHandle {
            seat: None,
            promise: Some(promise),
            location,
            wait: None,
            yielded: None,
            for_budget: Yielded::No,
        }
    }

    /// Keeps the job from starting. One that has started runs to its end and gives its result.
    pub fn abort(&self) {
        self.promise.iter().for_each(Promise::abort);
    }

    /// Whether the job has ended, so that awaiting it would not wait.
    pub fn is_finished(&self) -> bool {
        self.promise.as_ref().is_none_or(Promise::is_done)
    }

    /// Ready once the job is done.
    fn poll_done(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(promise) = self
            .promise
            .as_mut()
            .filter(|it| self.wait.is_some() || !it.is_done())
        else {
            return Poll::Ready(());
        };
        let caller = Caller {
            kind: Kind::PoolJoin,
            location: self.location,
        };
        let wait = self.wait.get_or_insert_with(|| Wait::begin(caller));
        allowance::spin(wait, self.yielded.take(), || promise.is_done());
        if promise.is_done() {
            return Poll::Ready(());
        }

        let mut seat = self
            .seat
            .get_or_insert_with(|| Box::pin(Seat::default()))
            .as_mut();
        // A wake-up for an earlier job at this address empties the seat, and means nothing.
        seat.as_mut().poll(wait, context.waker());
        if !seat.is_taken()
            && let Arm::Ready(()) = seat.take(promise, wait, context.waker())
        {
            return Poll::Ready(());
        }
        let load = (!wait.budget_left().is_zero()).then(registry::load);
        if load.is_none_or(|load| load == Load::Heavy) {
            wait.park();
            promise.stop_watching();
        } else {
            wait.catch_up_spinning();
            wait.share_cpu(sys::now(), || load == Some(Load::Calm));
            self.yielded = Some(allowance::yield_task(context));
        }
        Poll::Pending
    }

    /// Leaves the line, and returns the wait, if there was one.
    fn end_wait(&mut self) -> Option<Wait> {
        let mut wait = self.wait.take()?;
        if let Some(mut seat) = self.seat.take() {
            wait.signalled_at(sys::now());
            seat.as_mut().leave(&mut wait, |_| {});
        }
        Some(wait)
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let owes_yield = self.for_budget.is_owed(context.waker());
        ready!(self.poll_done(context));
        if owes_yield {
            self.for_budget.yield_task(context);
            return Poll::Pending;
        }
        budget::charge();
        self.end_wait().into_iter().for_each(Wait::finish);
        let outcome = self.promise.take().and_then(|mut promise| promise.take());
        Poll::Ready(outcome.expect("JoinHandle polled after completion"))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        self.end_wait().into_iter().for_each(Wait::time_out);
        if !self.is_finished() {
            registry::cover_each();
        }
    }
}

impl<T> Unpin for JoinHandle<T> {}
impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("finished", &self.is_finished())
            .finish()
    }
}
