//! The messages of a channel whose capacity is not zero.
//!
//! Senders take turns at the ring's writer under one lock, and receivers at its reader under
//! another. Neither side takes the other's lock to move a message. A send takes effect with a single
//! store to its slot, so there is no half-sent message for a receiver to wait behind, and `try_recv`
//! finds every message whose send has returned.
//!
//! A small capacity is one ring of just that length. Any other channel starts with a short ring and
//! chains longer ones as it needs them. The reader frees each as it leaves, so one remains after a
//! burst.
//!
//! Each side counts its messages, *after* the store to the slot. The counts give the length, and the
//! last look before a sleep. A count that lags cannot make a waiter spin on a slot that is not ready,
//! and its owner has yet to notify.

use crate::TryRecvError;
use crate::handover::Refusal;
use crate::lines::{Lane, Lines};
use crate::ring::{Reader, SlotWatch, SoleRing, Writer, ring, slot_size};
use crate::side::Side;

/// The size of a chain's first ring, and of the longest ring.
const FIRST_RING_BYTES: usize = 512;
const LONGEST_RING_BYTES: usize = 64 * 1024;

/// Large messages get a sole ring beyond that, up to both of these limits. A chain would hold so few
/// in each ring that a backlog kept it allocating.
const SOLE_RING_SLOTS: usize = if cfg!(spinpark_loom) { 0 } else { 1024 };
const SOLE_RING_BYTES: usize = 1024 * 1024;

/// How many messages fit in `bytes`; in a model, few enough to reach every seal.
const fn slots_in<T>(bytes: usize) -> usize {
    let slots = bytes / slot_size::<T>();
    match slots {
        _ if cfg!(spinpark_loom) => 1 + (bytes > FIRST_RING_BYTES) as usize,
        0 => 1,
        _ => slots,
    }
}

struct Tail<T> {
    writer: Writer<T>,
    /// The count up to which a chain is known to have room.
    allowance: u64,
}

pub(crate) struct Buffer<T> {
    tail: Side<Tail<T>>,
    head: Side<Reader<T>>,
    capacity: usize,
    /// `None` for a chain.
    sole_ring: Option<SoleRing<T>>,
}

/// What a spinning waiter polls between its tries.
pub(crate) enum Watch<T> {
    Slot(SlotWatch<T>),
    /// The counts, for room in a chain.
    Counts,
}

impl<T> Buffer<T> {
    const LONGEST_RING: usize = slots_in::<T>(LONGEST_RING_BYTES);

    pub(crate) fn new(capacity: usize) -> Buffer<T> {
        let fits_one_ring = capacity <= Self::LONGEST_RING
            || capacity <= SOLE_RING_SLOTS.min(slots_in::<T>(SOLE_RING_BYTES));
        let (len, allowance) = if fits_one_ring {
            (capacity, u64::MAX)
        } else {
            (slots_in::<T>(FIRST_RING_BYTES), capacity as u64)
        };
        let (writer, reader) = ring(len);
        Buffer {
            sole_ring: fits_one_ring.then(|| writer.sole_ring()),
            tail: Side::new(Tail { writer, allowance }),
            head: Side::new(reader),
            capacity,
        }
    }

    /// Sends if there is room. If there is none, it sets `watch`.
    #[inline]
    pub(crate) fn push(
        &self,
        lines: &Lines,
        message: &mut Option<T>,
        watch: Option<&mut Option<Watch<T>>>,
    ) -> Result<(), Refusal> {
        let mut tail = self.tail.lock();
        // Under the lock, so that `await_senders` leaves no message behind.
        if lines.is_closed() {
            return Err(Refusal::Disconnected);
        }
        let sent = self.tail.count();
        if sent >= tail.allowance {
            tail.allowance = self.head.count().saturating_add(self.capacity as u64);
            if sent >= tail.allowance {
                if let Some(watch) = watch {
                    *watch = Some(Watch::Counts);
                }
                return Err(Refusal::Full);
            }
        }
        while !tail.writer.write(message) {
            if let Some(sole_ring) = &self.sole_ring {
                if let Some(watch) = watch {
                    *watch = Some(Watch::Slot(tail.writer.watch(sole_ring)));
                }
                return Err(Refusal::Full);
            }
            tail.writer.grow(Self::LONGEST_RING);
        }
        self.tail.finish_move(tail);
        lines.notify_fenced(Lane::Receivers);
        Ok(())
    }

    /// Receives if there is a message. If there is none, it sets `watch`.
    #[inline]
    pub(crate) fn pop(
        &self,
        lines: &Lines,
        watch: Option<&mut Option<Watch<T>>>,
    ) -> Result<T, TryRecvError> {
        let mut reader = self.head.lock();
        // Before the read, since the last message may come just ahead of the close.
        let closed = lines.is_closed();
        let Some(message) = reader.read() else {
            if closed {
                return Err(TryRecvError::Disconnected);
            }
            if let Some(watch) = watch {
                *watch = Some(Watch::Slot(reader.watch(self.sole_ring.as_ref())));
            }
            return Err(TryRecvError::Empty);
        };
        self.head.finish_move(reader);
        lines.notify_fenced(Lane::Senders);
        Ok(message)
    }

    /// Whether another try may succeed, after one that set `watch`. The waiter is `alone` if its
    /// handle is the only one of its end.
    #[inline]
    pub(crate) fn is_worth_a_try(
        &self,
        lines: &Lines,
        watch: Option<&mut Watch<T>>,
        alone: bool,
    ) -> bool {
        let changed = match watch {
            None => true,
            Some(Watch::Slot(slot)) => slot.has_changed(self.sole_ring.as_ref(), alone),
            Some(Watch::Counts) => self.has_room(),
        };
        changed || lines.is_closed()
    }

    /// The number of messages. Traffic during the call can only raise it.
    pub(crate) fn len(&self) -> usize {
        let received = self.head.count();
        self.tail
            .count()
            .saturating_sub(received)
            .min(self.capacity as u64) as usize
    }

    /// How many messages have passed the side that waits in `lane`.
    pub(crate) fn served(&self, lane: Lane) -> u64 {
        match lane {
            Lane::Receivers => self.head.count(),
            Lane::Senders | Lane::Offers => self.tail.count(),
        }
    }

    /// A receiver's last look before it sleeps.
    pub(crate) fn finds_message(&self) -> bool {
        self.tail.last_look(|| self.len() > 0)
    }

    /// A sender's last look before it sleeps.
    pub(crate) fn finds_room(&self) -> bool {
        self.head.last_look(|| self.has_room())
    }

    fn has_room(&self) -> bool {
        self.len() < self.capacity
    }

    /// After the close, waits for a send that may have missed it.
    pub(crate) fn await_senders(&self) {
        drop(self.tail.lock());
    }
}
