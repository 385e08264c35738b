//! The condition variable's protocol.
//!
//! ```text
//! state: | generation (62 bits) | QUEUED | SPINNING |
//! ```
//!
//! A waiter that finds nobody waiting takes the *slot*: it sets `SPINNING` and watches the word, so
//! a quick notification costs no queue and one cache line. Whoever clears `SPINNING` advances the
//! generation, be it a notifier or the waiter on its way to the front of the line; so exactly one of
//! them succeeds. Later waiters join the line and set `QUEUED`, which changes only under the queue's
//! lock. The slot is always the oldest waiter, so notifications go in order of arrival.
//!
//! **No lost wake-up.** A waiter sets its flag before it unlocks the mutex, so a notifier that has
//! held the mutex since sees a flag.

use std::panic::Location;
use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::sys::atomic::{AtomicU64, AtomicUsize};
use spinpark_core::{Arm, Caller, Condition, Kind, Place};

use crate::mutex::{RETRY, RawMutex};

const SPINNING: u64 = 1;
const QUEUED: u64 = 2;
const WAITERS: u64 = SPINNING | QUEUED;
const GENERATION: u64 = 4;

/// The state with the slot emptied.
fn vacated(state: u64) -> u64 {
    state.wrapping_add(GENERATION) & !SPINNING
}

/// The condition variable beneath [`Condvar`](crate::Condvar), for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawCondvar, lock_api};
/// let condvar = lock_api::Condvar::<RawCondvar>::new();
/// assert!(!condvar.notify_one());
/// ```
#[derive(Debug)]
pub struct RawCondvar {
    state: AtomicU64,
    /// The address of the waiters' mutex. It serves only to catch misuse.
    mutex: AtomicUsize,
}

impl RawCondvar {
    pub(super) const fn new() -> RawCondvar {
        RawCondvar {
            state: AtomicU64::new(0),
            mutex: AtomicUsize::new(0),
        }
    }

    fn key(&self) -> Key {
        Key::of(&self.state).lane(Key::CONDVAR_LANE)
    }

    /// Wakes up to `limit` waiters, oldest first, and returns how many there were.
    #[inline]
    pub(super) fn notify(&self, limit: usize) -> usize {
        if self.state.load(Relaxed) & WAITERS == 0 {
            0
        } else {
            self.notify_waiters(limit)
        }
    }

    fn notify_waiters(&self, limit: usize) -> usize {
        // A waiter that is let go before the line is locked could join it in time to be woken twice.
        let unless = if limit > 1 { QUEUED } else { 0 };
        match self.empty_slot(unless) {
            Ok(_) => 1,
            Err(state) if state & QUEUED == 0 => 0,
            Err(_) => self.notify_line(limit),
        }
    }

    /// Notifies the waiter in the slot, if there is one and no flag of `unless` is set.
    fn empty_slot(&self, unless: u64) -> Result<u64, u64> {
        let empty = |state: u64| (state & (SPINNING | unless) == SPINNING).then(|| vacated(state));
        // Release: pairs with the loads in `attempt` and `arm`.
        self.state.fetch_update(Release, Relaxed, empty)
    }

    #[inline(never)]
    fn notify_line(&self, limit: usize) -> usize {
        let mut queue = Queue::lock(self.key());
        let from_slot = usize::from(self.empty_slot(0).is_ok());
        let mut sleepers = queue.take_threads(limit - from_slot, RETRY);
        self.clear_if_empty(&queue);
        drop(queue);
        let count = from_slot + sleepers.len();
        if let Some(first) = sleepers.next() {
            let address = first.waiter().want;
            let mutex = std::ptr::with_exposed_provenance::<RawMutex>(address as usize);
            // Only a misuse that raced its check leaves a waiter with another mutex. It is woken.
            let others = sleepers.filter(|other| other.waiter().want == address);
            // SAFETY: `want` is the address of the mutex that this thread borrows for its wait, which
            // cannot end before `adopt` has let go of it.
            unsafe { &*mutex }.adopt(first, others);
        }
        count
    }

    fn clear_if_empty(&self, queue: &Queue) {
        if queue.is_empty() {
            self.state.fetch_and(!QUEUED, Relaxed);
        }
    }

    /// Unlocks `mutex`, waits for a notification or the deadline, and locks it again. Returns `true`
    /// on a timeout. Both waits count at the caller's line.
    ///
    /// # Safety
    ///
    /// The caller holds `mutex`.
    ///
    /// # Panics
    ///
    /// If other threads are waiting with another mutex.
    #[doc(hidden)]
    #[track_caller]
    pub unsafe fn wait_with(&self, mutex: &RawMutex, deadline: Option<Instant>) -> bool {
        let address = std::ptr::from_ref(mutex).expose_provenance();
        if self.mutex.load(Relaxed) != address {
            let unused = self.state.load(Relaxed) & WAITERS == 0;
            assert!(
                unused,
                "attempted to use a condition variable with more than one mutex"
            );
            self.mutex.store(address, Relaxed);
        }
        let take_slot = |state: u64| (state & WAITERS == 0).then_some(state | SPINNING);
        let slot = self.state.fetch_update(Relaxed, Relaxed, take_slot).ok();
        if slot.is_some() {
            // SAFETY: by this function's contract.
            unsafe { mutex.release() };
        }
        let location = Location::caller();
        let mut listener = Listener {
            condvar: self,
            mutex,
            slot,
        };
        let token = spinpark_core::wait(
            &mut listener,
            Caller {
                kind: Kind::CondvarWait,
                location,
            },
            deadline,
        );
        mutex.acquire_woken(
            Caller {
                kind: Kind::MutexLock,
                location,
            },
            token.unwrap_or(RETRY),
        );
        token.is_none()
    }
}

struct Listener<'a> {
    condvar: &'a RawCondvar,
    /// Unlocked already if we have the slot, and otherwise once we are in the line.
    mutex: &'a RawMutex,
    /// The state, less its flags, when we took the slot.
    slot: Option<u64>,
}

impl Condition for Listener<'_> {
    /// What the mutex has to be told.
    type Output = Token;

    fn key(&self) -> Key {
        self.condvar.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<Token> {
        let generation = self.slot?;
        (self.condvar.state.load(Acquire) & !WAITERS != generation).then_some(RETRY)
    }

    fn arm(&mut self, queue: &mut Queue) -> Arm<Token> {
        let join = |state: u64| match self.slot {
            Some(generation) => (state & !WAITERS == generation).then(|| vacated(state) | QUEUED),
            None => Some(state | QUEUED),
        };
        if self
            .condvar
            .state
            .fetch_update(Acquire, Acquire, join)
            .is_err()
        {
            return Arm::Ready(RETRY);
        }
        let want = std::ptr::from_ref(self.mutex).addr() as u64;
        Arm::Wait(Place {
            want,
            at_front: self.slot.is_some(),
            spin: queue.is_empty(),
        })
    }

    fn queued(&mut self) {
        if self.slot.is_none() {
            // SAFETY: `wait_with` left the mutex held, and a wait that ends at its first wake-up
            // joins the line only once.
            unsafe { self.mutex.release() };
        }
    }

    fn woken(&mut self, token: Token) -> Option<Token> {
        Some(token)
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        self.condvar.clear_if_empty(queue);
    }

    fn may_spin(&self) -> bool {
        self.slot.is_some()
    }
}
