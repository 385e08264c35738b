//! The receiving end.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spinpark_core::{Caller, Kind, deadline_after};

use crate::channel::{Channel, Store};
use crate::drive::Operation;
use crate::lines::Role;
use crate::receiving::Receiving;
use crate::{
    Iter, RecvError, RecvFuture, RecvStream, RecvTimeoutError, TryIter, TryRecvError, drive,
};

/// The receiving end of a channel. Clone it, or share it by reference, to spread the messages over
/// several receivers.
///
/// In a thread choose [`recv`](Self::recv) or a `for` loop, and in a task
/// [`recv_async`](Self::recv_async).
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::unbounded();
/// sender.send(1).unwrap();
/// drop(sender);
/// assert_eq!(receiver.recv(), Ok(1));
/// assert!(receiver.recv().is_err());
/// ```
pub struct Receiver<T> {
    pub(crate) channel: Arc<Channel<T>>,
}

impl<T> Receiver<T> {
    /// Takes a message if there is one; at zero capacity, also from a thread that is blocked in a
    /// send.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        match &self.channel.store {
            Store::Buffer(buffer) => buffer.pop(&self.channel.lines, None),
            Store::Rendezvous(rendezvous) => rendezvous.try_recv(&self.channel.lines),
        }
    }

    /// Blocks until there is a message, or the channel is empty and every sender is gone.
    ///
    /// In a task call [`recv_async`](Self::recv_async): this would hold up the whole worker.
    #[inline]
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_as(Caller::here(Kind::ChannelRecv), || None)
            .map_err(|_| RecvError)
    }

    /// As [`recv`](Self::recv), but waits for a message for `timeout` at most.
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_as(Caller::here(Kind::ChannelRecv), || deadline_after(timeout))
    }

    /// As [`recv`](Self::recv), but waits for a message until `deadline` at most.
    #[track_caller]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_as(Caller::here(Kind::ChannelRecv), || Some(deadline))
    }

    #[inline]
    pub(crate) fn recv_as(
        &self,
        caller: Caller,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Result<T, RecvTimeoutError> {
        if let Store::Buffer(buffer) = &self.channel.store
            && let Ok(message) = buffer.pop(&self.channel.lines, None)
        {
            return Ok(message);
        }
        self.wait_to_recv(caller, deadline())
    }

    #[inline(never)]
    fn wait_to_recv(
        &self,
        caller: Caller,
        deadline: Option<Instant>,
    ) -> Result<T, RecvTimeoutError> {
        let mut receiving = Receiving::new(self, Role::Thread);
        if drive::block(&mut receiving, caller, deadline) {
            return Ok(receiving.result()?);
        }
        receiving.give_up().ok_or(RecvTimeoutError::Timeout)
    }

    /// As [`recv`](Self::recv), for a task.
    ///
    /// # Cancel safety
    ///
    /// At every capacity, a message leaves the channel only in the poll that returns it. If the
    /// future is dropped before that, the next receive gets the message.
    ///
    /// A message wakes one waiting receiver. If that is a future that is kept but not polled, the
    /// others wait for the next message; dropping it wakes one of them.
    ///
    /// ```
    /// # use spinpark_channel as channel;
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let (sender, receiver) = channel::bounded(1);
    /// std::thread::spawn(move || sender.send(7));
    /// assert_eq!(receiver.recv_async().await, Ok(7));
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn recv_async(&self) -> RecvFuture<'_, T> {
        RecvFuture::new(self, Caller::here(Kind::ChannelRecv))
    }

    /// This receiver as a `Stream`, whose waits are counted at the caller's line.
    #[track_caller]
    pub fn into_stream(self) -> RecvStream<T> {
        RecvStream::new(self, Caller::here(Kind::ChannelRecv))
    }

    /// Blocks for each message, until the channel is empty and every sender is gone. The waits are
    /// counted at the caller's line.
    #[track_caller]
    pub fn iter(&self) -> Iter<'_, T> {
        self.into_iter()
    }

    /// Yields messages for as long as [`try_recv`](Self::try_recv) finds one.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter { receiver: self }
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
    pub fn same_channel(&self, other: &Receiver<T>) -> bool {
        Arc::ptr_eq(&self.channel, &other.channel)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        let channel = self.channel.clone();
        channel.receivers.add();
        Receiver { channel }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self.channel.receivers.remove() {
            self.channel.close_and_discard();
        }
    }
}

// No caller's code runs while the channel is between two states.
impl<T> UnwindSafe for Receiver<T> {}
impl<T> RefUnwindSafe for Receiver<T> {}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").finish_non_exhaustive()
    }
}
