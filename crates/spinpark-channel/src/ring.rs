//! A ring of slots, and a place in one.
//!
//! Each slot has a stamp that counts its changes: even while it is empty, odd while it is full. One
//! cursor fills the slots in order and one empties them, and the stamp passes each slot between the
//! two. A message and the news of it share a cache line, so a hand-off moves that line alone.
//!
//! A full ring can be *sealed* with a successor. The writer moves on at once, and the reader follows
//! when it has emptied the ring.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use spinpark_core::sys::UnsafeCell;
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::sys::atomic::{AtomicBool, AtomicU32};

use crate::handover::take;

/// The slots start on a cache line and end on one, so that they share none with other data.
/// That is done with spare bytes, because glibc takes several times as long over an aligned block.
const LINE: usize = 64;

/// A poll follows each normalized yield, so this delays a message by 1.2 µs at most.
const MOST_SKIPPED_POLLS: usize = 32;

struct Slot<T> {
    stamp: AtomicU32,
    /// The writer's while the stamp is even, and the reader's while it is odd.
    message: UnsafeCell<MaybeUninit<T>>,
}

/// The bytes that a ring takes for each message.
pub(crate) const fn slot_size<T>() -> usize {
    size_of::<Slot<T>>()
}

/// Dropping a ring drops no messages: its reader must have taken them.
#[repr(C)]
struct Ring<T> {
    /// The margins keep the `Arc`'s counts, and other blocks, off the lines that waiters read.
    _before: MaybeUninit<[u8; LINE]>,
    /// The allocation in which the slots lie.
    block: NonNull<u8>,
    slots: NonNull<[Slot<T>]>,
    sealed: AtomicBool,
    /// The writer's until the ring is sealed, and then the reader's.
    next: UnsafeCell<Option<Arc<Ring<T>>>>,
    _after: MaybeUninit<[u8; LINE]>,
}

// SAFETY: the ring owns its slots, and only moves messages from one thread to another.
unsafe impl<T: Send> Send for Ring<T> {}
// SAFETY: each cell has one owner at a time, as its field says.
unsafe impl<T: Send> Sync for Ring<T> {}

impl<T> Ring<T> {
    fn layout(len: usize) -> Layout {
        Layout::array::<Slot<T>>(len)
            .and_then(|slots| {
                let size = slots.size().next_multiple_of(LINE) + LINE;
                Layout::from_size_align(size, slots.align())
            })
            .expect("the messages are too large for a channel")
    }

    fn new(len: usize) -> Arc<Ring<T>> {
        assert!(len > 0);
        let layout = Self::layout(len);
        // SAFETY: a slot holds a stamp, so the size is not zero.
        let block = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        // SAFETY: the layout has a line to spare. A slot that is aligned to a line or more does not
        // move, and any other is aligned at the start of a line.
        let first =
            unsafe { block.add(block.addr().get().wrapping_neg() % LINE) }.cast::<Slot<T>>();
        for index in 0..len {
            // SAFETY: the allocation has room for `len` slots.
            unsafe {
                first.add(index).write(Slot {
                    stamp: AtomicU32::new(0),
                    message: UnsafeCell::new(MaybeUninit::uninit()),
                });
            }
        }
        Arc::new(Ring {
            _before: MaybeUninit::uninit(),
            block,
            slots: NonNull::slice_from_raw_parts(first, len),
            sealed: AtomicBool::new(false),
            next: UnsafeCell::new(None),
            _after: MaybeUninit::uninit(),
        })
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made the block with this layout, and no cursor is left to reach the slots.
        unsafe {
            self.slots.drop_in_place();
            alloc::dealloc(self.block.as_ptr(), Self::layout(self.slots.len()));
        }
    }
}

/// A place in a ring, which it keeps alive.
struct Cursor<T> {
    ring: Arc<Ring<T>>,
    /// A copy of the ring's, to save a load at each message.
    slots: NonNull<[Slot<T>]>,
    index: usize,
    /// The slots passed since the last watch.
    run: u32,
}

