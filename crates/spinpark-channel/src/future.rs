//! The futures of a send and of a receive.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use spinpark_core::{Caller, Waiting};

use crate::lines::Role;
use crate::receiving::Receiving;
use crate::sending::Sending;
use crate::{Receiver, RecvError, SendError, Sender, drive};

pin_project! {
    /// The future of [`Sender::send_async`]. Choose it for a task that sends; pin it to get the
    /// message back with [`cancel`](Self::cancel).
    ///
    /// ```
    /// # use spinpark_channel as channel;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let (sender, receiver) = channel::bounded(1);
    /// let send: channel::SendFuture<'_, u32> = sender.send_async(7);
    /// assert!(receiver.is_empty());
    /// send.await.unwrap();
    /// assert_eq!(receiver.try_recv(), Ok(7));
    /// # }
    /// ```
    #[must_use = "futures do nothing unless polled"]
    pub struct SendFuture<'a, T> {
        #[pin]
        waiting: Waiting<Sending<&'a Sender<T>, T>>,
    }
}

impl<'a, T> SendFuture<'a, T> {
    pub(crate) fn new(sender: &'a Sender<T>, message: T, caller: Caller) -> Self {
        let sending = Sending::new(sender, Some(message), Role::Future);
        SendFuture {
            waiting: Waiting::new(sending, caller),
        }
    }

    /// Gives up the send, and returns its message unless a poll has ended it already. The future
    /// must not be polled afterwards.
    ///
    /// ```
    /// # use spinpark_channel as channel;
    /// use std::time::Duration;
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let (sender, _receiver) = channel::bounded(0);
    /// let mut send = std::pin::pin!(sender.send_async("unheard"));
    /// assert!(tokio::time::timeout(Duration::from_millis(1), &mut send).await.is_err());
    /// assert_eq!(send.cancel(), Some("unheard"));
    /// # }
    /// ```
    pub fn cancel(self: Pin<&mut Self>) -> Option<T> {
        let mut waiting = self.project().waiting;
        waiting.as_mut().cancel();
        waiting.condition_mut().give_up()
    }
}

impl<T> Future for SendFuture<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        drive::poll(self.project().waiting, context)
    }
}

impl<T> fmt::Debug for SendFuture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendFuture").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`Receiver::recv_async`]. Choose it for a task that receives, also in a
    /// `select!` or under a timeout: dropping it loses no message.
    ///
    /// ```
    /// # use spinpark_channel as channel;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let (sender, receiver) = channel::bounded(1);
    /// let patience = std::time::Duration::from_millis(1);
    /// assert!(tokio::time::timeout(patience, receiver.recv_async()).await.is_err());
    /// sender.send(7).unwrap();
    /// assert_eq!(receiver.recv_async().await, Ok(7));
    /// # }
    /// ```
    #[must_use = "futures do nothing unless polled"]
    pub struct RecvFuture<'a, T> {
        #[pin]
        waiting: Waiting<Receiving<&'a Receiver<T>, T>>,
    }
}

impl<'a, T> RecvFuture<'a, T> {
    pub(crate) fn new(receiver: &'a Receiver<T>, caller: Caller) -> Self {
        RecvFuture {
            waiting: Waiting::new(Receiving::new(receiver, Role::Future), caller),
        }
    }
}

impl<T> Future for RecvFuture<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        drive::poll(self.project().waiting, context)
    }
}

impl<T> fmt::Debug for RecvFuture<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecvFuture").finish_non_exhaustive()
    }
}
