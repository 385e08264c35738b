//! The sending end.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spinpark_core::{Caller, Kind, deadline_after};

use crate::channel::{Channel, Store};
use crate::drive::Operation;
use crate::handover::{Refusal, take};
use crate::lines::Role;
use crate::sending::Sending;
use crate::{SendError, SendFuture, SendSink, SendTimeoutError, TrySendError, drive};

/// The sending end of a channel. Clone it, or share it by reference, for more senders.
///
/// In a thread choose [`send`](Self::send), and in a task [`send_async`](Self::send_async). On an
/// unbounded channel `send` never waits for room, so it serves in a task too.
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::bounded(0);
/// std::thread::spawn(move || sender.send("hello"));
/// assert_eq!(receiver.recv(), Ok("hello"));
/// ```
pub struct Sender<T> {
    pub(crate) channel: Arc<Channel<T>>,
}

impl<T> Sender<T> {
    /// Sends `message` if there is room; at zero capacity, if a receive is waiting.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let (lines, mut message) = (&self.channel.lines, Some(message));
        match &self.channel.store {
            Store::Buffer(buffer) => buffer.push(lines, &mut message, None),
            Store::Rendezvous(rendezvous) => rendezvous.try_send(lines, &mut message),
        }
        .map_err(|refusal| match refusal {
            Refusal::Full => TrySendError::Full(take(&mut message)),
            Refusal::Disconnected => TrySendError::Disconnected(take(&mut message)),
        })
    }

    /// Blocks until `message` is sent, or every receiver is gone.
    ///
    /// In a task call [`send_async`](Self::send_async): this would hold up the whole worker.
    #[inline]
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        match self.send_until(message, || None) {
            Ok(()) => Ok(()),
            Err(error) => Err(SendError(error.into_inner())),
        }
    }

    /// As [`send`](Self::send), but waits for room for `timeout` at most.
    #[track_caller]
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_until(message, || deadline_after(timeout))
    }

    /// As [`send`](Self::send), but waits for room until `deadline` at most.
    #[track_caller]
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_until(message, || Some(deadline))
    }

    #[inline]
    #[track_caller]
    fn send_until(
        &self,
        message: T,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Result<(), SendTimeoutError<T>> {
        let mut message = Some(message);
        if let Store::Buffer(buffer) = &self.channel.store
            && buffer.push(&self.channel.lines, &mut message, None).is_ok()
        {
            return Ok(());
        }
        self.wait_to_send(message, Caller::here(Kind::ChannelSend), deadline())
    }

    #[inline(never)]
    fn wait_to_send(
        &self,
        message: Option<T>,
        caller: Caller,
        deadline: Option<Instant>,
    ) -> Result<(), SendTimeoutError<T>> {
        let mut sending = Sending::new(self, message, Role::Thread);
        if drive::block(&mut sending, caller, deadline) {
            return Ok(sending.result()?);
        }
        sending
            .give_up()
            .map(SendTimeoutError::Timeout)
            .map_or(Ok(()), Err)
    }

    /// As [`send`](Self::send), for a task.
    ///
    /// # Cancel safety
    ///
    /// At every capacity, the message is sent only in the poll that returns `Ok`. If the future is
    /// dropped before that, no receiver has seen the message, and it is dropped with the future;
    /// [`SendFuture::cancel`] gives it back instead.
    ///
    /// A free slot wakes one waiting sender. If that is a future that is kept but not polled, the
    /// others wait for the next slot; dropping it wakes one of them.
    ///
    /// ```
    /// # use spinpark_channel as channel;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let (sender, receiver) = channel::bounded(0);
    /// let thread = std::thread::spawn(move || receiver.recv());
    /// sender.send_async(7).await.unwrap();
    /// assert_eq!(thread.join().unwrap(), Ok(7));
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn send_async(&self, message: T) -> SendFuture<'_, T> {
        SendFuture::new(self, message, Caller::here(Kind::ChannelSend))
    }

    /// This sender as a `Sink`, whose waits are counted at the caller's line.
    #[track_caller]
    pub fn into_sink(self) -> SendSink<T> {
        SendSink::new(self, Caller::here(Kind::ChannelSend))
    }

    /// The number of messages in the channel; always 0 at zero capacity.
    pub fn len(&self) -> usize {
        self.channel.len()
    }

    /// Whether the channel holds no message; always so at zero capacity.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the channel has no room; always so at zero capacity.
    pub fn is_full(&self) -> bool {
        self.channel.is_full()
    }

    /// The most messages that the channel holds, if it is bounded.
    pub fn capacity(&self) -> Option<usize> {
        self.channel.capacity
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Sender<T>) -> bool {
        Arc::ptr_eq(&self.channel, &other.channel)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        let channel = self.channel.clone();
        channel.senders.add();
        Sender { channel }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.channel.senders.remove() {
            self.channel.lines.close();
        }
    }
}

// No caller's code runs while the channel is between two states.
impl<T> UnwindSafe for Sender<T> {}
impl<T> RefUnwindSafe for Sender<T> {}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
