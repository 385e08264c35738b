//! The future behind `lock`, `read`, `acquire` and the like.
//!
//! It is written out so that taking a free lock is inlined into the caller. The poll of an `async`
//! block is not, and fetching its guard from memory costs as much as taking the lock.

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use spinpark_core::{Caller, Kind};

use super::engine::Closed;
use super::held::{Held, Lock};

impl<P: Deref<Target: Lock>> Held<P> {
    /// Waits for the permits, at the caller's site, and lets `finish` make a guard of them.
    #[inline]
    #[track_caller]
    pub(super) fn take<G>(
        lock: P,
        permits: u32,
        kind: Kind,
        finish: impl Fn(Result<Held<P>, Closed>) -> G,
    ) -> impl Future<Output = G> {
        Take {
            lock: Some(lock),
            permits,
            caller: Caller::here(kind),
            wait: |lock: P, permits, caller| async move {
                lock.engine().acquire(permits, caller).await?;
                Ok(lock)
            },
            waiting: None,
            finish,
        }
    }
}

pin_project! {
    struct Take<P, Wait, Waiting, Finish> {
        // Until the first poll.
        lock: Option<P>,
        permits: u32,
        caller: Caller,
        // Makes `waiting`, whose type has no name.
        wait: Wait,
        #[pin]
        waiting: Option<Waiting>,
        finish: Finish,
    }
}

impl<P, Wait, Waiting, Finish> Take<P, Wait, Waiting, Finish>
where
    Wait: Fn(P, u32, Caller) -> Waiting,
    Waiting: Future<Output = Result<P, Closed>>,
{
    /// The first poll passes the `lock`.
    #[inline(never)]
    fn poll_slow(
        self: Pin<&mut Self>,
        lock: Option<P>,
        context: &mut Context<'_>,
    ) -> Poll<Result<P, Closed>> {
        let mut this = self.project();
        if let Some(lock) = lock {
            let waiting = (this.wait)(lock, *this.permits, *this.caller);
            this.waiting.set(Some(waiting));
        }
        let waiting = this.waiting.as_pin_mut();
        waiting.expect("polled after completion").poll(context)
    }
}

impl<P, Wait, Waiting, Finish, G> Future for Take<P, Wait, Waiting, Finish>
where
    P: Deref<Target: Lock>,
    Wait: Fn(P, u32, Caller) -> Waiting,
    Waiting: Future<Output = Result<P, Closed>>,
    Finish: Fn(Result<Held<P>, Closed>) -> G,
{
    type Output = G;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<G> {
        let this = self.as_mut().project();
        let permits = *this.permits;
        let taken = match this.lock.take() {
            Some(lock) if lock.engine().acquire_at_once(permits) => Ok(lock),
            lock => ready!(self.as_mut().poll_slow(lock, context)),
        };
        Poll::Ready((self.finish)(taken.map(|lock| Held::new(lock, permits))))
    }
}