// SAFETY: `slots` stands for the ring that `ring` holds, which is `Send` and `Sync`.
unsafe impl<T: Send> Send for Cursor<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Cursor<T> {}

impl<T> Cursor<T> {
    fn new(ring: Arc<Ring<T>>) -> Cursor<T> {
        Cursor {
            slots: ring.slots,
            ring,
            index: 0,
            run: 0,
        }
    }

    #[inline]
    fn slot(&self) -> &Slot<T> {
        // SAFETY: `ring` keeps the slots alive, and `pass` keeps the index in range.
        unsafe { self.slots.cast::<Slot<T>>().add(self.index).as_ref() }
    }

    /// The slot's stamp, if it shows the slot to be `full`, or else empty.
    #[inline]
    fn stamp_if(&self, full: bool) -> Option<u32> {
        // Acquire: pairs with the other cursor's `pass`.
        let stamp = self.slot().stamp.load(Acquire);
        (stamp % 2 == u32::from(full)).then_some(stamp)
    }

    /// Gives the slot, whose stamp is `stamp`, to the other cursor, and moves to the next.
    #[inline]
    fn pass(&mut self, stamp: u32) {
        self.slot().stamp.store(stamp.wrapping_add(1), Release);
        self.run = self.run.saturating_add(1);
        self.index = if self.index + 1 == self.slots.len() {
            0
        } else {
            self.index + 1
        };
    }

    /// Watches a slot that has been found not to be `full`, or else not empty.
    fn watch(&mut self, full: bool, sole: Option<&SoleRing<T>>) -> SlotWatch<T> {
        let stamp = self.slot().stamp.load(Relaxed);
        SlotWatch {
            ring: sole.is_none().then(|| self.ring.clone()),
            index: self.index,
            // If the awaited change has just come, this is the stamp before it.
            seen: stamp.wrapping_sub(u32::from(stamp % 2 == u32::from(full))),
            polls_to_skip: polls_to_skip(std::mem::take(&mut self.run), self.slots.len()),
        }
    }
}

/// A ring that will never be sealed. Watches borrow it, which saves them a reference count.
pub(crate) struct SoleRing<T>(Arc<Ring<T>>);

/// The only writer and the only reader of a new ring of `len` slots.
pub(crate) fn ring<T>(len: usize) -> (Writer<T>, Reader<T>) {
    let ring = Ring::new(len);
    (Writer(Cursor::new(ring.clone())), Reader(Cursor::new(ring)))
}

pub(crate) struct Writer<T>(Cursor<T>);

impl<T> Writer<T> {
    /// Moves `message` to the next slot, or returns `false` if the ring is full.
    #[inline]
    pub(crate) fn write(&mut self, message: &mut Option<T>) -> bool {
        let Some(stamp) = self.0.stamp_if(false) else {
            return false;
        };
        // SAFETY: the stamp is even, and this is the only writer.
        self.0
            .slot()
            .message
            .with_mut(|slot| unsafe { slot.cast::<T>().write(take(message)) });
        self.0.pass(stamp);
        true
    }

    /// Seals the ring, and moves to one that is twice as long, but at most `longest`.
    #[cold]
    pub(crate) fn grow(&mut self, longest: usize) {
        let next = Ring::new((2 * self.0.slots.len()).min(longest));
        let old = std::mem::replace(&mut self.0, Cursor::new(next.clone())).ring;
        // SAFETY: the ring is not sealed yet, and this is its only writer.
        old.next.with_mut(|cell| unsafe { *cell = Some(next) });
        // Release: pairs with the load in `follow`.
        old.sealed.store(true, Release);
    }

    /// The ring, for a writer that will never grow.
    pub(crate) fn sole_ring(&self) -> SoleRing<T> {
        SoleRing(self.0.ring.clone())
    }

