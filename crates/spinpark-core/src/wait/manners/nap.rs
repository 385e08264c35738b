//! Sleeping beside a busy lock without asking to be woken.
//!
//! Where nobody may spin, threads that use a lock in a tight loop wake each other only to collide
//! again, and much of their CPU time goes into system calls. So a thread that has to sleep again just
//! after a sleep during which others kept the lock busy takes a *nap*: a short timed sleep outside the
//! line, which costs the holder nothing. It sees the lock fall free one nap late at most.
//!
//! No other wait naps: not the first after a stretch of work, not one behind long holds, and not one
//! that is about due for a fair hand-over or a timeout.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::{Absence, apply_to, between, leaves_time_for};
use crate::queue::{FAIR_AFTER, Key};
use crate::wait::{Condition, Wait};
use crate::{Reason, Suspension, control, sys};

/// Several parks long, so that its own cost is small. Linux adds 50 µs of timer slack.
const NAP: Duration = Duration::from_micros(150);

/// A lock is busy if it is released more often than this: a wake call then outlasts a turn.
const BUSY_TURN: Duration = Duration::from_micros(4);

/// Fewer turns than this say nothing about their rate.
const MIN_TURNS: u16 = 4;

thread_local! {
    /// The lock that was busy during this thread's last absence, and the clock when that ended.
    static BUSY: Cell<Option<(usize, u64)>> = const { Cell::new(None) };
}

/// This thread was absent from `start` to `end`, and the lock had `turns` meanwhile.
pub(super) fn note_absence(key: Key, turns: u16, start: u64, end: u64) {
    let busy = turns >= MIN_TURNS && BUSY_TURN * turns.into() >= between(start, end);
    BUSY.set(busy.then_some((key.address, end)));
}

/// Whether this thread's last wake-up, from beside this lock while it was busy, has bought it no more
/// than about what it cost. Each wake-up is judged once.
fn woke_in_vain(key: Key, now: impl FnOnce() -> u64, park_cost: Duration) -> bool {
    BUSY.take().is_some_and(|(address, woke)| {
        address == key.address && between(woke, now()) < 2 * park_cost
    })
}

/// On one CPU a woken thread does not run beside its waker, so they do not collide.
fn calls_for_naps(reason: Reason) -> bool {
    match reason {
        Reason::Learned | Reason::Pinned | Reason::Suspended(Suspension::OneCpu) => false,
        Reason::Off | Reason::Suspended(_) => true,
    }
}

/// Takes a nap if that is better than joining the line, and returns whether it did.
pub(in crate::wait) fn if_due(
    wait: &mut Wait,
    condition: &impl Condition,
    deadline: Option<Instant>,
) -> bool {
    let due = apply_to(condition)
        && calls_for_naps(wait.site().reason())
        && woke_in_vain(condition.key(), sys::now, control::park_cost())
        && wait.elapsed() + NAP < FAIR_AFTER
        && leaves_time_for(2 * NAP, deadline);
    if due {
        let absence = Absence::begin(wait, condition);
        std::thread::sleep(NAP);
        absence.end(wait, condition, None);
    }
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quick_return_to_a_busy_lock_earns_a_nap() {
        let locks = [0_u8; 2];
        let [lock, other] = locks.each_ref().map(Key::of);
        let naps = |turns: u16, slept: u64, worked: u64, next: Key| {
            note_absence(lock, turns, 0, slept * 1_000);
            woke_in_vain(next, || (slept + worked) * 1_000, Duration::from_micros(16))
        };
        assert!(naps(20, 20, 1, lock));
        assert!(!woke_in_vain(lock, || 0, Duration::from_micros(16)));
        assert!(naps(20, 20, 1, lock.lane(1)));
        assert!(!naps(20, 20, 1, other));
        assert!(!naps(20, 20, 100, lock), "after a stretch of work");
        assert!(!naps(20, 2_000, 1, lock), "behind long holds");
        assert!(!naps(1, 2, 1, lock), "after one release");
    }
}
