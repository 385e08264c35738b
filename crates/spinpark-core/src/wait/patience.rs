//! How often a spinning waiter looks.
//!
//! Each look at a lock pulls its cache line away from the holder. If the holder retakes the lock in
//! a tight loop, looking often slows it, and taking the lock at the first chance moves the line
//! back and forth for every turn. Then the waiter stands back for some microseconds, and the two
//! work in long runs. For any other lock that would be idle time, so it looks often.

use std::sync::atomic::Ordering::Relaxed;

use super::{Condition, Wait};
use crate::pause::{MAX_ROUND_YIELDS, YIELD_NANOS};
use crate::site::store_if_changed;

/// A lock that changes hands more often than this gains nothing from a second core: moving its line
/// takes about as long.
const CHURN_NANOS: u64 = 250;

/// The longest that a waiter stands back, if half its budget allows.
const PATIENCE_NANOS: u64 = 8_000;

/// The longest that it waits before its first look, on the site's record alone.
const MAX_FIRST_GAP: u32 = 32;

/// Spins until `condition` holds, the budget is spent, or it says to stop.
#[inline]
pub(super) fn spin_on<C: Condition>(wait: &mut Wait, condition: &mut C) -> Option<C::Output> {
    let turns = (wait.nanos_left() > 0)
        .then(|| turns_of(condition))
        .flatten();
    if let Some(turns) = turns {
        stand_back(wait, condition, turns);
    }
    loop {
        let result = condition.attempt();
        // An event is polled at each yield. The gaps between looks at a lock grow with the wait, and
        // add an eighth to it at most.
        let gap = turns.map_or(1, |_| (wait.nanos_into_round() / (8 * YIELD_NANOS)) as u32);
        if result.is_some() || !condition.may_spin() || !wait.pause(gap.clamp(1, MAX_ROUND_YIELDS))
        {
            return result;
        }
    }
}

/// The condition's turns. They steer speed only, so a model is spared their loads.
#[inline]
pub(super) fn turns_of(condition: &impl Condition) -> Option<u16> {
    if cfg!(spinpark_loom) {
        None
    } else {
        condition.turns()
    }
}

/// Lets the holder run for as long as the lock churns and patience lasts.
fn stand_back<C: Condition>(wait: &mut Wait, condition: &C, mut turns: u16) {
    let patience = PATIENCE_NANOS.min(wait.nanos_left() / 2);
    let learned = &wait.site().first_gap;
    let first_gap = learned.load(Relaxed);
    let (mut gap, mut churned) = (first_gap.max(1), false);
    while condition.may_spin() && wait.pause(gap) {
        let before = std::mem::replace(&mut turns, condition.turns().unwrap_or_default());
        if !churns(turns.wrapping_sub(before), gap) {
            break;
        }
        churned = true;
        let left = (patience.saturating_sub(wait.nanos_into_round()) / YIELD_NANOS) as u32;
        gap = gap.saturating_mul(4);
        if gap >= left {
            wait.pause(left);
            break;
        }
    }
    store_if_changed(learned, next_first_gap(first_gap, churned));
}

/// Whether `turns` releases within `gap` yields are a tight loop.
fn churns(turns: u16, gap: u32) -> bool {
    turns >= 2 && u64::from(turns) * CHURN_NANOS >= u64::from(gap) * YIELD_NANOS
}

fn next_first_gap(gap: u32, churned: bool) -> u32 {
    if churned {
        (gap * 2).clamp(8, MAX_FIRST_GAP)
    } else {
        gap / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fast_repeated_turns_are_churn() {
        assert!(churns(2, 1));
        assert!(churns(10, 32));
        assert!(!churns(1, 1));
        assert!(!churns(2, 32));
    }

    #[test]
    fn a_site_learns_patience_and_loses_it_within_a_few_waits() {
        let patient = (0..3).fold(0, |gap, _| next_first_gap(gap, true));
        assert_eq!(patient, MAX_FIRST_GAP);
        assert_eq!((0..6).fold(patient, |gap, _| next_first_gap(gap, false)), 0);
    }
}
