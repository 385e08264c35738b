use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use spinpark_channel::{Receiver, Sender, bounded, unbounded};
use tokio::runtime::{Builder, Runtime};

/// Zero, one ring, a bounded chain of rings, and an unbounded one.
pub const CAPACITIES: [Option<usize>; 5] = [Some(0), Some(1), Some(3), Some(5_000), None];

pub fn channel<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    capacity.map_or_else(unbounded, bounded)
}

/// A runtime with this many workers; with none, it runs on the caller's thread.
pub fn runtime(workers: usize) -> Runtime {
    let mut builder = Builder::new_current_thread();
    if workers > 0 {
        builder = Builder::new_multi_thread();
        builder.worker_threads(workers);
    }
    builder.enable_time().build().unwrap()
}

/// Polls a future by hand, and knows whether it has been woken since.
pub struct Task<F> {
    future: Pin<Box<F>>,
    wakes: Arc<Wakes>,
}

struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl<F: Future> Task<F> {
    pub fn new(future: F) -> Task<F> {
        Task {
            future: Box::pin(future),
            wakes: Arc::new(Wakes(AtomicUsize::new(0))),
        }
    }

    #[track_caller]
    pub fn pending(future: F) -> Task<F> {
        let mut task = Task::new(future);
        assert!(task.poll().is_pending());
        task
    }

    pub fn poll(&mut self) -> Poll<F::Output> {
        self.wakes.0.store(0, SeqCst);
        let waker = Waker::from(self.wakes.clone());
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }

    pub fn is_woken(&self) -> bool {
        self.wakes.0.load(SeqCst) > 0
    }
}
