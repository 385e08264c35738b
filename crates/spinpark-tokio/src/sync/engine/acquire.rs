//! One request for permits, by a task or by a thread.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;
use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::sys::atomic::Ordering::Relaxed;
use spinpark_core::{Arm, Caller, Condition, Kind, Place, Waiting};
use tokio::sync::TryAcquireError;

use super::desk::{Admission, Call, Desk, Request, Standing};
use super::hints::Holders;
use super::promises::BatchNumber;
use super::{Closed, Engine, Order, check_count, less};
use crate::budget::{self, Yielded};

impl Engine {
    /// Takes `want` permits in a task and charges its budget, if neither means waiting. This spares
    /// the common case the making of an [`Acquire`].
    #[inline(always)]
    pub(in crate::sync) fn acquire_at_once(&self, want: u32) -> bool {
        check_count(want as usize);
        budget::charge_for(|| self.take(want, false).is_ok())
    }

    /// Takes `want` permits in a task.
    #[inline]
    pub(in crate::sync) fn acquire(&self, want: u32, caller: Caller) -> Acquire<'_> {
        Acquire {
            waiting: Waiting::new(Taker::new(self, want), caller),
            yielded: Yielded::No,
        }
    }

    /// Takes `want` permits on a thread. Panics on one that is driving a runtime.
    #[track_caller]
    pub(in crate::sync) fn acquire_blocking(&self, want: u32, kind: Kind) -> Result<(), Closed> {
        // tokio does not say whether a thread may block, other than by this panic.
        drop(tokio::sync::Mutex::const_new(()).blocking_lock());
        let caller = Caller::here(kind);
        let mut taker = Taker::new(self, want);
        let result = taker
            .attempt()
            .or_else(|| spinpark_core::wait(&mut taker, caller, None));
        result.expect("a wait without a deadline does not time out")?;
        taker.has = Has::Nothing;
        Ok(())
    }
}

/// What a [`Taker`] has to give back if it is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Has {
    Nothing,
    Promise(BatchNumber),
    Permits,
}

struct Taker<'a> {
    engine: &'a Engine,
    request: Request,
    standing: Standing,
    has: Has,
    /// Whether [`Taker::watch_promises`] applies at the end of this poll.
    watches: bool,
}

impl<'a> Taker<'a> {
    #[inline]
    #[track_caller]
    fn new(engine: &'a Engine, want: u32) -> Taker<'a> {
        check_count(want as usize);
        Taker {
            engine,
            request: Request {
                want,
                insists: engine.order == Order::Fifo,
            },
            standing: Standing::Newcomer,
            has: Has::Nothing,
            watches: true,
        }
    }

    #[inline]
    fn held_elsewhere(&self) -> bool {
        // A request for much, of which some is free, is typically a writer's behind readers.
        let some_free = || less(self.engine.state.load(Relaxed), 1).is_some();
        let holders = if self.request.want > 1 && some_free() {
            Holders::Several
        } else {
            Holders::One
        };
        self.engine.hints.held_elsewhere(holders)
    }

    /// Gives back what it has, and has `next` in its place. That is noted first, because giving back
    /// calls wakers, which may panic.
    #[inline]
    fn exchange(&mut self, next: Has) {
        let had = std::mem::replace(&mut self.has, next);
        if had != Has::Nothing {
            self.give_back(had);
        }
    }

    #[inline(never)]
    fn give_back(&self, had: Has) {
        match had {
            Has::Nothing => {}
            Has::Permits => self.engine.release(self.request.want as usize),
            Has::Promise(batch) => self.engine.at_desk(|desk| {
                desk.take_back(self.request.want, batch);
                desk.settle();
            }),
        }
    }

    /// Permits that were taken on a waiter's behalf count only if the semaphore is still open.
    fn accept(&mut self) -> Result<(), Closed> {
        if self.engine.is_closed() {
            self.exchange(Has::Nothing);
            return Err(Closed);
        }
        self.engine.hints.note_turn();
        Ok(())
    }

    /// Called when a poll leaves the task in the line. If its permits are free but promised to a
    /// future that is never polled again, no release is coming to wake it. So one that the desk has
    /// chosen, and any that is polled anyway, keeps waking itself until that promise is returned or
    /// has lapsed. The wake is not a deferred one, which a blocked thread would never deliver.
    #[cold]
    fn watch_promises(&mut self, waker: &Waker) {
        // The models show that waiters who are polled need no such help.
        if std::mem::replace(&mut self.watches, true)
            && !cfg!(spinpark_loom)
            && self.engine.review(self.request.want)
        {
            waker.wake_by_ref();
        }
    }
}

impl Condition for Taker<'_> {
    type Output = Result<(), Closed>;

