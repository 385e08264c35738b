//! Tasks that have spent tokio's cooperative budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use spinpark_channel::bounded;
use spinpark_sync::block_on;
use spinpark_testkit::guarded;

use crate::support::{channel, runtime};

/// Several times tokio's budget.
const MESSAGES: u32 = 1_000;

async fn pass_messages_to_oneself() {
    let (sender, receiver) = bounded(1);
    let (mut sink, mut stream) = (sender.clone().into_sink(), receiver.clone().into_stream());
    for number in 0..MESSAGES {
        sender.send_async(number).await.unwrap();
        assert_eq!(stream.next().await, Some(number));
        sink.send(number).await.unwrap();
        assert_eq!(receiver.recv_async().await, Ok(number));
    }
}

#[test]
fn operations_end_under_another_executor_inside_a_task() {
    guarded(|| {
        for runtime in [0, 1, 2].map(runtime) {
            let nested = || async { block_on(pass_messages_to_oneself()) };
            runtime.block_on(nested());
            runtime.block_on(runtime.spawn(nested())).unwrap();
        }
    });
}

#[test]
fn a_task_that_gives_way_is_not_stuck_behind_a_neighbour_that_blocks() {
    guarded(|| {
        let runtime = runtime(2);
        let task = runtime.spawn(async {
            let (done, when_done) = bounded(1);
            // No other worker can steal the newest task, so it runs here when this one yields.
            let neighbour = tokio::spawn(async move { when_done.recv() });
            pass_messages_to_oneself().await;
            done.send(()).unwrap();
            neighbour.await.unwrap()
        });
        assert_eq!(runtime.block_on(task).unwrap(), Ok(()));
    });
}

#[test]
fn a_lone_worker_sees_to_its_timers_each_time_that_a_task_gives_way() {
    guarded(|| {
        let runtime = runtime(0);
        let ((sender, receiver), received) = (bounded(1), Arc::new(AtomicU32::new(0)));
        let count = received.clone();
        let received_by_the_timer = runtime.spawn(async move {
            let timer = tokio::time::sleep(Duration::from_millis(1));
            tokio::spawn(async move {
                std::thread::sleep(Duration::from_millis(5));
                while sender.send(()).is_ok() && receiver.recv_async().await.is_ok() {
                    count.fetch_add(1, SeqCst);
                }
            });
            timer.await;
            received.load(SeqCst)
        });
        let received = runtime.block_on(received_by_the_timer).unwrap();
        assert!(received < MESSAGES, "{received} messages");
    });
}

#[test]
fn a_loop_that_is_always_ready_lets_a_timer_fire() {
    guarded(|| {
        for runtime in [0, 1, 2].map(runtime) {
            let (sender, receiver) = channel(None);
            runtime.spawn(async move {
                while sender.send(()).is_ok() && receiver.recv_async().await.is_ok() {}
            });
            let (sender, receiver) = channel(None);
            runtime.spawn(async move {
                while sender.send_async(()).await.is_ok() && receiver.try_recv().is_ok() {}
            });
            runtime.block_on(async { tokio::time::sleep(Duration::from_millis(5)).await });
        }
    });
}
