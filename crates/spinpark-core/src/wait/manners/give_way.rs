//! Taking turns on the CPUs, when a lock has more threads than there are CPUs.
//!
//! Threads whose spins succeed never sleep, so they keep their CPUs for whole time slices, and those
//! that have been woken cannot even try for the lock. So a thread that has been overtaking absent
//! threads for a [`TURN`] wakes the front sleeper, if that is overdue, and offers its CPU to the OS.
//! With a CPU for each thread the offer returns at once.
//!
//! The offer may rightly last for many turns of others, so its length does not tell whether a thread
//! that just computes has had a whole time slice. The time since the last offer on that CPU does. Such
//! slices add to a debt, turns pay it off, and too much of it bans offers for a while.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Absence, absent, apply_to, between, leaves_time_for};
use crate::queue::{FAIR_AFTER, Key, Queue};
use crate::sys;
use crate::wait::{Condition, Wait};

/// Long enough that a switch of threads costs about a hundredth of it.
const TURN: Duration = Duration::from_micros(250);

/// A thread that kept a CPU for longer than this was not taking turns.
const SLICE: Duration = Duration::from_millis(1);

/// The debt that starts a ban. A few slices are usual while a lock's threads fall into step.
const DEBT_LIMIT: Duration = Duration::from_millis(24);

/// Long enough that the slices lost between two bans are a few hundredths of the time.
const BAN: Duration = Duration::from_millis(500);

/// A wait with less time than this left does not risk it.
const LONGEST_OFFER: Duration = Duration::from_millis(100);

/// The clock at the start of the last offer on each CPU.
static LAST_OFFER: [AtomicU64; 256] = [const { AtomicU64::new(0) }; _];

static LEDGER: Ledger = Ledger::new();

thread_local! {
    static STREAK: Cell<Option<Streak>> = const { Cell::new(None) };
}

/// A thread's waits for one lock, with no absence or long break between them, that all found another
/// thread absent.
#[derive(Clone, Copy)]
struct Streak {
    address: usize,
    // The clock at its first wait and at its last:
    first: u64,
    last: u64,
}

/// Adds a wait to this thread's streak, and returns whether that has lasted for a turn.
fn extend_streak(key: Key, now: u64) -> bool {
    let first = STREAK
        .get()
        .filter(|streak| streak.address == key.address && between(streak.last, now) < FAIR_AFTER)
        .map_or(now, |streak| streak.first);
    STREAK.set(Some(Streak {
        address: key.address,
        first,
        last: now,
    }));
    between(first, now) >= TURN
}

#[inline]
pub(super) fn end_streak() {
    STREAK.set(None);
}

/// In nanoseconds. An update that is lost in a race moves a ban by a slice or so.
struct Ledger {
    debt: AtomicU64,
    banned_until: AtomicU64,
}

impl Ledger {
    const fn new() -> Ledger {
        Ledger {
            debt: AtomicU64::new(0),
            banned_until: AtomicU64::new(0),
        }
    }

    fn allows(&self, now: u64) -> bool {
        now >= self.banned_until.load(Relaxed)
    }

    /// An offer has ended at `now`, and the last one on this CPU began at `last_offer`.
    fn settle(&self, last_offer: u64, now: u64) {
        // During a ban the lock's own threads keep their slices.
        if !self.allows(now) {
            return;
        }
        let before = Duration::from_nanos(self.debt.load(Relaxed));
        let mut debt = match between(last_offer, now) {
            lost if lost > SLICE => before + lost.min(DEBT_LIMIT / 4),
            _ => before.saturating_sub(TURN),
        };
        if debt >= DEBT_LIMIT {
            self.banned_until
                .store(now + BAN.as_nanos() as u64, Relaxed);
            debt = DEBT_LIMIT / 2;
        }
        if debt != before {
            self.debt.store(debt.as_nanos() as u64, Relaxed);
        }
    }
}

/// Gives way, at the start of a wait, if this thread has had its turn.
#[inline]
pub(in crate::wait) fn if_due(
    wait: &mut Wait,
    condition: &impl Condition,
    deadline: Option<Instant>,
) {
    // A model has no clock, so there the wake-up comes with every overdue wait.
    #[cfg(spinpark_loom)]
    if condition.allows_overtaking() && sys::model::setting().overdue {
        wake_overdue(condition.key());
    }
    if !apply_to(condition) || wait.nanos_left() == 0 {
        return;
    }
    if absent(condition.key()).load(Relaxed) == 0 {
        end_streak();
    } else {
        overtake(wait, condition, deadline);
    }
}

#[inline(never)]
fn overtake(wait: &mut Wait, condition: &impl Condition, deadline: Option<Instant>) {
    let (key, now) = (condition.key(), sys::now());
    if !(extend_streak(key, now) && LEDGER.allows(now) && leaves_time_for(LONGEST_OFFER, deadline))
    {
        return;
    }
    let last_offer = || sys::cpu().map(|cpu| &LAST_OFFER[cpu % LAST_OFFER.len()]);
    wake_overdue(key);
    // Where the platform does not tell the CPU, the offers could not be judged.
    let Some(here) = last_offer() else {
        return end_streak();
    };
    here.store(now, Relaxed);
    let absence = Absence::begin(wait, condition);
    std::thread::yield_now();
    absence.end(wait, condition, None);
    LEDGER.settle(
        last_offer().unwrap_or(here).load(Relaxed).max(now),
        sys::now(),
    );
    wait.resume();
}

fn wake_overdue(key: Key) {
    let mut queue = Queue::lock(key);
    if queue.front_is_overdue() {
        queue.wake_front(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICRO: u64 = 1_000;

    #[test]
    fn a_turn_ends_only_after_unbroken_overtaking_on_one_lock() {
        let locks = [0_u8; 2];
        let [lock, other] = locks.each_ref().map(Key::of);
        let first_due = |waits: &[(Key, u64)]| {
            end_streak();
            waits
                .iter()
                .position(|&(key, at)| extend_streak(key, at * MICRO))
        };
        assert_eq!(first_due(&[(lock, 0), (lock, 200), (lock, 300)]), Some(2));
        assert_eq!(first_due(&[(lock, 0), (other, 200), (lock, 300)]), None);
        assert_eq!(first_due(&[(lock, 0), (lock, 1_000), (lock, 2_000)]), None);
    }

    /// The shares of ten seconds that are lost and that are banned, if one offer in `period` hands a
    /// slice to another thread.
    fn lost_and_banned(period: u64) -> (f64, f64) {
        const END: u64 = 10_000_000 * MICRO;
        let (ledger, turn) = (Ledger::new(), TURN.as_nanos() as u64);
        let (mut now, mut offers, mut lost, mut banned) = (0, 0, 0, 0);
        while now < END {
            if ledger.allows(now) {
                offers += 1;
                let slice = if offers % period == 0 {
                    4_000 * MICRO
                } else {
                    0
                };
                ledger.settle(now, now + slice);
                lost += slice;
                now += slice;
            } else {
                banned += turn;
            }
            now += turn;
        }
        (lost as f64 / END as f64, banned as f64 / END as f64)
    }

    #[test]
    fn beside_a_busy_thread_little_time_is_lost_and_a_rare_slice_bans_nothing() {
        for period in [1, 2, 4, 8] {
            assert!(lost_and_banned(period).0 < 0.06, "one in {period}");
        }
        assert_eq!(lost_and_banned(100).1, 0.0);
    }
}
