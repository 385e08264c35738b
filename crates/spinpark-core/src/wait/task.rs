//! The wait loop for a task.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;

use super::patience::spin_on;
use super::{Arm, Condition, Seat, Wait};
use crate::Caller;

pin_project! {
    /// A future that waits for a [`Condition`]: it attempts, spins within the site's budget, and then
    /// suspends in the condition's line.
    ///
    /// Dropping it is safe at any point: the condition hears [`cancelled`](Condition::cancelled) or
    /// [`abandoned`](Condition::abandoned). After it has completed it may be polled again, for a new
    /// wait. A first attempt that succeeds is not counted as a wait.
    #[must_use = "futures do nothing unless polled"]
    pub struct Waiting<C: Condition> {
        condition: C,
        caller: Caller,
        wait: Option<Wait>,
        #[pin]
        seat: Seat,
    }

    impl<C: Condition> PinnedDrop for Waiting<C> {
        fn drop(this: Pin<&mut Self>) {
            this.cancel();
        }
    }
}

impl<C: Condition> Waiting<C> {
    /// A wait that begins when it is first polled.
    #[inline]
    pub fn new(condition: C, caller: Caller) -> Waiting<C> {
        Waiting {
            condition,
            caller,
            wait: None,
            seat: Seat::default(),
        }
    }

    /// The condition.
    #[inline]
    pub fn condition(&self) -> &C {
        &self.condition
    }

    /// The condition, which is not pinned.
    #[inline]
    pub fn condition_mut(self: Pin<&mut Self>) -> &mut C {
        self.project().condition
    }

    /// Whether a wait has begun and not ended.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.wait.is_some()
    }

    /// Gives up the wait in progress, as dropping the future would.
    #[inline]
    pub fn cancel(self: Pin<&mut Self>) {
        if self.is_waiting() {
            self.leave();
        }
    }

    #[cold]
    fn leave(self: Pin<&mut Self>) {
        let this = self.project();
        let Some(mut wait) = this.wait.take() else {
            return;
        };
        let token = this
            .seat
            .leave(&mut wait, |queue| this.condition.cancelled(queue));
        wait.time_out();
        if let Some(token) = token {
            this.condition.abandoned(token);
        }
    }

    #[cold]
    fn poll_slow(self: Pin<&mut Self>, waker: &Waker) -> Poll<C::Output> {
        let mut this = self.project();
        let wait = this.wait.get_or_insert_with(|| Wait::begin(*this.caller));
        let output = loop {
            if this.seat.is_taken() {
                let Some(token) = this.seat.as_mut().poll(wait, waker) else {
                    return Poll::Pending;
                };
                if let Some(output) = this.condition.woken(token) {
                    break output;
                }
                wait.resume();
            }
            if let Some(output) = spin_on(wait, this.condition) {
                break output;
            }
            let place = match this.seat.as_mut().take(this.condition, wait, waker) {
                Arm::Ready(output) => break output,
                Arm::Wait(place) => place,
            };
            if !place.spin || wait.spin(|| this.seat.released()).is_none() {
                wait.park();
                return Poll::Pending;
            }
        };
        if let Some(wait) = this.wait.take() {
            wait.finish();
        }
        Poll::Ready(output)
    }
}

impl<C: Condition> Future for Waiting<C> {
    type Output = C::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<C::Output> {
        if !self.is_waiting()
            && let Some(output) = self.as_mut().condition_mut().attempt()
        {
            return Poll::Ready(output);
        }
        self.poll_slow(context.waker())
    }
}
