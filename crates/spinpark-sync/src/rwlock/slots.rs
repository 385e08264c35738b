//! The table in which readers of biased locks announce themselves.
//!
//! Each CPU has a row, on cache lines of its own, and each lock a column. A slot holds zero or the
//! id of a lock, and then stands for one of its readers. Ids are never used twice, so a slot means
//! nothing to a later lock at the same address, and still counts if its own lock is moved.

use std::num::NonZeroU64;

use spinpark_core::sys::atomic::AtomicU64;
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

const ROWS: usize = if cfg!(spinpark_loom) { 2 } else { 64 };
const COLUMNS: usize = if cfg!(spinpark_loom) { 1 } else { 32 };

#[repr(align(128))]
struct Padded<T>(T);

static TABLE: [Padded<[AtomicU64; COLUMNS]>; ROWS] =
    [const { Padded([const { AtomicU64::new(0) }; COLUMNS]) }; ROWS];

/// A bit for each row that a thread has chosen. Like a slot, it is set before the reader's look at
/// the lock and read after the writer's fence.
static ROWS_IN_USE: Padded<AtomicU64> = Padded(AtomicU64::new(0));

pub(super) fn new_id() -> NonZeroU64 {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed))
}

/// One lock's place in one row.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    word: &'static AtomicU64,
    id: u64,
}

impl Slot {
    #[inline]
    fn at(row: usize, id: u64) -> Slot {
        let word = &TABLE[row % ROWS].0[id as usize % COLUMNS];
        Slot { word, id }
    }

    /// This thread's slot for a lock. Call [`review_is_due`] before filling it.
    #[inline]
    pub(super) fn own(id: u64) -> Slot {
        Slot::at(this_thread::row(), id)
    }

    /// The slots that stand for readers of a lock.
    pub(super) fn filled(id: u64) -> impl Iterator<Item = Slot> {
        let mut rows = ROWS_IN_USE.0.load(Relaxed);
        let next = move || {
            let row = NonZeroU64::new(rows)?.trailing_zeros();
            rows &= rows - 1;
            Some(Slot::at(row as usize, id))
        };
        // Acquire: pairs with `empty`, by which a reader has left.
        std::iter::from_fn(next).filter(move |slot| slot.word.load(Acquire) == id)
    }

    /// Announces a reader, unless the slot is taken. SeqCst: pairs with the fence in a sweep.
    #[inline]
    pub(super) fn fill(self) -> bool {
        let result = self.word.compare_exchange(0, self.id, SeqCst, Relaxed);
        // loom orders a store before a load only across a fence.
        #[cfg(spinpark_loom)]
        spinpark_core::sys::atomic::fence(SeqCst);
        result.is_ok()
    }

    /// Takes a reader of this lock out, if there is one. A failure acquires as well: the caller then
    /// leaves by the count in the name of whoever emptied the slot.
    #[inline]
    pub(super) fn empty(self) -> bool {
        self.word
            .compare_exchange(self.id, 0, AcqRel, Acquire)
            .is_ok()
    }
}

fn use_row(row: usize) {
    if ROWS_IN_USE.0.load(SeqCst) & 1 << row == 0 {
        ROWS_IN_USE.0.fetch_or(1 << row, SeqCst);
    }
}

pub(super) use this_thread::review_is_due;

#[cfg(not(spinpark_loom))]
mod this_thread {
    use std::cell::Cell;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    /// A prime, so that a loop over several locks comes to review each of them.
    const READS_PER_REVIEW: u32 = 251;

    // These have no destructors, so they work while a thread exits and inside an allocator.
    thread_local! {
        static ROW: Cell<usize> = const { Cell::new(0) };
        static READS_LEFT: Cell<u32> = const { Cell::new(0) };
        static NUMBER: usize = THREADS.fetch_add(1, Relaxed);
    }
    static THREADS: AtomicUsize = AtomicUsize::new(0);

    #[inline]
    pub(super) fn row() -> usize {
        ROW.get()
    }

    /// Counts a read. Now and then, and at a thread's first, it moves the thread to the row of the
    /// CPU that runs it, and says that the lock's bias should be reviewed.
    #[inline]
    pub(in super::super) fn review_is_due() -> bool {
        let left = READS_LEFT.get();
        READS_LEFT.set(left.wrapping_sub(1));
        left == 0 && start_period()
    }

    /// Returns whether a whole period lies behind it.
    #[cold]
    fn start_period() -> bool {
        thread_local!(static STARTED: Cell<bool> = const { Cell::new(false) });
        let place = spinpark_core::sys::cpu().unwrap_or_else(|| NUMBER.with(|number| *number));
        super::use_row(place % super::ROWS);
        ROW.set(place % super::ROWS);
        READS_LEFT.set(READS_PER_REVIEW - 1);
        STARTED.replace(true)
    }
}

/// In a model every read is reviewed, and threads take the rows in turn.
#[cfg(spinpark_loom)]
mod this_thread {
    pub(super) fn row() -> usize {
        // loom shows a thread's number only in this form.
        let name = format!("{:?}", spinpark_core::sys::model::thread::current().id());
        name.bytes().map(usize::from).sum::<usize>() % super::ROWS
    }

    pub(in super::super) fn review_is_due() -> bool {
        super::use_row(row());
        true
    }
}
