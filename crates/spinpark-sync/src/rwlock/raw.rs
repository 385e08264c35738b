//! The reader-writer lock's protocol. The word's layout is in [`state`].
//!
//! A writer first takes `WRITER`, which keeps new readers out, and then waits for the old ones to
//! leave. So readers cannot starve it. An upgradable reader takes `UPGRADABLE`; the two bits exclude
//! each other, and an upgrade trades one for the other.
//!
//! **No lost wake-up.** A waiter sets `PARKED` under the queue's lock, in the same step in which it
//! sees a bit that keeps it out. Whoever gives that bit up wakes all readers and the first of the
//! others, which in turn either takes a bit or finds that another has. If the unlock is a fair one,
//! or a waiter is overdue, they are handed the lock as they are woken, the readers first.
//!
//! **Bias**, after Dice and Kogan's BRAVO. While `BIASED` is set, a reader fills a [`Slot`] instead
//! of raising the count, and so writes only a cache line of its own CPU.
//!
//! | Reader | Writer |
//! |---|---|
//! | fill the slot (SeqCst) | take `WRITER` |
//! | look at the state (SeqCst) | fence |
//! | back out unless it is `BIASED` without `WRITER` | *sweep*: empty the lock's slots, and add them to the count |
//!
//! Either the reader sees the writer or the writer sees the slot. The lock's readers are its count
//! plus its filled slots, and it does not matter which of them stands for whom: a reader leaves by
//! emptying the slot at hand, or failing that by lowering the count. So guards need no state and may
//! change threads, and after the sweep a writer waits for the count alone.
//!
//! Readers that meet other readers review the bias once in some hundred reads, and turn it on if
//! hardly a write has come since the last review. A writer turns it off when many have.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue};
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use spinpark_core::sys::atomic::{AtomicU64, fence};
use spinpark_core::{Caller, Kind};

use super::slots::{self, Slot};
use super::state::{
    self, BIASED, DRAINING, PARKED, READER, READERS, REBIAS, TURN, UPGRADABLE, WRITER, WRITES,
};
use super::waiters::{self, Claimant, Reader};

/// A review turns the bias on after at most this many writes.
const FEW_WRITES: u64 = 1;
/// A writer turns it off at this many. Reviews start the count afresh from half of it on, so that
/// they seldom write to a biased lock.
const MANY_WRITES: u64 = if cfg!(spinpark_loom) { 2 } else { 16 };

/// Half of what the count can hold, which leaves room for slots and for woken readers.
const MAX_READERS: i64 = 1 << 35;

/// Whether a reader gives way to a writer that is waiting for other readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    BehindWriters,
    /// It does not, because it may be one of those readers.
    Recursive,
}

impl Entry {
    #[inline]
    pub(super) fn is_open(self, state: u64) -> bool {
        state & WRITER == 0 || self == Entry::Recursive && !state::is_exclusive(state)
    }
}

/// Whether an unlock lets newcomers overtake those whom it wakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Quick,
    Fair,
}

#[derive(Debug)]
pub(super) struct Lock {
    /// Entered with Acquire, which pairs with the Release of each exit.
    pub(super) state: AtomicU64,
    /// What this lock's slots hold. It is set once, before the Release that first sets `BIASED`.
    id: AtomicU64,
}

impl Lock {
    pub(super) const fn new() -> Lock {
        Lock {
            state: AtomicU64::new(0),
            id: AtomicU64::new(0),
        }
    }

    pub(super) fn key(&self) -> Key {
        Key::of(&self.state)
    }

    /// Whether any of `bits` is set.
    #[inline]
    pub(super) fn has(&self, bits: u64) -> bool {
        self.state.load(Relaxed) & bits != 0
    }

    pub(super) fn is_held(&self) -> bool {
        let state = self.state.load(Acquire);
        if state & (WRITER | UPGRADABLE | BIASED) != BIASED {
            return state & (WRITER | UPGRADABLE | READERS) != 0;
        }
        // If the state has changed, a holder was at work, and may have moved a reader out of sight.
        self.has_readers(state) || self.state.load(Relaxed) != state
    }

    /// Whether there are readers in the count of `state`, or in slots now.
    #[inline]
    fn has_readers(&self, state: u64) -> bool {
        let in_slots = match state & BIASED {
            0 => 0,
            _ => Slot::filled(self.id.load(Relaxed)).count() as i64,
        };
        state::readers(state) + in_slots > 0
    }

    /// Enters as a reader; `deadline` is worked out only if that means waiting.
    #[inline]
    #[track_caller]
    pub(super) fn read(&self, entry: Entry, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        self.try_read(entry)
            || Reader::new(self, entry).wait(Caller::here(Kind::RwLockRead), deadline())
    }

