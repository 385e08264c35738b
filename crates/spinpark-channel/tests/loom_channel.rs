//! Models of the channel. Here a ring has at most two slots and a chain starts with one, so
//! capacity 3 is a bounded chain. Slots are loom cells, so a race on one fails the model.
#![cfg(spinpark_loom)]

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use spinpark_channel::{Receiver, RecvError, Sender, bounded, unbounded};
use spinpark_core::sys::model::future::block_on;
use spinpark_core::sys::model::{Setting, check_with, thread};

/// Explores `model` at each capacity, without spinning.
fn check_parking(capacities: &[usize], model: fn(Sender<u32>, Receiver<u32>)) {
    explore(0, capacities, model);
}

/// The same, and then with spinning.
fn check(capacities: &[usize], model: fn(Sender<u32>, Receiver<u32>)) {
    (0..2).for_each(|polls| explore(polls, capacities, model));
}

fn explore(polls: u64, capacities: &[usize], model: fn(Sender<u32>, Receiver<u32>)) {
    for &capacity in capacities {
        check_with(
            Setting {
                polls,
                overdue: false,
            },
            move || {
                let (sender, receiver) = bounded(capacity);
                model(sender, receiver);
            },
        );
    }
}

/// Runs `work` on a thread, and keeps its end of the channel open until it is joined.
fn spawn<E: Clone + 'static, R: 'static>(
    end: &E,
    work: fn(&E) -> R,
) -> impl FnOnce() -> R + use<E, R> {
    let end = end.clone();
    let handle = thread::spawn(move || (work(&end), end));
    move || handle.join().unwrap().0
}

fn poll_once<F: Future>(future: &mut Pin<Box<F>>) -> Poll<F::Output> {
    future
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
}

fn fill(sender: &Sender<u32>) {
    while sender.try_send(0).is_ok() {}
}

#[test]
fn threads_pass_messages_in_order() {
    check(&[0, 1], |sender, receiver| {
        let sent = spawn(&sender, |sender| {
            (1..=2).try_for_each(|number| sender.send(number))
        });
        assert_eq!([receiver.recv(), receiver.recv()], [Ok(1), Ok(2)]);
        sent().unwrap();
    });
}

#[test]
fn tasks_pass_messages_in_order() {
    check_parking(&[0, 1], |sender, receiver| {
        let sent = spawn(&sender, |sender| {
            (1..=2).try_for_each(|number| block_on(sender.send_async(number)))
        });
        assert_eq!(
            [(); 2].map(|()| block_on(receiver.recv_async())),
            [Ok(1), Ok(2)]
        );
        sent().unwrap();
    });
}

#[test]
fn a_receiver_follows_a_chain_to_its_disconnection() {
    check(&[usize::MAX], |sender, receiver| {
        let sending = thread::spawn(move || (1..=3).try_for_each(|number| sender.send(number)));
        assert!(receiver.iter().eq(1..=3));
        sending.join().unwrap().unwrap();
    });
}

#[test]
fn a_full_chain_wakes_its_sender() {
    check(&[3], |sender, receiver| {
        fill(&sender);
        let sent = spawn(&sender, |sender| sender.send(1));
        assert_eq!(receiver.recv(), Ok(0));
        sent().unwrap();
        assert!(receiver.try_iter().eq([0, 0, 1]));
    });
}

#[test]
fn two_receivers_get_a_message_each() {
    check_parking(&[0, 2], |sender, receiver| {
        let mut first = Box::pin(receiver.recv_async());
        assert!(poll_once(&mut first).is_pending());
        let second = spawn(&receiver, |receiver| receiver.recv().unwrap());
        (1..=2).for_each(|number| sender.send(number).unwrap());
        assert_eq!(block_on(first).unwrap() + second(), 3);
    });
}

#[test]
fn two_senders_share_one_slot() {
    check_parking(&[1], |sender, receiver| {
        let first = spawn(&sender, |sender| sender.send(1));
        let second = spawn(&sender, |sender| sender.send(2));
        assert_eq!(receiver.recv().unwrap() + receiver.recv().unwrap(), 3);
        first().and(second()).unwrap();
    });
}

