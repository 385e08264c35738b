//! A task that sleeps behind a lock future which nobody polls, with the tuner running.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use std::{fs, thread};

use spinpark::Tuner;
use spinpark::tokio::sync::Mutex;
use spinpark_testkit::{eventually, guarded};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

/// Puts `future` in its lock's line.
async fn queued<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    let first = poll_fn(|context| Poll::Ready(future.as_mut().poll(context))).await;
    assert!(first.is_pending());
    future
}

#[test]
fn the_sleeper_gets_the_lock_or_in_strict_order_is_logged_and_exported() {
    guarded(|| {
        let log = NamedTempFile::new().unwrap();
        let writer = Arc::new(log.reopen().unwrap());
        tracing_subscriber::fmt().with_writer(writer).init();
        let (tuner, runtime) = (Tuner::builder().start().unwrap(), Runtime::new().unwrap());

        for (mutex, strict) in [(Mutex::new(()), false), (Mutex::new_fifo(()), true)] {
            let mutex = Arc::new(mutex);
            let held = mutex.blocking_lock();
            let forsaken = runtime.block_on(queued(mutex.lock()));
            let (second, line) = (mutex.clone().lock_owned(), line!());
            let sleeper = runtime.spawn(second);
            let site = format!("async_stall.rs:{line}\"");
            let age = || {
                thread::sleep(Duration::from_millis(10));
                let scrape = tuner.render();
                let mut series = scrape.lines().filter(|it| it.contains(&site));
                let oldest = series.find(|it| it.starts_with("spinpark_oldest_wait_seconds"));
                oldest.map_or(0.0, |it| it.rsplit(' ').next().unwrap().parse().unwrap())
            };
            eventually(|| age() > 0.0);
            drop(held);

            if strict {
                let is_logged = || {
                    let log = fs::read_to_string(log.path()).unwrap();
                    log.lines()
                        .any(|it| it.contains("has stalled") && it.contains(&site))
                };
                eventually(|| age() > 1.0 && is_logged());
                assert!(!sleeper.is_finished());
                drop(forsaken);
            }
            drop(runtime.block_on(sleeper).unwrap());
        }
    });
}
