//! What the engine notes in passing, to decide when to spin and when to read the clock.
//!
//! Updates are plain loads and stores. One that is lost in a race costs a spin or delays a look at
//! the clock, and changes no result, so the models leave these words out.

use std::cell::Cell;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use spinpark_core::sys;

/// The most releases between two looks at the clock while a promise is out. A holder that
/// turns from quick sections to slow ones overtakes an overdue waiter this often at worst.
const STRIDE: u16 = 8;

/// Which holders stand in a waiter's way.
#[derive(Clone, Copy, Debug)]
pub(super) enum Holders {
    One,
    Several,
}

pub(super) struct Hints {
    /// From the top: a wrapping count of turns, 16 unused bits, and the tags of the threads that took
    /// the last turn but one and the last.
    turns: AtomicU64,
    /// The clock at which a promise is due.
    due: AtomicU64,
    /// Releases that have stayed away from the queue since the last promise was made.
    skipped: AtomicU16,
}

impl Hints {
    pub(super) const fn new() -> Hints {
        Hints {
            turns: AtomicU64::new(0),
            due: AtomicU64::new(u64::MAX),
            skipped: AtomicU16::new(0),
        }
    }

    /// This thread has taken or added permits.
    #[inline]
    pub(super) fn note_turn(&self) {
        let old = self.turns.load(Relaxed);
        let count = (old >> 48).wrapping_add(1) << 48;
        let tags = (old as u32) << 16 | u32::from(thread_tag());
        self.turns.store(count | u64::from(tags), Relaxed);
    }

    #[inline]
    pub(super) fn turns(&self) -> u16 {
        (self.turns.load(Relaxed) >> 48) as u16
    }

    /// Whether a holder can be running now. One that took its permits on this thread cannot: the
    /// thread is running us, so that holder is suspended.
    #[inline]
    pub(super) fn held_elsewhere(&self, holders: Holders) -> bool {
        let tags = self.turns.load(Relaxed);
        let elsewhere = |tag: u16| tag != 0 && tag != thread_tag();
        // All threads of a model are one real thread.
        cfg!(spinpark_loom)
            || elsewhere(tags as u16)
            || matches!(holders, Holders::Several) && elsewhere((tags >> 16) as u16)
    }

    pub(super) fn note_promise(&self) {
        self.skipped.store(0, Relaxed);
    }

    pub(super) fn set_due(&self, due: u64) {
        self.due.store(due, Relaxed);
    }

    /// Asked by each release that has no other business at the queue. A clock reading costs more
    /// than a turn, so only the first takes one, and then one in each [`STRIDE`].
    #[inline]
    pub(super) fn promise_is_due(&self) -> bool {
        let skipped = self.skipped.load(Relaxed).wrapping_add(1);
        self.skipped.store(skipped, Relaxed);
        (skipped == 1 || skipped.is_multiple_of(STRIDE)) && self.due.load(Relaxed) <= sys::now()
    }
}

/// A number for this thread, never zero. Two threads that share one do not spin for each other.
#[inline]
fn thread_tag() -> u16 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static TAG: Cell<u16> = const { Cell::new(0) };
    }
    if TAG.get() == 0 {
        std::hint::cold_path();
        TAG.set((THREADS.fetch_add(1, Relaxed) % u64::from(u16::MAX)) as u16 + 1);
    }
    TAG.get()
}
