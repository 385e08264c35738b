use std::thread;
use std::time::Instant;

use futures_util::{SinkExt, StreamExt};
use spinpark_channel::{Receiver, Sender, bounded};
use spinpark_core::Kind::{self, ChannelRecv, ChannelSend};
use spinpark_core::Outcome::Parked;
use spinpark_testkit::{HANG, Line, guarded};

use crate::support::runtime;

/// Checks, at capacities 0 and 1, that `wait` is counted at the caller's line. The other end acts
/// once it has seen that line asleep.
#[track_caller]
fn labelled(kind: Kind, wait: fn(Sender<()>, Receiver<()>) -> bool) {
    let line = Line::below(0);
    guarded(move || {
        for capacity in [0, 1] {
            let (sender, receiver) = bounded(capacity);
            if kind == ChannelSend && capacity > 0 {
                sender.send(()).unwrap();
            }
            let ends = (sender.clone(), receiver.clone());
            let waiter = thread::spawn(move || wait(ends.0, ends.1));
            line.await_parked(kind);
            match kind {
                ChannelSend => receiver.recv().unwrap(),
                _ => sender.send(()).unwrap(),
            }
            assert!(waiter.join().unwrap());
        }
        assert_eq!(line.waits(kind, Parked), 2);
    });
}

fn run<F: Future>(future: F) -> F::Output {
    runtime(0).block_on(future)
}

fn later() -> Instant {
    Instant::now() + HANG
}

#[test]
#[rustfmt::skip]
fn every_send_is_counted_at_its_callers_line() {
    labelled(ChannelSend, |sender, _| sender.send(()).is_ok());
    labelled(ChannelSend, |sender, _| sender.send_timeout((), HANG).is_ok());
    labelled(ChannelSend, |sender, _| sender.send_deadline((), later()).is_ok());
    labelled(ChannelSend, |sender, _| run(sender.send_async(())).is_ok());
    labelled(ChannelSend, |sender, _| run(sender.into_sink().send(())).is_ok());
}

#[test]
#[rustfmt::skip]
fn every_receive_is_counted_at_its_callers_line() {
    labelled(ChannelRecv, |_, receiver| receiver.recv().is_ok());
    labelled(ChannelRecv, |_, receiver| receiver.recv_timeout(HANG).is_ok());
    labelled(ChannelRecv, |_, receiver| receiver.recv_deadline(later()).is_ok());
    labelled(ChannelRecv, |_, receiver| receiver.iter().next().is_some());
    labelled(ChannelRecv, |_, receiver| (&receiver).into_iter().next().is_some());
    labelled(ChannelRecv, |_, receiver| receiver.into_iter().next().is_some());
    labelled(ChannelRecv, |_, receiver| run(receiver.recv_async()).is_ok());
    labelled(ChannelRecv, |_, receiver| run(receiver.into_stream().next()).is_some());
}
