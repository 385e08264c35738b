//! `sched_yield`, for as long as it comes back quickly.
//!
//! Among threads that all wait for each other, a yield is the cheapest way to run the next one.
//! Beside a thread that just computes, it gives away a whole time slice. Only trying tells the two
//! apart, so each call is timed, and a slow one bans the call for the whole process for a while.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys;

/// A yield that takes longer than this has handed over a time slice.
const SLOW_NANOS: u64 = 500_000;

/// The first ban is this many times as long as the slow yield.
const FIRST_BAN_FACTOR: u64 = 32;
const LONGEST_BAN_NANOS: u64 = 10_000_000_000;

static BANNED_UNTIL: AtomicU64 = AtomicU64::new(0);
static BAN_LENGTH: AtomicU64 = AtomicU64::new(0);

/// Yields unless that is banned, and returns whether it did.
pub(super) fn if_it_pays() -> bool {
    let (start, banned_until) = (sys::now(), BANNED_UNTIL.load(Relaxed));
    if start < banned_until {
        return false;
    }
    std::thread::yield_now();
    let end = sys::now();
    // Of several threads that lost the same slice, only the first sets the ban.
    if end - start > SLOW_NANOS && BANNED_UNTIL.load(Relaxed) == banned_until {
        let length = next_ban(BAN_LENGTH.load(Relaxed), start - banned_until, end - start);
        BAN_LENGTH.store(length, Relaxed);
        BANNED_UNTIL.store(end + length, Relaxed);
    }
    true
}

/// How long to ban after a yield that `took` too long, `free_for` after the `last` ban ended.
fn next_ban(last: u64, free_for: u64, took: u64) -> u64 {
    let first = took.saturating_mul(FIRST_BAN_FACTOR);
    let relapse = free_for < first / 4;
    if relapse { first.max(last * 4) } else { first }.min(LONGEST_BAN_NANOS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLICE: u64 = 3_000_000;

    #[test]
    fn bans_grow_while_each_probe_is_slow_and_start_over_after_a_good_spell() {
        let first = next_ban(0, u64::MAX, SLICE);
        assert_eq!(first, SLICE * FIRST_BAN_FACTOR);
        assert_eq!(next_ban(first, 1_000, SLICE), first * 4);
        assert_eq!(
            (0..20).fold(first, |last, _| next_ban(last, 0, SLICE)),
            LONGEST_BAN_NANOS
        );
        assert_eq!(next_ban(LONGEST_BAN_NANOS, 1_000_000_000, SLICE), first);
    }
}