    #[inline]
    pub(super) fn try_read(&self, entry: Entry) -> bool {
        let state = self.state.load(Acquire);
        let entered = if state & (WRITER | BIASED | READERS) == 0 {
            let alone = state.wrapping_add(READER + TURN);
            self.state
                .compare_exchange_weak(state, alone, Acquire, Relaxed)
                .is_ok()
        } else {
            state & (WRITER | BIASED) == BIASED && self.try_read_by_slot()
        };
        entered || entry.is_open(state) && self.try_read_in_company(entry)
    }

    #[inline]
    fn try_read_by_slot(&self) -> bool {
        if slots::review_is_due() {
            self.review_bias();
        }
        let slot = Slot::own(self.id.load(Relaxed));
        if !slot.fill() {
            return false;
        }
        let biased = self.state.load(SeqCst) & (WRITER | BIASED) == BIASED;
        if !biased && !slot.empty() {
            self.leave_by_count();
        }
        biased
    }

    #[inline(never)]
    pub(super) fn try_read_in_company(&self, entry: Entry) -> bool {
        let join = |state: u64| {
            assert!(
                state::readers(state) < MAX_READERS,
                "an RwLock has too many readers: are its guards being leaked?"
            );
            entry.is_open(state).then(|| state.wrapping_add(READER))
        };
        let entered = self.state.fetch_update(Acquire, Relaxed, join).is_ok();
        if entered && slots::review_is_due() {
            self.review_bias();
        }
        entered
    }

    /// # Safety
    ///
    /// The caller is a reader.
    #[inline]
    pub(super) unsafe fn leave_as_reader(&self) {
        if self.state.load(Acquire) & BIASED == 0 || !Slot::own(self.id.load(Relaxed)).empty() {
            self.leave_by_count();
        }
    }

    #[inline]
    fn leave_by_count(&self) {
        let key = self.key();
        if self.state.fetch_sub(READER, Release) & (READERS | DRAINING) == READER | DRAINING {
            waiters::wake_draining_writer(key);
        }
    }

    #[cold]
    fn review_bias(&self) {
        if self.id.load(Relaxed) == 0 {
            // If this fails, another reader has just given the lock its id.
            let id = slots::new_id().get();
            let _ = self.id.compare_exchange(0, id, Relaxed, Relaxed);
        }
        let review = |state: u64| match (state & (WRITER | BIASED), state::writes(state)) {
            (0, ..=FEW_WRITES) => Some(state & !WRITES | BIASED),
            (BIASED, writes) if writes < MANY_WRITES / 2 => None,
            _ => Some(state & !WRITES),
        };
        let _ = self.state.fetch_update(Release, Relaxed, review);
    }

    /// Enters as a writer; `deadline` is worked out only if that means waiting.
    #[inline]
    #[track_caller]
    pub(super) fn write(&self, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        let state = self.state.load(Relaxed);
        let entered = state & (WRITER | UPGRADABLE | BIASED | READERS) == 0
            && self
                .state
                .compare_exchange_weak(state, state::entered(state, WRITER), Acquire, Relaxed)
                .is_ok();
        entered || self.write_slow(Caller::here(Kind::RwLockWrite), deadline())
    }

    #[cold]
    fn write_slow(&self, caller: Caller, deadline: Option<Instant>) -> bool {
        let claimed = self.try_claim(WRITER);
        claimed && self.readers_are_gone()
            || Claimant::new(self, WRITER, claimed).wait(caller, deadline, 0)
    }

    #[inline]
    pub(super) fn try_write(&self) -> bool {
        self.try_trade_for_write(0)
    }

    /// Trades `held`, which is `UPGRADABLE` or nothing, for the write lock. It takes `WRITER` only
    /// with no reader in sight, since even for a moment that turns other readers away.
    #[inline]
    fn try_trade_for_write(&self, held: u64) -> bool {
        let trade = |state: u64| {
            (state & (WRITER | UPGRADABLE) == held && !self.has_readers(state))
                .then(|| state::entered(state - held, WRITER))
        };
        self.state.fetch_update(Acquire, Acquire, trade).is_ok() && self.finish_or_retreat(held)
    }

    /// Enters as the upgradable reader; `deadline` is worked out only if that means waiting.
    #[inline]
    #[track_caller]
    pub(super) fn read_upgradable(&self, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        let caller = Caller::here(Kind::RwLockRead);
        self.try_claim(UPGRADABLE)
            || Claimant::new(self, UPGRADABLE, false).wait(caller, deadline(), 0)
    }

    /// Takes `holder`, which is `WRITER` or `UPGRADABLE`, if both are free.
    #[inline]
    pub(super) fn try_claim(&self, holder: u64) -> bool {
        let claim = |state: u64| {
            (state & (WRITER | UPGRADABLE) == 0).then(|| state::entered(state, holder))
        };
        self.state.fetch_update(Acquire, Relaxed, claim).is_ok()
    }