#[test]
fn a_timed_receive_gets_the_message_or_leaves_it() {
    check(&[0, 1], |sender, receiver| {
        let timed = spawn(&receiver, |receiver| {
            receiver.recv_deadline(Instant::now()).ok()
        });
        let sent = sender.send_deadline(1, Instant::now()).is_ok();
        let got = timed();
        assert_eq!(
            Vec::from_iter(got.into_iter().chain(receiver.try_iter())).len(),
            sent.into()
        );
        assert!(sender.capacity() != Some(0) || got.is_some() == sent);
    });
}

#[test]
fn a_timeout_leaves_the_other_sleeper_to_be_woken() {
    check_parking(&[1], |sender, receiver| {
        let patient = spawn(&receiver, |receiver| receiver.recv());
        assert!(receiver.recv_deadline(Instant::now()).is_err());
        sender.send(1).unwrap();
        assert_eq!(patient(), Ok(1));
    });
}

#[test]
fn a_dropped_receive_passes_its_message_on() {
    check_parking(&[0, 1], |sender, receiver| {
        let mut dropped = Box::pin(receiver.recv_async());
        assert!(poll_once(&mut dropped).is_pending());
        let next = spawn(&receiver, |receiver| receiver.recv());
        sender.send(1).unwrap();
        drop(dropped);
        assert_eq!(next(), Ok(1));
    });
}

#[test]
fn a_receive_that_is_dropped_during_a_send_loses_nothing() {
    check_parking(&[0, 1], |sender, receiver| {
        let mut dropped = Box::pin(receiver.recv_async());
        assert!(poll_once(&mut dropped).is_pending());
        let sent = spawn(&sender, |sender| block_on(sender.send_async(1)));
        drop(dropped);
        assert_eq!(receiver.recv(), Ok(1));
        sent().unwrap();
    });
}

#[test]
fn a_dropped_send_passes_its_room_on() {
    check_parking(&[0, 1], |sender, receiver| {
        fill(&sender);
        let mut dropped = Box::pin(sender.send_async(1));
        assert!(poll_once(&mut dropped).is_pending());
        let next = spawn(&sender, |sender| block_on(sender.send_async(2)));
        let mut receive = Box::pin(receiver.recv_async());
        let early = poll_once(&mut receive);
        drop(dropped);
        next().unwrap();
        let first = match early {
            Poll::Ready(result) => result,
            Poll::Pending => block_on(receive),
        };
        assert_eq!(first.unwrap() + receiver.try_iter().sum::<u32>(), 2);
    });
}

#[test]
fn the_last_sender_wakes_a_receiver() {
    check(&[0, 1], |sender, receiver| {
        let receiving = spawn(&receiver, |receiver| receiver.recv());
        drop(sender);
        assert_eq!(receiving(), Err(RecvError));
    });
}

#[test]
fn the_last_receiver_wakes_a_sender_which_knows_if_it_was_heard() {
    check(&[0], |sender, receiver| {
        let sent = spawn(&sender, |sender| sender.send(1));
        let got = receiver.try_recv();
        drop(receiver);
        assert_eq!(sent().is_ok(), got.is_ok());
    });
    check(&[1], |sender, receiver| {
        fill(&sender);
        let sent = spawn(&sender, |sender| sender.send(1));
        drop(receiver);
        assert!(sent().is_err());
    });
}

#[test]
fn the_last_receiver_leaves_no_message_behind() {
    check_with(
        Setting {
            polls: 0,
            overdue: false,
        },
        || {
            let ((sender, receiver), message) = (unbounded(), Arc::new(()));
            let dropping = thread::spawn(move || drop(receiver));
            drop(sender.send(message.clone()));
            dropping.join().unwrap();
            assert_eq!(Arc::strong_count(&message), 1);
        },
    );
}
