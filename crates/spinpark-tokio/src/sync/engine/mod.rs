//! The counting semaphore beneath all three locks. A mutex has one permit; a reader takes one of
//! many, and a writer all of them.
//!
//! `state` is the number of free permits, shifted left past two flags:
//!
//! | Flag | Meaning |
//! |---|---|
//! | `CLOSED` | Every request fails. |
//! | `WAITERS` | Someone is in the line or holds a promise. Written under the queue's lock. |
//!
//! **Promises.** A future may never be polled again, so a release does not hand it permits. It wakes
//! the waiter with a *promise*: the permits stay free for anyone who is running, and nobody else is
//! woken for them. The waiter returns the promise when it has its permits, sleeps again, or is
//! dropped. A promise that is not returned in time lapses; see [`promises`].
//!
//! **Order.** While `WAITERS` is set, a newcomer may take permits only if it wants more than `bar`.
//! A waiter that is next in turn bars smaller requests, which is how a writer keeps readers out, and
//! bars everyone once it is overdue. A waiter that *insists* is handed its permits. One does so after
//! a promise to it has lapsed and cost it its turn; in [`Order::Fifo`] all do, and all are barred.
//!
//! **No lost wake-up.** Whenever the front waiter's permits are free, a promise is out or someone is
//! on the way to [`Desk::settle`]. A waiter sets `WAITERS` in the step in which it sees that it must
//! wait, so each later release looks at `promised`. It stays away from the queue if that covers all
//! free permits, which is safe because of this pair:
//!
//! | Release | Return of a promise |
//! |---|---|
//! | update `state` (AcqRel) | lower `promised` |
//! | read `promised` | update `state` (AcqRel), and act on what it held |
//!
//! If the release's update comes first, the other side sees its permits. If it comes second, it sees
//! the lower `promised`.

mod acquire;
mod desk;
mod hints;
mod promises;

use std::cell::UnsafeCell;
use std::panic::RefUnwindSafe;

use desk::Desk;
use hints::Hints;
use promises::Promises;
use spinpark_core::queue::{Key, Queue};
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use spinpark_core::sys::atomic::{AtomicU32, AtomicUsize};
use tokio::sync::TryAcquireError;

pub(super) const MAX_PERMITS: usize = usize::MAX >> SHIFT;

const CLOSED: usize = 1;
const WAITERS: usize = 2;
/// One bit more than the flags need, so that a count past tokio's limit overflows the word.
const SHIFT: u32 = 3;

/// The bar that no request passes.
const EVERYONE: u32 = u32::MAX;

/// Who gets permits that come free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Whoever is running, until a waiter is overdue.
    Overtaking,
    /// Whoever asked first.
    Fifo,
}

/// The semaphore has been closed.
#[derive(Debug)]
pub(super) struct Closed;

pub(super) struct Engine {
    /// Permits are taken with Acquire, which pairs with the Release that freed them.
    state: AtomicUsize,
    /// The permits in `promises`. Written under the queue's lock.
    promised: AtomicU32,
    /// Written under the queue's lock. Read outside it, a stale value lets one newcomer pass or sends
    /// it to the queue for a second look.
    bar: AtomicU32,
    order: Order,
    hints: Hints,
    /// Guarded by the queue's lock.
    promises: UnsafeCell<Promises>,
}

// SAFETY: `promises` is reached only through a `Desk`, under the queue's lock.
unsafe impl Sync for Engine {}
// No caller's code runs while `promises` is being changed.
impl RefUnwindSafe for Engine {}

impl Engine {
    #[track_caller]
    pub(super) const fn new(permits: usize, order: Order) -> Engine {
        check_count(permits);
        Engine {
            state: AtomicUsize::new(permits << SHIFT),
            promised: AtomicU32::new(0),
            bar: AtomicU32::new(order.lowest_bar()),
            order,
            hints: Hints::new(),
            promises: UnsafeCell::new(Promises::NONE),
        }
    }

    #[inline]
    fn key(&self) -> Key {
        Key::of(&self.state).lane(Key::PERMIT_LANE)
    }