    /// On a timeout the caller is the upgradable reader again.
    ///
    /// # Safety
    ///
    /// The caller is the upgradable reader.
    #[inline]
    #[track_caller]
    pub(super) unsafe fn upgrade(&self, deadline: impl FnOnce() -> Option<Instant>) -> bool {
        let caller = Caller::here(Kind::RwLockUpgrade);
        let trade = |state: u64| Some(state::entered(state - UPGRADABLE, WRITER));
        let _ = self.state.fetch_update(Relaxed, Relaxed, trade);
        self.readers_are_gone()
            || Claimant::new(self, WRITER, true).wait(caller, deadline(), UPGRADABLE)
    }

    /// # Safety
    ///
    /// The caller is the upgradable reader.
    #[inline]
    pub(super) unsafe fn try_upgrade(&self) -> bool {
        self.try_trade_for_write(UPGRADABLE)
    }

    /// For the owner of `WRITER`, who trades it for `keep` unless the readers are gone.
    #[inline]
    fn finish_or_retreat(&self, keep: u64) -> bool {
        let gone = self.readers_are_gone();
        if !gone {
            // SAFETY: the caller owns `WRITER`.
            unsafe { self.leave(WRITER, keep, Exit::Quick) };
        }
        gone
    }

    /// For the owner of `WRITER`. It sweeps, if that is yet to be done.
    #[inline]
    pub(super) fn readers_are_gone(&self) -> bool {
        let state = self.state.load(Acquire);
        if state & BIASED == 0 {
            state & READERS == 0
        } else {
            self.sweep(state::writes(state)) & READERS == 0
        }
    }

    /// Moves the readers from their slots to the count, and returns the new state.
    fn sweep(&self, writes: u64) -> u64 {
        fence(SeqCst);
        let moved = self.empty_slots() * READER;
        let rebias = if writes < MANY_WRITES { REBIAS } else { 0 };
        let change = (moved + rebias).wrapping_sub(BIASED);
        self.state.fetch_add(change, Acquire).wrapping_add(change)
    }

    fn empty_slots(&self) -> u64 {
        let filled = Slot::filled(self.id.load(Relaxed));
        filled.filter(|slot| slot.empty()).count() as u64
    }

    /// Gives up `holder`, which is `WRITER` or `UPGRADABLE`, and in the same step takes `keep`, which
    /// is `READER`, `UPGRADABLE` or nothing.
    ///
    /// # Safety
    ///
    /// The caller owns `holder`.
    #[inline]
    pub(super) unsafe fn leave(&self, holder: u64, keep: u64, exit: Exit) {
        let unwatched = |state: u64| {
            (state & PARKED == 0).then(|| state::left(state, holder).wrapping_add(keep))
        };
        if self
            .state
            .fetch_update(Release, Relaxed, unwatched)
            .is_err()
        {
            self.leave_and_wake(holder, keep, exit);
        }
    }

    #[cold]
    fn leave_and_wake(&self, holder: u64, keep: u64, exit: Exit) {
        let mut queue = Queue::lock(self.key());
        let (handed, parked) = waiters::wake(&mut queue, keep != UPGRADABLE, exit);
        let leave = |state: u64| {
            let state = state::left(state, holder) & !PARKED | if parked { PARKED } else { 0 };
            Some(match handed & WRITER {
                0 => state.wrapping_add(keep + handed),
                _ => state::entered(state, WRITER).wrapping_add(keep + handed - WRITER),
            })
        };
        // The woken do not stir until the queue is dropped.
        let _ = self.state.fetch_update(Release, Relaxed, leave);
    }
}

impl Drop for Lock {
    /// Frees the slots of guards that were leaked, or that left by the count.
    #[inline]
    fn drop(&mut self) {
        if self.has(BIASED) {
            self.empty_slots();
        }
    }
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use super::*;

    /// Reads beside another reader, with a write after every `reads` of them.
    fn work(lock: &Lock, reads: u32, writes: u32) {
        for _ in 0..writes {
            assert!(lock.try_write());
            // SAFETY: each exit follows its entry.
            unsafe {
                lock.leave(WRITER, READER, Exit::Quick);
                for _ in 0..reads {
                    assert!(lock.try_read(Entry::BehindWriters));
                    lock.leave_as_reader();
                }
                lock.leave_as_reader();
            }
        }
    }

    #[test]
    fn the_bias_follows_the_share_of_writes() {
        let lock = Lock::new();
        for (reads, biased) in [(1_000, true), (5, false), (1_000, true), (0, false)] {
            work(&lock, reads, 60);
            assert_eq!(lock.has(BIASED), biased, "at {reads} reads to a write");
        }
    }

    #[test]
    fn a_biased_reader_leaves_the_word_alone_and_a_dropped_lock_frees_its_slot() {
        let lock = Lock::new();
        work(&lock, 1_000, 1);
        let (before, id) = (lock.state.load(Relaxed), lock.id.load(Relaxed));
        // Another test's lock may have the slot for a moment.
        spinpark_testkit::eventually(|| lock.try_read_by_slot());
        assert_eq!(lock.state.load(Relaxed), before);
        assert!(lock.is_held());
        drop(lock);
        assert_eq!(Slot::filled(id).count(), 0);
    }
}
