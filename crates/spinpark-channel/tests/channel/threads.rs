use std::panic::{RefUnwindSafe, UnwindSafe};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_channel::*;
use spinpark_core::Kind;
use spinpark_testkit::{Line, eventually, guarded};

use crate::support::{CAPACITIES, channel};

#[test]
fn each_message_arrives_once_and_in_its_senders_order() {
    const EACH: usize = 3_000;
    guarded(|| {
        for capacity in CAPACITIES {
            let (sender, receiver) = channel(capacity);
            let receivers = [(); 3].map(|()| {
                let receiver = receiver.clone();
                thread::spawn(move || Vec::from_iter(receiver))
            });
            thread::scope(|scope| {
                for who in 0..3 {
                    let sender = &sender;
                    scope.spawn(move || (0..EACH).for_each(|n| sender.send((who, n)).unwrap()));
                }
            });
            drop(sender);
            let mut all = Vec::new();
            for got in receivers.map(|receiver| receiver.join().unwrap()) {
                assert!((0..3).all(|who| got.iter().filter(|m| m.0 == who).is_sorted()));
                all.extend(got);
            }
            all.sort_unstable();
            assert!(
                all.into_iter()
                    .eq((0..3).flat_map(|who| (0..EACH).map(move |n| (who, n))))
            );
        }
    });
}

#[test]
fn timeouts_on_both_ends_lose_and_double_nothing() {
    guarded(|| {
        for capacity in CAPACITIES {
            let (sender, receiver) = channel(capacity);
            thread::spawn(move || {
                let mut rng = fastrand::Rng::with_seed(1);
                for number in 0..1_000 {
                    let mut soon = || Duration::from_micros(rng.u64(..30));
                    while let Err(error) = sender.send_timeout(number, soon()) {
                        assert_eq!(error, SendTimeoutError::Timeout(number));
                    }
                }
            });
            let mut rng = fastrand::Rng::with_seed(2);
            let got = std::iter::repeat_with(|| Duration::from_micros(rng.u64(..30)))
                .map(|timeout| receiver.recv_timeout(timeout))
                .take_while(|result| *result != Err(RecvTimeoutError::Disconnected));
            assert!(got.flatten().eq(0..1_000));
        }
    });
}

#[test]
fn try_recv_finds_every_message_whose_send_has_returned() {
    guarded(|| {
        for capacity in [Some(4), None] {
            let (sender, receiver) = channel(capacity);
            thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| {
                        for _ in 0..10_000 {
                            sender.try_send(()).unwrap();
                            receiver.try_recv().unwrap();
                        }
                    });
                }
            });
        }
    });
}

#[test]
fn timeouts_at_their_extremes() {
    guarded(|| {
        for capacity in [0, 1] {
            let (sender, receiver) = bounded(capacity);
            assert_eq!(
                receiver.recv_timeout(Duration::ZERO),
                Err(RecvTimeoutError::Timeout)
            );
            let deadline = Instant::now() + Duration::from_millis(2);
            assert_eq!(
                receiver.recv_deadline(deadline),
                Err(RecvTimeoutError::Timeout)
            );
            assert!(Instant::now() >= deadline);
            (0..capacity).for_each(|_| sender.send_deadline(1, deadline).unwrap());
            assert_eq!(
                sender.send_deadline(2, deadline),
                Err(SendTimeoutError::Timeout(2))
            );
            thread::spawn(move || sender.send_timeout(1, Duration::MAX));
            assert_eq!(receiver.recv_timeout(Duration::MAX), Ok(1));
        }
    });
}

#[test]
fn disconnection_wakes_every_sleeper() {
    guarded(|| {
        for capacity in [0, 1, 5_000] {
            let (sender, receiver) = bounded::<usize>(capacity);
            let line = Line::below(1);
            let recv = |receiver: Receiver<_>| thread::spawn(move || receiver.recv());
            let sleepers = [receiver.clone(), receiver].map(recv);
            line.await_parked(Kind::ChannelRecv);
            drop(sender);
            assert_eq!(
                sleepers.map(|sleeper| sleeper.join().unwrap()),
                [Err(RecvError); 2]
            );

            let (sender, receiver) = bounded(capacity);
            (0..capacity).for_each(|number| sender.try_send(number).unwrap());
            let line = Line::below(1);
            let send = |sender: Sender<_>| thread::spawn(move || sender.send(7));
            let sleepers = [sender.clone(), sender].map(send);
            line.await_parked(Kind::ChannelSend);
            drop(receiver);
            assert_eq!(
                sleepers.map(|sleeper| sleeper.join().unwrap()),
                [Err(SendError(7)); 2]
            );
        }
    });
}

#[test]
fn at_zero_capacity_a_sender_never_takes_back_what_it_has_sent() {
    guarded(|| {
        let (sender, receiver) = bounded(0);
        thread::scope(|scope| {
            scope.spawn(|| {
                (0..2_000).for_each(|_| sender.send(receiver.recv().unwrap() + 1).unwrap())
            });
            for number in 0..2_000 {
                sender.send(number).unwrap();
                assert_eq!(receiver.recv(), Ok(number + 1));
            }
        });
    });
}

#[test]
fn at_zero_capacity_the_try_forms_meet_a_blocked_thread() {
    guarded(|| {
        let (sender, receiver) = bounded(0);
        assert_eq!(sender.try_send(0), Err(TrySendError::Full(0)));
        thread::scope(|scope| {
            scope.spawn(|| sender.send(1));
            eventually(|| receiver.try_recv() == Ok(1));
            let blocked = scope.spawn(|| receiver.recv());
            eventually(|| sender.try_send(2).is_ok());
            assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
            assert_eq!(blocked.join().unwrap(), Ok(2));
        });
    });
}

#[test]
fn the_ends_need_only_send_of_a_message() {
    fn shared<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>(_: &T) {}
    fn movable<T: Send>(_: T) {}
    let (sender, receiver) = bounded::<std::cell::Cell<u8>>(1);
    shared(&sender);
    shared(&receiver);
    assert!(sender.same_channel(&sender.clone()) && !receiver.same_channel(&bounded(1).1));
    movable((sender.send_async(0.into()), receiver.recv_async()));
    movable((sender.into_sink(), receiver.into_stream()));
}
