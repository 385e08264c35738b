//! Running one future on the calling thread.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use spinpark_core::{Caller, Kind, deadline_after};

use crate::event_count::EventCount;

/// Counts wake-ups. It has a cache line to itself, apart from the counts of its `Arc`.
#[repr(align(64))]
struct Bell(EventCount);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.advance(|_| true);
    }
}

struct Executor {
    bell: Arc<Bell>,
    waker: Waker,
}

thread_local! {
    /// Empty while a call uses it, so that a nested call makes its own.
    static SPARE: Cell<Option<Executor>> = const { Cell::new(None) };
}

impl Executor {
    #[inline]
    fn take() -> Executor {
        SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_else(Executor::new)
    }

    #[cold]
    fn new() -> Executor {
        let bell = Arc::new(Bell(EventCount::new()));
        let waker = Waker::from(Arc::clone(&bell));
        Executor { bell, waker }
    }

    #[inline]
    fn put_back(self) {
        // A thread that is exiting may have no place for it any more.
        let _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }
}

/// Runs a future to its end on this thread. Choose it where a plain thread needs an answer from
/// async code, such as a task on a runtime.
///
/// Between polls it spins for as long as that has paid at the caller's line, and then sleeps. Only a
/// thread's first call allocates, and calls nested in a future. A waker may outlive the call: waking
/// it then costs a later call on this thread one extra poll at most.
///
/// It drives no I/O and no timers, so a future that needs a runtime needs one running elsewhere. Do
/// not call it from a task: it blocks the worker, which may be the one that has to wake it.
///
/// ```
/// # use spinpark_sync::block_on;
/// assert_eq!(block_on(async { 6 * 7 }), 42);
/// ```
#[inline]
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    run(future, None).expect("a wait with no deadline does not time out")
}

/// As [`block_on`], but gives up after `timeout`, drops the future and returns `None`. The future is
/// polled at least once. To go on with it later, pin it and pass a reference.
///
/// ```
/// # use spinpark_sync::block_on_for;
/// # use std::time::Duration;
/// let never = std::future::pending::<()>();
/// assert_eq!(block_on_for(never, Duration::from_millis(1)), None);
/// ```
#[track_caller]
pub fn block_on_for<F: IntoFuture>(future: F, timeout: Duration) -> Option<F::Output> {
    run(future, deadline_after(timeout))
}

/// As [`block_on_for`], but gives up at `deadline`.
#[track_caller]
pub fn block_on_until<F: IntoFuture>(future: F, deadline: Instant) -> Option<F::Output> {
    run(future, Some(deadline))
}

#[inline]
#[track_caller]
fn run<F: IntoFuture>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    let mut future = pin!(future.into_future());
    let executor = Executor::take();
    let (wakes, mut context) = (&executor.bell.0, Context::from_waker(&executor.waker));
    let mut last_poll = false;
    let output = loop {
        // Read before the poll, so that a wake-up during it counts.
        let next_wake = wakes.count() + 1;
        if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
            break Some(output);
        }
        let woken = !last_poll
            && (wakes.count() >= next_wake
                || wakes.await_count(next_wake, Caller::here(Kind::BlockOn), deadline));
        if !woken {
            break None;
        }
        // A future that keeps waking itself never waits, and has to time out all the same.
        last_poll = deadline.is_some_and(|deadline| deadline <= Instant::now());
    };
    executor.put_back();
    output
}
