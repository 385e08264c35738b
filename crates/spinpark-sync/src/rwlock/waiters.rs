//! How threads wait for a reader-writer lock, and whom an unlock wakes.
//!
//! Readers have one lane of the queue. Writers and upgradable readers, the *claimants*, have the
//! other, where the owner of `WRITER` also sleeps until the readers have left.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Token, Visit};
use spinpark_core::sys::atomic::Ordering::Relaxed;
use spinpark_core::{Arm, Caller, Condition, Place};

use super::raw::{Entry, Exit, Lock};
use super::state::{self, DRAINING, PARKED, READER, READERS, UPGRADABLE, WRITER};

const READERS_LANE: u8 = 1;
const CLAIMANTS_LANE: u8 = 2;

/// The waiter looks again.
const RETRY: Token = 0;
/// The waiter has what it asked for.
const HANDED: Token = 1;

/// Wakes all readers, and the first claimant if `bits_are_free`. Returns what it has handed to them,
/// to be added to the state, and whether anyone still waits.
pub(super) fn wake(queue: &mut Queue, bits_are_free: bool, exit: Exit) -> (u64, bool) {
    let fair = exit == Exit::Fair
        || queue.switch_lane(READERS_LANE).take_fair_turn()
        || bits_are_free && queue.switch_lane(CLAIMANTS_LANE).take_fair_turn();
    let token = if fair { HANDED } else { RETRY };
    let mut wanted = queue.switch_lane(READERS_LANE).wake_all(token) as u64 * READER;
    let first = queue.switch_lane(CLAIMANTS_LANE).front();
    if let Some(claimant) = first.filter(|_| bits_are_free) {
        queue.wake_front(token);
        wanted += claimant.want;
    }
    (if fair { wanted } else { 0 }, !queue.is_empty())
}

#[cold]
pub(super) fn wake_draining_writer(key: Key) {
    let mut found = false;
    Queue::lock(key.lane(CLAIMANTS_LANE)).wake_where(|waiter| {
        if std::mem::replace(&mut found, waiter.want == DRAINING) {
            Visit::Stop
        } else if found {
            Visit::Wake(RETRY)
        } else {
            Visit::Skip
        }
    });
}

/// Sets `flag` if `must_wait` holds, and returns whether it did.
fn flag_if(lock: &Lock, flag: u64, must_wait: impl Fn(u64) -> bool) -> bool {
    let set = |state: u64| must_wait(state).then_some(state | flag);
    lock.state.fetch_update(Relaxed, Relaxed, set).is_ok()
}

pub(super) struct Reader<'a> {
    lock: &'a Lock,
    entry: Entry,
    was_woken: bool,
}

impl Reader<'_> {
    #[inline]
    pub(super) fn new(lock: &Lock, entry: Entry) -> Reader<'_> {
        Reader {
            lock,
            entry,
            was_woken: false,
        }
    }

    /// `false` means a timeout.
    #[cold]
    pub(super) fn wait(mut self, caller: Caller, deadline: Option<Instant>) -> bool {
        spinpark_core::wait(&mut self, caller, deadline).is_some()
    }
}

impl Condition for Reader<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.lock.key().lane(READERS_LANE)
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        self.lock.try_read(self.entry).then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        while !flag_if(self.lock, PARKED, |state| !self.entry.is_open(state)) {
            // By the count: backing out of a slot could need the queue, which is locked.
            if self.lock.try_read_in_company(self.entry) {
                return Arm::Ready(());
            }
        }
        Arm::Wait(Place {
            at_front: self.was_woken,
            ..Place::default()
        })
    }

    fn woken(&mut self, token: Token) -> Option<()> {
        self.was_woken = true;
        (token == HANDED).then_some(())
    }

    fn allows_overtaking(&self) -> bool {
        true
    }

    fn turns(&self) -> Option<u16> {
        Some(state::turns(self.lock.state.load(Relaxed)))
    }
}

pub(super) struct Claimant<'a> {
    lock: &'a Lock,
    /// `WRITER` or `UPGRADABLE`.
    bit: u64,
    has_bit: bool,
    was_woken: bool,
}

impl Claimant<'_> {
    #[inline]
    pub(super) fn new(lock: &Lock, bit: u64, has_bit: bool) -> Claimant<'_> {
        Claimant {
            lock,
            bit,
            has_bit,
            was_woken: false,
        }
    }

    /// `false` means a timeout. If the claimant had its bit by then, it has traded it for `keep`.
    #[cold]
    pub(super) fn wait(mut self, caller: Caller, deadline: Option<Instant>, keep: u64) -> bool {
        let entered = spinpark_core::wait(&mut self, caller, deadline).is_some();
        if !entered && self.has_bit {
            // SAFETY: we own the bit.
            unsafe { self.lock.leave(self.bit, keep, Exit::Quick) };
        }
        entered
    }
}

impl Condition for Claimant<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.lock.key().lane(CLAIMANTS_LANE)
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        self.has_bit = self.has_bit || self.lock.try_claim(self.bit);
        (self.has_bit && (self.bit == UPGRADABLE || self.lock.readers_are_gone())).then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        loop {
            // An attempt has followed the taking of the bit, so the slots have been swept.
            let (want, flag, obstacle) = if self.has_bit {
                (DRAINING, DRAINING, READERS)
            } else {
                (self.bit, PARKED, WRITER | UPGRADABLE)
            };
            if flag_if(self.lock, flag, |state| state & obstacle != 0) {
                return Arm::Wait(Place {
                    want,
                    at_front: self.has_bit || self.was_woken,
                    spin: false,
                });
            }
            if self.attempt().is_some() {
                return Arm::Ready(());
            }
        }
    }

    fn woken(&mut self, token: Token) -> Option<()> {
        self.was_woken = true;
        self.has_bit |= token == HANDED;
        self.has_bit.then(|| self.attempt()).flatten()
    }

    fn allows_overtaking(&self) -> bool {
        !self.has_bit
    }

    /// With the bit, everyone waits for us, so we look eagerly.
    fn turns(&self) -> Option<u16> {
        (!self.has_bit).then(|| state::turns(self.lock.state.load(Relaxed)))
    }
}
