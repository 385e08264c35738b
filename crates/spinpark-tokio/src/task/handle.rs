//! Awaiting a job's result: spin, then take turns with the scheduler, then suspend.

use std::fmt;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use spinpark_core::{Caller, Kind, Wait, Waiting};
use tokio::task::coop;

use super::JoinError;
use super::allowance::{self, Round};
use super::job::Promise;

/// Awaits the result of [`spawn_blocking`](super::spawn_blocking). Dropping it lets the job run on.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` is cancel-safe: the result stays in the handle until a poll returns it.
pub struct JoinHandle<T> {
    stage: Stage<T>,
    location: &'static Location<'static>,
}

enum Stage<T> {
    Polling {
        promise: Promise<T>,
        wait: Option<Wait>,
        yielded: Option<Round>,
    },
    Suspended(Pin<Box<Waiting<Promise<T>>>>),
    Returned,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(promise: Promise<T>, location: &'static Location<'static>) -> JoinHandle<T> {
        JoinHandle {
            stage: Stage::Polling {
                promise,
                wait: None,
                yielded: None,
            },
            location,
        }
    }

    fn promise(&self) -> Option<&Promise<T>> {
        match &self.stage {
            Stage::Polling { promise, .. } => Some(promise),
            Stage::Suspended(waiting) => Some(waiting.condition()),
            Stage::Returned => None,
        }
    }

    /// Keeps the job from starting. One that has started runs to its end and gives its result.
    pub fn abort(&self) {
        self.promise().inspect(|promise| promise.abort());
    }

    /// Whether the job has ended, so that awaiting it would not wait.
    pub fn is_finished(&self) -> bool {
        self.promise().is_none_or(Promise::is_done)
    }

    fn poll_stage(&mut self, context: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        let caller = Caller {
            kind: Kind::PoolJoin,
            location: self.location,
        };
        if let Stage::Polling {
            promise,
            wait,
            yielded,
        } = &mut self.stage
        {
            if wait.is_some() || !promise.is_done() {
                let spinning = wait.get_or_insert_with(|| Wait::begin(caller));
                ready!(spin(spinning, yielded, &|| promise.is_done(), context));
            }
            if let Some(outcome) = promise.take() {
                wait.take().into_iter().for_each(Wait::finish);
                return Poll::Ready(outcome);
            }
            if let Stage::Polling {
                promise,
                wait: Some(wait),
                ..
            } = std::mem::replace(&mut self.stage, Stage::Returned)
            {
                let mut waiting = Box::pin(Waiting::new(promise, caller));
                waiting.as_mut().continue_wait(wait);
                self.stage = Stage::Suspended(waiting);
            }
        }
        match &mut self.stage {
            Stage::Suspended(waiting) => waiting.as_mut().poll(context),
            _ => panic!("JoinHandle polled after completion"),
        }
    }
}

/// Spins until the job is done or the budget is spent, and yields whenever the allowance is.
fn spin(
    wait: &mut Wait,
    yielded: &mut Option<Round>,
    done: &dyn Fn() -> bool,
    context: &mut Context<'_>,
) -> Poll<()> {
    match yielded.take().map(allowance::resume) {
        Some(true) => wait.catch_up_spinning(),
        Some(false) => wait.catch_up(),
        None => {}
    }
    let start = wait.elapsed();
    let end = start + allowance::left();
    let mut pending = !done();
    while pending && wait.elapsed() < end && wait.pause(1) {
        pending = !done();
    }
    allowance::spend(wait.elapsed() - start);
    if pending && !wait.budget_left().is_zero() {
        wait.catch_up_spinning();
        *yielded = Some(allowance::yield_task(context));
        return Poll::Pending;
    }
    Poll::Ready(())
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let budget = ready!(coop::poll_proceed(context));
        let outcome = ready!(self.poll_stage(context));
        budget.made_progress();
        self.stage = Stage::Returned;
        Poll::Ready(outcome)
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