    #[inline]
    fn key(&self) -> Key {
        self.engine.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        let has_turn = self.standing != Standing::Newcomer;
        match self.engine.take(self.request.want, has_turn) {
            Ok(()) => {
                self.exchange(Has::Permits);
                Some(Ok(()))
            }
            Err(TryAcquireError::Closed) => Some(Err(Closed)),
            Err(TryAcquireError::NoPermits) => None,
        }
    }

    fn arm(&mut self, queue: &mut Queue) -> Arm<Self::Output> {
        // SAFETY: the wait loop has locked the queue of `self.key()`.
        let mut desk = unsafe { Desk::new(self.engine, queue) };
        if let Has::Promise(batch) = std::mem::replace(&mut self.has, Has::Nothing) {
            // It is alive, but too slow for promises: another would lapse too.
            self.request.insists |= !desk.take_back(self.request.want, batch);
        }
        match desk.admit(self.request, self.standing) {
            Admission::Closed => Arm::Ready(Err(Closed)),
            Admission::Taken => {
                self.has = Has::Permits;
                self.engine.hints.note_turn();
                Arm::Ready(Ok(()))
            }
            Admission::Wait { place, alone } => {
                self.watches = alone || desk.needs_watcher();
                let spin = alone && self.engine.order == Order::Fifo && self.held_elsewhere();
                Arm::Wait(Place { spin, ..place })
            }
        }
    }

    fn woken(&mut self, token: Token) -> Option<Self::Output> {
        self.abandoned(token);
        (self.has == Has::Permits).then(|| self.accept())
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        // SAFETY: the wait loop has locked the queue of `self.key()`.
        unsafe { Desk::new(self.engine, queue) }.settle();
    }

    /// Notes what came with the wake-up, for the drop to give back.
    fn abandoned(&mut self, token: Token) {
        let (has, overdue) = match Call::of(token) {
            Call::Look => (Has::Nothing, true),
            Call::Handed => (Has::Permits, true),
            Call::Promised { batch, overdue } => (Has::Promise(batch), overdue),
        };
        (self.has, self.standing) = (has, Standing::Called { overdue });
    }

    #[inline]
    fn may_spin(&self) -> bool {
        let engine = self.engine;
        // This steers speed only, so a model is spared the loads.
        let barred = !cfg!(spinpark_loom)
            && self.standing == Standing::Newcomer
            && engine.bars(engine.state.load(Relaxed), self.request.want);
        engine.order == Order::Overtaking && !barred && self.held_elsewhere()
    }

    /// A waiter that has been called has been patient enough.
    #[inline]
    fn turns(&self) -> Option<u16> {
        (self.standing == Standing::Newcomer).then(|| self.engine.hints.turns())
    }
}

impl Drop for Taker<'_> {
    #[inline]
    fn drop(&mut self) {
        self.exchange(Has::Nothing);
    }
}

pin_project! {
    /// The future of [`Engine::acquire`]. It charges tokio's cooperative budget when it succeeds.
    pub(in crate::sync) struct Acquire<'a> {
        #[pin]
        waiting: Waiting<Taker<'a>>,
        yielded: Yielded,
    }
}

impl Future for Acquire<'_> {
    type Output = Result<(), Closed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut waiting = this.waiting;
        let owes_yield = this.yielded.is_owed(context.waker());
        if waiting.condition().has == Has::Permits {
            waiting.as_mut().condition_mut().accept()?;
        } else {
            let Poll::Ready(result) = waiting.as_mut().poll(context) else {
                waiting.condition_mut().watch_promises(context.waker());
                return Poll::Pending;
            };
            result?;
        }
        let taker = waiting.condition_mut();
        if owes_yield {
            // Others would wait for as long as it is away, so only a strict order keeps its turn.
            if taker.engine.order == Order::Overtaking {
                taker.exchange(Has::Nothing);
                this.yielded.yield_task(context);
            } else {
                this.yielded.yield_holder(context);
            }
            return Poll::Pending;
        }
        budget::charge();
        taker.has = Has::Nothing;
        Poll::Ready(Ok(()))
    }
}
