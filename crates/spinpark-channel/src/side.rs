//! One side of a buffer, the senders' or the receivers': its lock, its count, and the fence between
//! moving a message and looking for sleepers on the other side.
//!
//! That fence would cost as much as the rest of the move. On x86 taking the lock is a full fence
//! already, so the mover does without a second one, and the waiter makes up for it:
//!
//! | Mover | Waiter, on the other side |
//! |---|---|
//! | take the lock | set the flag |
//! | move a message, count it, unlock | fence |
//! | light fence | unless the lock is seen free: heavy fence |
//! | read the flag | read the count |
//!
//! If the waiter sees the lock free, it sees the count of every earlier mover, and every later one
//! sees the flag. Otherwise the light and the heavy fence make a pair. A running holder is done within
//! a few looks, so the heavy fence is needed only when one has lost its CPU.

use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use spinpark_core::sys::atomic::{AtomicU64, fence};
use spinpark_core::{sys, yield_normalized};
use spinpark_sync::{Mutex, MutexGuard};

/// How often a waiter looks for the lock to be free, a yield apart, before it pays the heavy fence.
const LOOKS: u32 = if cfg!(spinpark_loom) { 1 } else { 16 };

/// It has cache lines of its own.
#[repr(align(128))]
pub(crate) struct Side<C> {
    cursor: Mutex<C>,
    /// The messages that have passed. Written under the lock.
    count: AtomicU64,
    /// `None` where a mover needs a full fence.
    pair: Option<FencePair>,
}

impl<C> Side<C> {
    pub(crate) fn new(cursor: C) -> Side<C> {
        let lock_is_a_fence = cfg!(any(
            target_arch = "x86",
            target_arch = "x86_64",
            spinpark_loom
        ));
        Side {
            cursor: Mutex::new(cursor),
            count: AtomicU64::new(0),
            pair: (lock_is_a_fence && sys::fence::available()).then(FencePair::default),
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, C> {
        let guard = self.cursor.lock();
        if cfg!(spinpark_loom) {
            fence(SeqCst);
        }
        guard
    }

    /// Counts the message that was moved under `guard`, unlocks, and fences.
    #[inline]
    pub(crate) fn finish_move(&self, guard: MutexGuard<'_, C>) {
        // Release: pairs with `count`, so that whoever sees the count finds the slot changed.
        self.count.store(self.count.load(Relaxed) + 1, Release);
        drop(guard);
        match &self.pair {
            Some(pair) => pair.light(),
            None => fence(SeqCst),
        }
    }

    #[inline]
    pub(crate) fn count(&self) -> u64 {
        self.count.load(Acquire)
    }

    /// The last look of a waiter on the other side, which has set its flag and fenced. If this says
    /// that the buffer is not `ready`, whoever makes it so will see the flag.
    pub(crate) fn last_look(&self, ready: impl Fn() -> bool) -> bool {
        let Some(pair) = &self.pair else {
            return ready();
        };
        for _ in 0..LOOKS {
            let free = !self.cursor.is_locked();
            // Pairs with the last unlock.
            fence(Acquire);
            let ready = ready();
            if ready || free {
                return ready;
            }
            yield_normalized(1);
        }
        pair.heavy();
        ready()
    }
}

/// The platform's light and heavy fence. A model has both write one word, since a full fence on the
/// light side would also order it with waiters that skip the heavy one, and hide a fault.
#[derive(Default)]
struct FencePair {
    #[cfg(spinpark_loom)]
    word: AtomicU64,
}

#[cfg(not(spinpark_loom))]
impl FencePair {
    #[inline]
    fn light(&self) {
        sys::fence::light();
    }

    fn heavy(&self) {
        sys::fence::heavy();
    }
}

#[cfg(spinpark_loom)]
impl FencePair {
    fn light(&self) {
        self.word.fetch_add(0, sys::atomic::Ordering::AcqRel);
    }

    fn heavy(&self) {
        self.light();
    }
}
