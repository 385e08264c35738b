//! The async locks, on real threads and runtimes and polled by hand.
#![cfg(not(spinpark_loom))]

mod api;
mod cancel;
mod executors;
mod load;
mod order;
mod reference;
mod sites;

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use spinpark_core::queue::FAIR_AFTER;
use tokio::runtime::{Builder, Runtime};

/// A nudge wakes the waiters of every test, so those that look at who is woken hold this to read.
static NUDGES: RwLock<()> = RwLock::new(());

fn without_nudges() -> RwLockReadGuard<'static, ()> {
    NUDGES.read().unwrap_or_else(PoisonError::into_inner)
}

/// With no workers, a current-thread runtime.
fn runtime(workers: usize) -> Runtime {
    let mut builder = match workers {
        0 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let builder = builder.worker_threads(workers.max(1));
    builder.enable_time().build().unwrap()
}

/// Uses up the task's cooperative budget.
fn spend_budget(context: &mut Context<'_>) {
    while let Poll::Ready(turn) = tokio::task::coop::poll_proceed(context) {
        turn.made_progress();
    }
}

/// Long enough for a waiter to be overdue, or for a promise to one to lapse.
const A_WHILE: Duration = FAIR_AFTER.saturating_mul(4);

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future that is polled by hand.
struct Manual<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<Woken>,
}

impl<'a, T> Manual<'a, T> {
    fn new(future: impl Future<Output = T> + 'a) -> Self {
        let (future, woken) = (Box::pin(future), Arc::default());
        Manual { future, woken }
    }

    /// Polls `future` once, which must leave it waiting.
    #[track_caller]
    fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        let mut manual = Manual::new(future);
        assert!(manual.poll().is_none(), "it did not have to wait");
        manual
    }

    /// Each poll brings a new waker, so a wake-up through an older one goes unseen.
    fn poll(&mut self) -> Option<T> {
        self.woken = Arc::default();
        let waker = Waker::from(self.woken.clone());
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    fn is_woken(&self) -> bool {
        self.woken.0.load(SeqCst)
    }

    /// Polls it for as long as it is woken, which must end in its output.
    #[track_caller]
    fn finish(mut self) -> T {
        let start = std::time::Instant::now();
        loop {
            assert!(self.is_woken(), "it sleeps");
            assert!(start.elapsed() < spinpark_testkit::HANG, "it only yields");
            if let Some(output) = self.poll() {
                return output;
            }
        }
    }
}
