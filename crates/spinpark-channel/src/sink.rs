//! A sender as a `Sink`.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_sink::Sink;
use spinpark_core::{Caller, Waiting};

use crate::lines::Role;
use crate::sending::Sending;
use crate::{SendError, Sender, drive};

/// A sender as a [`Sink`]. Choose it to forward a stream into the channel.
///
/// It holds one message until it is flushed or given the next, and that message is dropped with it.
/// Closing it flushes it and drops its sender; later messages come back in an error.
///
/// ```
/// # use spinpark_channel as channel;
/// use futures_util::{StreamExt, stream};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (sender, receiver) = channel::bounded(2);
/// let sum = std::thread::spawn(move || receiver.iter().sum::<u32>());
/// stream::iter(1..=4).map(Ok).forward(sender.into_sink()).await.unwrap();
/// assert_eq!(sum.join().unwrap(), 10);
/// # }
/// ```
#[must_use = "sinks do nothing unless polled"]
pub struct SendSink<T> {
    /// `None` once it is closed.
    waiting: Option<Pin<Box<OwnedSend<T>>>>,
}

type OwnedSend<T> = Waiting<Sending<Sender<T>, T>>;

impl<T> SendSink<T> {
    pub(crate) fn new(sender: Sender<T>, caller: Caller) -> Self {
        let sending = Sending::new(sender, None, Role::Adapter);
        SendSink {
            waiting: Some(Box::pin(Waiting::new(sending, caller))),
        }
    }

    /// The sender beneath, until the sink is closed.
    pub fn sender(&self) -> Option<&Sender<T>> {
        Some(&self.waiting.as_ref()?.condition().sender)
    }
}

type Flushed<T> = Poll<Result<(), SendError<T>>>;

impl<T> Sink<T> for SendSink<T> {
    type Error = SendError<T>;

    fn poll_ready(self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        self.poll_flush(context)
    }

    /// # Panics
    ///
    /// If the sink still holds a message, because `poll_ready` has not succeeded since the last.
    fn start_send(mut self: Pin<&mut Self>, message: T) -> Result<(), SendError<T>> {
        let Some(waiting) = &mut self.waiting else {
            return Err(SendError(message));
        };
        let held = &mut waiting.as_mut().condition_mut().message;
        assert!(
            held.is_none(),
            "start_send was called before poll_ready had succeeded"
        );
        *held = Some(message);
        Ok(())
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        match &mut self.waiting {
            Some(waiting) if waiting.condition().message.is_some() => {
                drive::poll(waiting.as_mut(), context)
            }
            _ => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        let result = ready!(self.as_mut().poll_flush(context));
        self.waiting = None;
        Poll::Ready(result)
    }
}

impl<T> fmt::Debug for SendSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendSink").finish_non_exhaustive()
    }
}
