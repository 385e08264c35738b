//! The data that the primitives protect, which shows when they have failed to.
//!
//! It is plain memory, so that ThreadSanitizer reports a missing ordering even where the hardware
//! forgives it. The atomics beside it are `Relaxed`, and so add none.

use std::cell::UnsafeCell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::actor::Actor;
use super::stage::Stage;

/// Two counts that differ only during a write.
#[derive(Default)]
pub struct Ledger {
    begun: usize,
    ended: usize,
}

impl Ledger {
    /// The number of writes so far.
    pub fn writes(&self) -> usize {
        // Hides from the compiler that nobody else should be writing.
        let ledger = black_box(self);
        assert_eq!(ledger.begun, ledger.ended, "exclusion: a writer is inside");
        ledger.ended
    }

    /// Fails if anyone writes meanwhile. Returns the number of writes so far.
    pub fn read(&self, actor: &mut Actor) -> usize {
        let writes = self.writes();
        actor.dawdle();
        self.expect(writes);
        writes
    }

    /// Fails if anyone else writes meanwhile. Returns the number of writes, this one included.
    pub fn write(&mut self, actor: &mut Actor, writes: &Count) -> usize {
        let before = self.writes();
        black_box(&mut *self).begun = before + 1;
        actor.dawdle();
        black_box(&mut *self).ended += 1;
        self.expect(before + 1);
        writes.add(1);
        before + 1
    }

    #[track_caller]
    pub fn expect(&self, writes: usize) {
        assert_eq!(self.writes(), writes, "exclusion: a write is extra or lost");
    }
}

/// A count that actors share.
#[derive(Default)]
pub struct Count(AtomicUsize);

impl Count {
    /// Returns the new count.
    pub fn add(&self, amount: usize) -> usize {
        self.0.fetch_add(amount, Relaxed) + amount
    }

    pub fn subtract(&self, amount: usize) {
        self.0.fetch_sub(amount, Relaxed);
    }

    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// A mark for each step of each actor, which it sets before it signals, and others look for once
/// they have been signalled.
pub struct Marks {
    actors: usize,
    marks: Vec<UnsafeCell<bool>>,
}

// SAFETY: the callers of `set` and `expect` keep their accesses apart.
unsafe impl Sync for Marks {}

impl Marks {
    pub fn new(stage: &Stage) -> Marks {
        Marks {
            actors: stage.actors,
            marks: (0..stage.steps * stage.actors)
                .map(|_| false.into())
                .collect(),
        }
    }

    /// # Safety
    ///
    /// Every other use of this mark is ordered before or after this one.
    #[track_caller]
    pub unsafe fn set(&self, step: usize, actor: usize) {
        // SAFETY: the caller's promise.
        let was_set = unsafe { self.marks[step * self.actors + actor].get().replace(true) };
        assert!(!was_set, "done twice");
    }

    /// # Safety
    ///
    /// The setting of this mark is ordered before this call.
    #[track_caller]
    pub unsafe fn expect(&self, step: usize, actor: usize) {
        // SAFETY: the caller's promise.
        let is_set = unsafe { *self.marks[step * self.actors + actor].get() };
        assert!(is_set, "a wait ended before its signal");
    }
}