    /// Runs `business` with the queue locked. Wakers are called after it, unlocked.
    fn at_desk<R>(&self, business: impl FnOnce(&mut Desk<'_>) -> R) -> R {
        let mut queue = Queue::lock(self.key());
        // SAFETY: it is our queue.
        business(&mut unsafe { Desk::new(self, &mut queue) })
    }

    /// In [`Order::Fifo`], free permits belong to the front waiter while it waits for more.
    fn unclaimed(&self, state: usize) -> usize {
        let claimed = self.order == Order::Fifo && state & WAITERS != 0;
        if claimed { 0 } else { state >> SHIFT }
    }

    pub(super) fn available(&self) -> usize {
        self.unclaimed(self.state.load(Acquire))
    }

    pub(super) fn is_closed(&self) -> bool {
        // Acquire: with the Release in `close`.
        self.state.load(Acquire) & CLOSED != 0
    }

    /// Whether a newcomer has to let the waiters go first. A request for nothing never does.
    #[inline]
    fn bars(&self, state: usize, want: u32) -> bool {
        state & WAITERS != 0 && want.wrapping_sub(1) < self.bar.load(Relaxed)
    }

    /// Takes `want` permits if they are free, and if the bar allows or the caller `has_turn`.
    #[inline]
    fn take(&self, want: u32, has_turn: bool) -> Result<(), TryAcquireError> {
        let take = |state: usize| {
            let refused = state & CLOSED != 0 || !has_turn && self.bars(state, want);
            less(state, want).filter(|_| !refused)
        };
        // Acquire on failure: with the Release in `close`.
        match self.state.fetch_update(Acquire, Acquire, take) {
            Ok(_) => {
                self.hints.note_turn();
                Ok(())
            }
            Err(state) if state & CLOSED != 0 => Err(TryAcquireError::Closed),
            Err(_) => Err(TryAcquireError::NoPermits),
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn try_acquire(&self, want: u32) -> Result<(), TryAcquireError> {
        check_count(want as usize);
        self.take(want, false).or_else(|error| {
            // Callers who only ever try must not be barred for good by a waiter who never comes.
            if self.review(want) {
                self.take(want, false)
            } else {
                Err(error)
            }
        })
    }

    /// If `want` permits are free but some are promised, lets overdue promises lapse. Returns
    /// whether that was so.
    fn review(&self, want: u32) -> bool {
        let held_up =
            less(self.state.load(Relaxed), want).is_some() && self.promised.load(Relaxed) != 0;
        if held_up {
            self.at_desk(|desk| desk.settle());
        }
        held_up
    }

    /// Gives back permits that were taken.
    #[inline]
    pub(super) fn release(&self, permits: usize) {
        let added = permits << SHIFT;
        // Release: with `take`. Acquire: see the module's table.
        let before = self.state.fetch_add(added, AcqRel);
        match before.checked_add(added) {
            Some(state) if state & WAITERS == 0 => {}
            Some(state) => self.tell_waiters(state >> SHIFT),
            None => self.undo_overflow(permits),
        }
    }

    #[cold]
    fn undo_overflow(&self, permits: usize) {
        self.state.fetch_sub(permits << SHIFT, Relaxed);
        self.at_desk(|desk| desk.settle());
        overflow(permits);
    }

    /// Adds new permits, or panics and adds none.
    #[track_caller]
    pub(super) fn add(&self, permits: usize) {
        let more = |state: usize| state.checked_add(permits.checked_mul(1 << SHIFT)?);
        // AcqRel: as in `release`.
        let Ok(before) = self.state.fetch_update(AcqRel, Relaxed, more) else {
            overflow(permits)
        };
        self.hints.note_turn();
        if before & WAITERS != 0 {
            self.tell_waiters((before >> SHIFT) + permits);
        }
    }

    #[inline(never)]
    fn tell_waiters(&self, free: usize) {
        if free > self.promised.load(Relaxed) as usize || self.hints.promise_is_due() {
            self.at_desk(|desk| desk.settle());
        }
    }

    /// Removes up to `limit` free permits, and returns how many.
    pub(super) fn forget(&self, limit: usize) -> usize {
        let count = |state: usize| self.unclaimed(state).min(limit);
        let fewer = |state: usize| Some(state - (count(state) << SHIFT));
        let (Ok(before) | Err(before)) = self.state.fetch_update(Acquire, Relaxed, fewer);
        count(before)
    }

    pub(super) fn close(&self) {
        self.at_desk(|desk| {
            // Release: with whoever sees the flag.
            self.state.fetch_or(CLOSED, Release);
            desk.dismiss_all();
        });
    }
}

impl Drop for Engine {
    /// Futures that were leaked in the line would take the wake-ups of the next lock at this address.
    #[inline]
    fn drop(&mut self) {
        if self.state.load(Relaxed) & WAITERS != 0 {
            self.close();
        }
    }
}

impl Order {
    const fn lowest_bar(self) -> u32 {
        match self {
            Order::Overtaking => 0,
            Order::Fifo => EVERYONE,
        }
    }
}

/// `state` with `want` permits fewer, if it has that many.
#[inline]
fn less(state: usize, want: u32) -> Option<usize> {
    state.checked_sub((want as usize) << SHIFT)
}

#[inline]
#[track_caller]
const fn check_count(permits: usize) {
    assert!(
        permits <= MAX_PERMITS,
        "a semaphore may not have more than MAX_PERMITS permits"
    );
}

#[cold]
#[track_caller]
fn overflow(permits: usize) -> ! {
    panic!("number of added permits ({permits}) would overflow MAX_PERMITS ({MAX_PERMITS})")
}
