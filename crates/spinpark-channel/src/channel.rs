//! What a channel's ends share, and how it begins and ends.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use spinpark_core::sys::atomic::AtomicUsize;
use spinpark_core::sys::atomic::Ordering::{AcqRel, Relaxed};

use crate::buffer::Buffer;
use crate::lines::{Lane, Lines};
use crate::rendezvous::Rendezvous;
use crate::{Receiver, Sender};

/// A channel that holds at most `capacity` messages. Choose it so that slow receivers slow the
/// senders down. At zero, [each send waits for a receive](crate#zero-capacity).
///
/// Any capacity is valid. Up to 64 KiB of slots are allocated at once, or 1 MiB for a capacity of up
/// to 1,024; a larger channel takes memory as [`unbounded`] does.
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::bounded(1);
/// sender.send('a').unwrap();
/// assert!(sender.try_send('b').unwrap_err().is_full());
/// assert_eq!(receiver.recv(), Ok('a'));
/// ```
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    open(Some(capacity))
}

/// A channel whose senders never wait for room. Choose it where something else limits the backlog.
///
/// Its memory follows the backlog. When that is gone it keeps 64 KiB at most, or one slot if that is
/// larger.
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::unbounded();
/// (0..1000).try_for_each(|number| sender.send(number)).unwrap();
/// assert_eq!(receiver.len(), 1000);
/// ```
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    open(None)
}

fn open<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let channel = Arc::new(Channel {
        store: match capacity {
            Some(0) => Store::Rendezvous(Rendezvous::new()),
            _ => Store::Buffer(Buffer::new(capacity.unwrap_or(usize::MAX))),
        },
        lines: Lines::default(),
        capacity,
        senders: Handles(AtomicUsize::new(1)),
        receivers: Handles(AtomicUsize::new(1)),
    });
    (
        Sender {
            channel: channel.clone(),
        },
        Receiver { channel },
    )
}

/// The explicit tag gets a cache line of its own. Left to the compiler, it would hide in a line that
/// one side writes at every message and the other would have to read.
#[repr(u8)]
pub(crate) enum Store<T> {
    Buffer(Buffer<T>),
    Rendezvous(Rendezvous<T>),
}

/// How many handles one end has. Each also holds the `Arc`, which guards against overflow. They are
/// kept off the line that every operation reads, because a service may clone one for each request.
#[repr(align(64))]
pub(crate) struct Handles(AtomicUsize);

impl Handles {
    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(crate) fn is_one(&self) -> bool {
        self.0.load(Relaxed) == 1
    }

    /// Returns whether that was the last.
    pub(crate) fn remove(&self) -> bool {
        // AcqRel: pairs with itself, so that the close comes after all that any handle did.
        self.0.fetch_sub(1, AcqRel) == 1
    }
}

pub(crate) struct Channel<T> {
    pub(crate) store: Store<T>,
    pub(crate) lines: Lines,
    pub(crate) capacity: Option<usize>,
    pub(crate) senders: Handles,
    pub(crate) receivers: Handles,
}

impl<T> Channel<T> {
    pub(crate) fn len(&self) -> usize {
        match &self.store {
            Store::Buffer(buffer) => buffer.len(),
            Store::Rendezvous(_) => 0,
        }
    }

    /// How many operations of those who wait in `lane` have succeeded, where that is counted.
    pub(crate) fn served(&self, lane: Lane) -> u64 {
        match &self.store {
            Store::Buffer(buffer) => buffer.served(lane),
            Store::Rendezvous(_) => 0,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.capacity == Some(self.len())
    }

    /// Closes the channel for its last receiver, and drops the messages, outside any lock. One of
    /// them may hold a sender of this channel, or the only way to answer a caller, so none is left
    /// for later whatever panics.
    pub(crate) fn close_and_discard(&self) {
        let mut first_panic = panic::catch_unwind(AssertUnwindSafe(|| self.lines.close())).err();
        let discard = |message: T| {
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| drop(message))) {
                first_panic.get_or_insert(panic);
            }
        };
        match &self.store {
            Store::Buffer(buffer) => {
                buffer.await_senders();
                std::iter::from_fn(|| buffer.pop(&self.lines, None).ok()).for_each(discard);
            }
            Store::Rendezvous(rendezvous) => rendezvous.take_all().into_iter().for_each(discard),
        }
        // A second panic out of a destructor would abort the process.
        if let Some(panic) = first_panic.filter(|_| !std::thread::panicking()) {
            panic::resume_unwind(panic);
        }
    }
}
