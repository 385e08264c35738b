//! One thread or task of an episode, and the random choices that scenarios share.

use std::hint::spin_loop;
use std::panic::resume_unwind;
use std::pin::pin;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use futures_lite::future::{poll_once, yield_now};

/// The payload of a panic that is part of the plan.
pub struct Planned;

/// Unwinds without the panic hook, which would end the run.
pub fn planned_panic() -> ! {
    resume_unwind(Box::new(Planned))
}

/// How long an operation is prepared to wait.
#[derive(Clone, Copy)]
pub enum Patience {
    None,
    For(Duration),
    Endless,
}

pub struct Actor {
    /// Which actor this is, from zero.
    pub index: usize,
    /// Which step it is taking, from zero.
    pub step: usize,
    pub is_task: bool,
    /// It is a thread whose thread-locals are being destroyed.
    pub is_exiting: bool,
    pub rng: Rng,
    /// The actor never dawdles for more than two to this power pauses, bar a rare sleep.
    pub pace: u32,
}

impl Actor {
    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// In a scenario of pairs, whether this is the one who gives.
    pub fn gives(&self) -> bool {
        self.index.is_multiple_of(2)
    }

    /// Lets a little time pass, so that others arrive at each stage of their waits.
    pub fn dawdle(&mut self) {
        match self.rng.u32(..256) {
            0 => thread::sleep(self.timeout()),
            1 => thread::yield_now(),
            _ => {
                let scale = self.rng.u32(..=self.pace);
                (0..self.rng.u32(..1 << scale)).for_each(|_| spin_loop());
            }
        }
    }

    /// As [`dawdle`](Actor::dawdle), or else lets other tasks run.
    pub async fn dawdle_async(&mut self) {
        match self.rng.u8(..8) {
            0 => yield_now().await,
            1 if self.is_task => tokio::task::yield_now().await,
            _ => self.dawdle(),
        }
    }

    /// Now and then, ends the step with a panic.
    pub fn may_panic(&mut self) {
        if self.one_in(200) {
            planned_panic();
        }
    }

    /// Up to a millisecond, and mostly about as long as a wait, so that it races with the signal.
    fn timeout(&mut self) -> Duration {
        let scale = self.rng.u32(8..=20);
        Duration::from_nanos(self.rng.u64(..1 << scale))
    }

    pub fn patience(&mut self) -> Patience {
        match self.rng.u8(..8) {
            0 => Patience::None,
            1 | 2 => Patience::For(self.timeout()),
            _ => Patience::Endless,
        }
    }

    /// Waits in one of three ways, picked at random.
    pub fn attempt<T>(
        &mut self,
        at_once: impl FnOnce() -> Option<T>,
        timed: impl FnOnce(Duration) -> Option<T>,
        endless: impl FnOnce() -> T,
    ) -> Option<T> {
        match self.patience() {
            Patience::None => at_once(),
            Patience::For(timeout) => timed(timeout),
            Patience::Endless => Some(endless()),
        }
    }

    /// Makes attempts until one succeeds.
    pub fn insist<T>(
        &mut self,
        timed: impl Fn(Duration) -> Option<T>,
        endless: impl Fn() -> T,
    ) -> T {
        loop {
            if let Some(result) = self.attempt(|| timed(Duration::ZERO), &timed, &endless) {
                return result;
            }
        }
    }

    /// Awaits `future`, or cancels it: at a timeout, or unpolled when it may just have been woken.
    pub async fn may_cancel<F: Future>(&mut self, future: F) -> Option<F::Output> {
        match self.patience() {
            Patience::None => {
                let mut future = pin!(future);
                for _ in 0..self.rng.u8(1..4) {
                    if let Some(output) = poll_once(&mut future).await {
                        return Some(output);
                    }
                    self.dawdle_async().await;
                }
                None
            }
            Patience::For(time) if self.is_task => tokio::time::timeout(time, future).await.ok(),
            Patience::For(time) => spinpark::block_on_for(future, time),
            Patience::Endless => Some(future.await),
        }
    }
}
