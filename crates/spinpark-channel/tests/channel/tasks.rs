use std::task::Poll::Ready;
use std::thread;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use spinpark_channel::{SendError, TryRecvError, bounded};
use spinpark_core::{Kind, Outcome};
use spinpark_testkit::{Line, guarded};
use tokio::task::yield_now;

use crate::support::{CAPACITIES, Task, channel, runtime};

/// Ends after a few polls, and now and then on a timer.
async fn rival(rng: &mut fastrand::Rng) {
    if rng.u8(..50) == 0 {
        return tokio::time::sleep(Duration::from_micros(100)).await;
    }
    for _ in 0..rng.u8(..3) {
        yield_now().await;
    }
}

#[test]
fn futures_that_lose_a_select_lose_and_double_nothing() {
    guarded(|| {
        for runtime in [0, 2].map(runtime) {
            for capacity in CAPACITIES {
                let (sender, receiver) = channel(capacity);
                runtime.spawn(async move {
                    let (mut rng, mut number) = (fastrand::Rng::with_seed(3), 0);
                    while number < 1_000 {
                        tokio::select! {
                            Ok(()) = sender.send_async(number) => number += 1,
                            () = rival(&mut rng) => {}
                        }
                    }
                });
                let got = runtime.block_on(async {
                    let (mut rng, mut got) = (fastrand::Rng::with_seed(4), Vec::new());
                    loop {
                        tokio::select! {
                            result = receiver.recv_async() => match result {
                                Ok(number) => got.push(number),
                                Err(_) => return got,
                            },
                            () = rival(&mut rng) => {}
                        }
                    }
                });
                assert!(got.into_iter().eq(0..1_000), "capacity {capacity:?}");
            }
        }
    });
}

#[test]
fn threads_tasks_streams_and_sinks_share_a_channel() {
    guarded(|| {
        let runtime = runtime(2);
        for capacity in CAPACITIES {
            let (sender, receiver) = channel(capacity);
            let (by_thread, by_task) = (sender.clone(), sender.clone());
            thread::spawn(move || (0..1_000).try_for_each(|number| by_thread.send(number)));
            runtime.spawn(async move {
                for number in 1_000..2_000 {
                    by_task.send_async(number).await.unwrap();
                }
            });
            runtime.spawn(
                stream::iter(2_000..3_000)
                    .map(Ok)
                    .forward(sender.into_sink()),
            );
            let stream = runtime.spawn(receiver.clone().into_stream().collect::<Vec<_>>());
            let by_task = receiver.clone();
            let task = runtime.spawn(async move {
                let mut got = Vec::new();
                while let Ok(number) = by_task.recv_async().await {
                    got.push(number);
                }
                got
            });
            let mut all = Vec::from_iter(receiver);
            all.extend(
                [stream, task]
                    .into_iter()
                    .flat_map(|task| runtime.block_on(task).unwrap()),
            );
            all.sort_unstable();
            assert!(all.into_iter().eq(0..3_000));
        }
    });
}

#[test]
fn a_woken_future_that_is_dropped_wakes_the_next() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        let [first, mut second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
        sender.try_send(1).unwrap();
        assert!(first.is_woken() && !second.is_woken());
        drop(first);
        assert!(second.is_woken());
        assert_eq!(second.poll(), Ready(Ok(1)));

        (0..capacity).for_each(|_| sender.try_send(0).unwrap());
        let [first, mut second] = [2, 3].map(|number| Task::pending(sender.send_async(number)));
        assert_eq!(receiver.try_recv().is_ok(), capacity == 1);
        assert!(first.is_woken() && !second.is_woken());
        drop(first);
        assert!(second.is_woken());
        assert_eq!(second.poll(), Ready(Ok(())));
        assert_eq!(receiver.try_recv(), Ok(3));
    }
}

#[test]
fn a_waiter_that_was_overtaken_keeps_the_front() {
    let (sender, receiver) = bounded(1);
    let [mut first, second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    sender.send(1).unwrap();
    assert_eq!(receiver.try_recv(), Ok(1));
    assert!(first.poll().is_pending());
    sender.send(2).unwrap();
    assert!(first.is_woken() && !second.is_woken());
}

#[test]
fn a_stream_that_is_no_longer_polled_holds_up_nobody() {
    let (sender, receiver) = bounded(1);
    let mut stream = receiver.clone().into_stream();
    drop(Task::pending(stream.next()));
    let mut behind = Task::pending(receiver.recv_async());
    sender.send(1).unwrap();
    assert!(behind.is_woken());
    assert_eq!(behind.poll(), Ready(Ok(1)));
}

#[test]
fn at_zero_capacity_a_dropped_receive_leaves_its_message_ahead_of_later_ones() {
    let (sender, receiver) = bounded(0);
    let [first, mut second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    [1, 2]
        .into_iter()
        .for_each(|number| sender.try_send(number).unwrap());
    assert!(sender.try_send(3).is_err());
    drop((first, sender));
    assert_eq!(second.poll(), Ready(Ok(1)));
    assert_eq!(receiver.try_recv(), Ok(2));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn at_zero_capacity_an_invitation_ends_with_the_task_that_got_it() {
    let (sender, receiver) = bounded(0);
    let invited = Task::pending(sender.send_async(1));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    drop(invited);
    assert!(Task::new(sender.send_async(2)).poll().is_pending());
}

#[test]
fn a_cancelled_send_returns_its_message_and_passes_its_room_on() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        (0..capacity).for_each(|_| sender.try_send(0).unwrap());
        let mut first = std::pin::pin!(sender.send_async(1));
        drop(Task::pending(&mut first));
        let mut second = Task::pending(sender.send_async(2));
        assert_eq!(receiver.try_recv().is_ok(), capacity == 1);
        assert_eq!(first.as_mut().cancel(), Some(1));
        assert_eq!(first.cancel(), None);
        assert!(second.is_woken());
        assert_eq!(second.poll(), Ready(Ok(())));
        assert!(receiver.try_iter().eq([2]));
    }
}

#[test]
fn closing_a_sink_flushes_it_and_disconnects() {
    let (sender, receiver) = bounded(1);
    let mut sink = sender.into_sink();
    assert_eq!(Task::new(sink.feed(1)).poll(), Ready(Ok(())));
    assert_eq!(Task::new(sink.close()).poll(), Ready(Ok(())));
    assert_eq!(receiver.try_recv(), Ok(1));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
    assert_eq!(Task::new(sink.send(2)).poll(), Ready(Err(SendError(2))));
}

#[test]
fn tasks_that_share_a_thread_never_spin() {
    guarded(|| {
        for runtime in [0, 1].map(runtime) {
            let ((ask, questions), (reply, answers)) = (bounded(1), bounded(1));
            let answerer = Line::below(2);
            runtime.spawn(async move {
                while let Ok(number) = questions.recv_async().await {
                    reply.send_async(number).await.unwrap();
                }
            });
            let asker = Line::below(4);
            let asking = runtime.spawn(async move {
                for number in 0..200 {
                    ask.send_async(number).await.unwrap();
                    assert_eq!(answers.recv_async().await, Ok(number));
                }
            });
            runtime.block_on(asking).unwrap();
            for line in [asker, answerer] {
                let stats = line.stats(Kind::ChannelRecv);
                let parked = stats.of(Outcome::Parked);
                assert!(parked.waits >= 100);
                assert_eq!(parked.spin_yields, 0);
            }
        }
    });
}
