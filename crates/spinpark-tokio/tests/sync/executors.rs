//! Waits that tokio's scheduler cannot help, because its thread is blocked.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::thread;

use futures_executor::block_on;
use spinpark_testkit::guarded;
use spinpark_tokio::sync::Mutex;

use crate::{A_WHILE, Manual, runtime, spend_budget, without_nudges};

/// Runs `blocking` in a task and in `block_on`, on each kind of runtime.
fn inside_tokio(blocking: fn()) {
    guarded(move || {
        for runtime in [0, 2].map(runtime) {
            runtime.block_on(async { blocking() });
            let task = runtime.spawn(async move { blocking() });
            runtime.block_on(task).unwrap();
        }
    });
}

#[test]
fn another_executor_inside_tokio_outlasts_the_budget() {
    inside_tokio(|| {
        for mutex in [Mutex::new(0), Mutex::new_fifo(0)] {
            (0..1_000).for_each(|_| *block_on(mutex.lock()) += 1);
            assert_eq!(mutex.into_inner(), 1_000);
        }
    });
}

#[test]
fn another_executor_inside_tokio_gets_past_a_future_that_is_never_polled_again() {
    inside_tokio(|| {
        let mutex = Mutex::new(());
        let held = mutex.try_lock().unwrap();
        let _forsaken = Manual::waiting(mutex.lock());
        thread::sleep(A_WHILE);
        drop(held);
        drop(block_on(mutex.lock()));
    });
}

#[test]
fn a_task_without_budget_hears_of_a_release_while_its_worker_is_blocked() {
    let _calm = without_nudges();
    let mutex = Arc::new(Mutex::new(()));
    let elsewhere = mutex.clone();
    let mut held = thread::spawn(|| elsewhere.blocking_lock_owned())
        .join()
        .ok();
    runtime(0).block_on(poll_fn(|context| {
        spend_budget(context);
        let waiter = Manual::waiting(mutex.lock());
        assert!(!waiter.is_woken());
        drop(held.take());
        drop(waiter.finish());
        Poll::Ready(())
    }));
}
