//! A receiver as a `Stream`.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use spinpark_core::{Caller, Waiting};

use crate::lines::Role;
use crate::receiving::Receiving;
use crate::{Receiver, drive};

/// A receiver as a [`Stream`], which ends when the channel is empty and every sender is gone.
///
/// Choose it for stream combinators. For many tasks on one channel choose
/// [`recv_async`](Receiver::recv_async): a message wakes one such future, but every waiting stream.
/// That is why a stream that is no longer polled holds up no other receiver. At zero capacity it
/// does count as a waiting receive, and keeps one message until it is polled or dropped.
///
/// ```
/// # use spinpark_channel as channel;
/// use futures_util::StreamExt;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (sender, receiver) = channel::bounded(2);
/// std::thread::spawn(move || (1..=3).try_for_each(|number| sender.send(number)));
/// assert_eq!(receiver.into_stream().count().await, 3);
/// # }
/// ```
#[must_use = "streams do nothing unless polled"]
pub struct RecvStream<T> {
    waiting: Pin<Box<OwnedRecv<T>>>,
    ended: bool,
}

type OwnedRecv<T> = Waiting<Receiving<Receiver<T>, T>>;

impl<T> RecvStream<T> {
    pub(crate) fn new(receiver: Receiver<T>, caller: Caller) -> Self {
        let receiving = Receiving::new(receiver, Role::Adapter);
        RecvStream {
            waiting: Box::pin(Waiting::new(receiving, caller)),
            ended: false,
        }
    }

    /// The receiver beneath.
    pub fn receiver(&self) -> &Receiver<T> {
        &self.waiting.condition().receiver
    }
}

impl<T> Stream for RecvStream<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let message = ready!(drive::poll(self.waiting.as_mut(), context)).ok();
        self.ended = message.is_none();
        Poll::Ready(message)
    }
}

impl<T> FusedStream for RecvStream<T> {
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl<T> fmt::Debug for RecvStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecvStream").finish_non_exhaustive()
    }
}