    /// Watches the slot at which a write has just failed.
    pub(crate) fn watch(&mut self, sole: &SoleRing<T>) -> SlotWatch<T> {
        self.0.watch(false, Some(sole))
    }
}

pub(crate) struct Reader<T>(Cursor<T>);

impl<T> Reader<T> {
    /// Takes the oldest message.
    #[inline]
    pub(crate) fn read(&mut self) -> Option<T> {
        let stamp = self.0.stamp_if(true).or_else(|| self.follow())?;
        // SAFETY: the stamp is odd, so the slot holds a message, and this is the only reader.
        let message = self
            .0
            .slot()
            .message
            .with_mut(|slot| unsafe { slot.cast::<T>().read() });
        self.0.pass(stamp);
        Some(message)
    }

    /// After finding an empty slot, looks for a full one beyond a seal.
    fn follow(&mut self) -> Option<u32> {
        while self.0.ring.sealed.load(Acquire) {
            // The writer may have filled the whole ring between the look at the slot and the seal.
            if let Some(stamp) = self.0.stamp_if(true) {
                return Some(stamp);
            }
            // SAFETY: the ring is sealed, and this is its only reader.
            let next = self.0.ring.next.with_mut(|cell| unsafe { (*cell).take() });
            self.0 = Cursor::new(next.expect("a sealed ring has a successor"));
        }
        self.0.stamp_if(true)
    }

    /// Watches the slot at which a read has just failed.
    pub(crate) fn watch(&mut self, sole: Option<&SoleRing<T>>) -> SlotWatch<T> {
        self.0.watch(true, sole)
    }
}

/// Lets a waiter poll a slot without holding its side's lock. It only hints: a change that it
/// misses is found by the last look before the waiter sleeps.
pub(crate) struct SlotWatch<T> {
    /// A ring of a chain, which the reader may leave at any moment.
    ring: Option<Arc<Ring<T>>>,
    index: usize,
    seen: u32,
    polls_to_skip: u32,
}

impl<T> SlotWatch<T> {
    /// A waiter that is `alone` polls with a write that changes nothing. The line then arrives ready
    /// for the store that passes the slot back, where a load would have to ask for it a second time.
    #[inline]
    pub(crate) fn has_changed(&mut self, sole: Option<&SoleRing<T>>, alone: bool) -> bool {
        if self.polls_to_skip > 0 {
            self.polls_to_skip -= 1;
            return false;
        }
        let ring = self.ring.as_ref().or(sole.map(|sole| &sole.0));
        let slots = &ring.expect("a watch holds its ring or is lent it").slots;
        // SAFETY: a ring's slots live as long as it does.
        let (stamp, seen) = (&unsafe { slots.as_ref() }[self.index].stamp, self.seen);
        if alone {
            stamp
                .compare_exchange(seen, seen, Relaxed, Relaxed)
                .is_err()
        } else {
            stamp.load(Relaxed) != seen
        }
    }
}

/// How many polls a waiter skips after it has passed `run` slots without waiting.
///
/// Each poll takes the line from the other side. In a stream that would happen at every message, so
/// the waiter stands back until there is a batch. The pause grows while messages come faster than one
/// in two polls, and shrinks otherwise. It ends before the other side can have gone round the ring,
/// and is nothing between a request and its reply.
fn polls_to_skip(run: u32, ring_len: usize) -> u32 {
    match run {
        0 | 1 => 0,
        _ => run
            .saturating_mul(2)
            .min((ring_len / 8).min(MOST_SKIPPED_POLLS) as u32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stream_through_a_long_ring_makes_a_waiter_stand_back() {
        assert_eq!(polls_to_skip(1, 1_024), 0);
        assert_eq!(polls_to_skip(u32::MAX, 4), 0);
        assert_eq!(polls_to_skip(3, 1_024), 6);
        assert_eq!(polls_to_skip(u32::MAX, 4_096) as usize, MOST_SKIPPED_POLLS);
    }
}
