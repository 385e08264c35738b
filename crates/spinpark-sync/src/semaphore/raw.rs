//! The semaphore's protocol.
//!
//! ```text
//! state: | permits (40 bits) | roused (23 bits) | QUEUED |
//! ```
//!
//! `QUEUED` is set while the line is not empty, and changes only under the queue's lock. *Roused*
//! counts the waiters that were woken to compete for a permit, and have neither taken one nor gone
//! back to the line. Linux allows 2²² threads.
//!
//! **No lost wake-up.** While `QUEUED` is set, there are no more permits than roused waiters. A
//! release that would break that rule takes the queue's lock and wakes a waiter for each permit. A
//! roused waiter leaves the count in the exchange that takes a permit or finds none, and only after
//! that can it time out. So a timeout never takes a wake-up with it, and a thread that takes and
//! returns a permit in a loop makes one wake call, and not one for each turn.
//!
//! **No starvation.** Newcomers may overtake, but a waiter that is overdue is handed a permit, and
//! threads that keep overtaking give way. That may empty the line and leave `QUEUED` set, which costs
//! the next release a visit to the queue.
//!
//! **A waiter may free the semaphore at once.** The write that adds the permits is a release's last
//! access, and those whom it wakes run only after it.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::sys::atomic::AtomicU64;
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::{Arm, Caller, Condition, Place};

const QUEUED: u64 = 1;
const ROUSED: u64 = 2;
const PERMIT: u64 = 1 << 24;

/// The most permits that the state can hold.
pub(super) const CAPACITY: u64 = u64::MAX / PERMIT;

// Token zero comes from a thread that gives way. The waiter competes, and is not counted.
/// The waiter is counted as roused, and competes like any newcomer.
const COMPETE: Token = 1;
/// The waiter has a permit.
const HANDED: Token = 2;

/// A waiter's first few looks are exchanges and not loads, so that a prompt permit costs one move of
/// the cache line and not two. Kept up for long, that would slow the others who use the line.
const GRABS: u32 = if cfg!(spinpark_loom) { 1 } else { 8 };

fn permits(state: u64) -> u64 {
    state / PERMIT
}

fn roused(state: u64) -> u64 {
    state % PERMIT / ROUSED
}

/// A release would make more permits than its limit, and has added none.
pub(super) struct Overflow;

/// The permits after `added` more.
#[inline]
fn checked_total(state: u64, added: u64, limit: u64) -> Result<u64, Overflow> {
    let total = permits(state).saturating_add(added);
    (total <= limit).then_some(total).ok_or(Overflow)
}

pub(super) struct RawSemaphore {
    /// Permits are taken with Acquire, which pairs with the Release that adds them.
    state: AtomicU64,
}

impl RawSemaphore {
    pub(super) const fn new(permits: u64) -> RawSemaphore {
        RawSemaphore {
            state: AtomicU64::new(permits * PERMIT),
        }
    }

    fn key(&self) -> Key {
        Key::of(&self.state)
    }

    #[inline]
    pub(super) fn permits(&self) -> u64 {
        permits(self.state.load(Relaxed))
    }

    #[inline]
    pub(super) fn try_acquire(&self) -> bool {
        self.take(0)
    }

    /// Takes a permit if there is one, and with it the taker's `share` of the roused count.
    #[inline]
    fn take(&self, share: u64) -> bool {
        let take = |state: u64| state.checked_sub(PERMIT).map(|state| state - share);
        self.state.fetch_update(Acquire, Relaxed, take).is_ok()
    }

    /// Waits for a permit after [`Self::try_acquire`] has failed. `false` means a timeout.
    #[cold]
    pub(super) fn acquire_slow(&self, caller: Caller, deadline: Option<Instant>) -> bool {
        let mut taker = Taker {
            semaphore: self,
            share: 0,
            was_woken: false,
            grabs_left: GRABS,
        };
        spinpark_core::wait(&mut taker, caller, deadline).is_some()
    }

    /// Adds permits, unless that makes more than `limit`.
    ///
    /// A signal mostly finds no permits and no sleepers. Starting from that guess and not from a
    /// load fetches the cache line once, for writing.
    #[inline]
    pub(super) fn signal(&self, added: u64, limit: u64) -> Result<(), Overflow> {
        self.release_from(0, added, limit)
    }

    /// As [`Self::signal`], with no guess.
    #[inline]
    pub(super) fn release(&self, added: u64, limit: u64) -> Result<(), Overflow> {
        self.release_from(self.state.load(Relaxed), added, limit)
    }

    #[inline]
    fn release_from(&self, mut state: u64, added: u64, limit: u64) -> Result<(), Overflow> {
        loop {
            let total = checked_total(state, added, limit)?;
            if state & QUEUED != 0 && total > roused(state) {
                return self.release_and_wake(added, limit);
            }
            let next = state + added * PERMIT;
            match self
                .state
                .compare_exchange_weak(state, next, Release, Relaxed)
            {
                Ok(_) => return Ok(()),
                Err(current) => state = current,
            }
        }
    }

    #[cold]
    fn release_and_wake(&self, added: u64, limit: u64) -> Result<(), Overflow> {
        let mut queue = Queue::lock(self.key());
        if queue.is_empty() {
            self.state.fetch_and(!QUEUED, Relaxed);
            // With the lock held `QUEUED` stays clear, so this does not come back here.
            return self.release(added, limit);
        }
        checked_total(self.state.load(Relaxed), added, limit)?;
        // The wake-up orders our writes before those of a waiter that is handed its permit.
        let handed = queue.take_fair_turn() && queue.wake_front(HANDED);
        let offered = added - u64::from(handed);
        let woken = (0..offered)
            .take_while(|_| queue.wake_front(COMPETE))
            .count() as u64;
        let emptied = if queue.is_empty() { QUEUED } else { 0 };
        let change = (offered * PERMIT + woken * ROUSED).wrapping_sub(emptied);
        self.state.fetch_add(change, Release);
        Ok(())
    }
}

struct Taker<'a> {
    semaphore: &'a RawSemaphore,
    /// `ROUSED` while the state counts this waiter, and otherwise zero.
    share: u64,
    was_woken: bool,
    grabs_left: u32,
}

impl Condition for Taker<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.semaphore.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        if self.grabs_left > 0 && self.share == 0 {
            self.grabs_left -= 1;
            match self
                .semaphore
                .state
                .compare_exchange(PERMIT, 0, Acquire, Relaxed)
            {
                Ok(_) => return Some(()),
                Err(0) => return None,
                Err(_) => self.grabs_left = 0,
            }
        }
        self.semaphore.take(self.share).then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        let share = std::mem::take(&mut self.share);
        let take_or_join =
            |state: u64| Some(state.checked_sub(PERMIT).unwrap_or(state | QUEUED) - share);
        let (Ok(before) | Err(before)) =
            self.semaphore
                .state
                .fetch_update(Acquire, Relaxed, take_or_join);
        if permits(before) > 0 {
            return Arm::Ready(());
        }
        Arm::Wait(Place {
            at_front: self.was_woken,
            ..Place::default()
        })
    }

    fn woken(&mut self, token: Token) -> Option<()> {
        self.share = if token == COMPETE { ROUSED } else { 0 };
        self.was_woken = true;
        (token == HANDED).then_some(())
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        if queue.is_empty() {
            self.semaphore.state.fetch_and(!QUEUED, Relaxed);
        }
    }

    fn allows_overtaking(&self) -> bool {
        true
    }

    fn os_yields(&self) -> u32 {
        u32::MAX
    }
}
