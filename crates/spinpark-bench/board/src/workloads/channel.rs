//! Threads that talk over bounded channels.

use std::marker::PhantomData;

use super::handoff::{Link, ring};
use crate::round::Round;
use crate::row::Shape;

/// A bounded channel of numbers.
pub trait Channel {
    /// The sending end.
    type Tx: Clone + Send;
    /// The receiving end.
    type Rx: Send;
    /// A channel with room for `capacity` messages.
    fn bounded(capacity: usize) -> (Self::Tx, Self::Rx);
    /// Waits for room and sends.
    #[track_caller]
    fn send(tx: &Self::Tx, message: u64);
    /// Waits for a message, or for the last sender to go.
    #[track_caller]
    fn recv(rx: &Self::Rx) -> Option<u64>;
}

/// The workload for a channel with std's interface, given its constructor and its two ends.
#[macro_export]
macro_rules! channel {
    ($bounded:expr, $tx:ty, $rx:ty) => {{
        struct Entrant;
        impl $crate::workloads::channel::Channel for Entrant {
            type Tx = $tx;
            type Rx = $rx;
            fn bounded(capacity: usize) -> ($tx, $rx) {
                $bounded(capacity)
            }
            #[inline]
            fn send(tx: &$tx, message: u64) {
                assert!(tx.send(message).is_ok(), "the receiver is gone");
            }
            #[inline]
            fn recv(rx: &$rx) -> Option<u64> {
                rx.recv().ok()
            }
        }
        $crate::workloads::channel::run::<Entrant>
    }};
}

/// Runs one round.
pub fn run<C: Channel>(round: &'static Round) {
    match round.load().shape {
        Shape::Stream => stream::<C>(round),
        _ => ring::<OverChannel<C>>(round),
    }
}

/// Senders send as fast as they can to one receiver.
fn stream<C: Channel>(round: &'static Round) {
    let (tx, rx) = C::bounded(round.load().width);
    std::thread::scope(|scope| {
        let receiver = scope.spawn(move || {
            let mut sum = 0;
            while let Some(message) = C::recv(&rx) {
                sum += message;
            }
            sum
        });
        let sent = round.on_threads(vec![tx; round.load().threads], |_, tx| {
            let mut lap = round.meter.lap();
            let mut message = 0;
            while lap.next() {
                message += 1;
                let start = lap.start();
                C::send(&tx, message);
                lap.stop(start);
            }
            lap.finish();
            message * (message + 1) / 2
        });
        assert_eq!(
            receiver.join().ok(),
            Some(sent),
            "the channel lost or doubled a message"
        );
    });
}

struct OverChannel<C>(PhantomData<C>);

impl<C: Channel> Link for OverChannel<C> {
    type Tx = C::Tx;
    type Rx = C::Rx;

    fn pair(round: &Round, _: usize) -> (C::Tx, C::Rx) {
        C::bounded(round.load().width)
    }

    fn post(tx: &C::Tx) {
        C::send(tx, 1);
    }

    fn wait(rx: &C::Rx) {
        assert_eq!(C::recv(rx), Some(1), "the channel lost a message");
    }
}
