//! The fixed table of buckets over which all lines are spread.

use std::time::Duration;

use super::Key;
use super::lines::Lines;
use crate::short_lock::{ShortGuard, ShortLock};
use crate::site::{Site, TABLE_SIZE};
use crate::{hash, sys};

/// Addresses differ from one execution of a model to the next, so there the lane picks the bucket: one
/// for mutexes, and one for all else.
const BUCKETS: usize = if cfg!(spinpark_loom) { 2 } else { 1024 };

/// A scan looks at this many waiters at the front of each line, so that it holds no lock for long.
const SCAN_DEPTH: usize = 64;

#[repr(align(64))]
struct Padded(ShortLock<Bucket>);

static TABLE: [Padded; BUCKETS] = [const { Padded(ShortLock::new(Bucket::EMPTY)) }; _];

pub(super) struct Bucket {
    pub(super) lines: Lines,
    /// The number of the last ticket.
    pub(super) tickets: usize,
    /// The clock at the last fair hand-off.
    pub(super) last_fair_turn: u64,
}

impl Bucket {
    #[expect(
        clippy::declare_interior_mutable_const,
        reason = "each use is a new bucket"
    )]
    const EMPTY: Bucket = Bucket {
        lines: Lines::new(),
        tickets: 0,
        last_fair_turn: 0,
    };

    #[inline]
    pub(super) fn lock(key: Key) -> ShortGuard<'static, Bucket> {
        let bucket = match cfg!(spinpark_loom) {
            true => usize::from(key.lane == Key::MUTEX_LANE),
            false => hash::spread(key.address as u64, BUCKETS),
        };
        TABLE[bucket].0.lock()
    }
}

/// For each site that has a parked thread or a suspended task, how long the oldest has waited.
pub fn oldest_waits() -> Vec<(&'static Site, Duration)> {
    // Allocated first: the allocator may itself wait in one of the buckets.
    let mut oldest: Vec<Option<(&'static Site, u64)>> = vec![None; TABLE_SIZE];
    for bucket in &TABLE {
        bucket.0.lock().lines.for_each_line(&mut |first| {
            let next = |&node: &_| Some(Lines::after(node)).filter(|&next| next != first);
            for node in std::iter::successors(Some(first), next).take(SCAN_DEPTH) {
                let (site, since) = (node.waiter.site, node.waiter.since);
                let entry = oldest[site.index()].get_or_insert((site, since));
                entry.1 = entry.1.min(since);
            }
        });
    }
    let now = sys::now();
    let age = |(site, since): (&'static Site, u64)| {
        (site, Duration::from_nanos(now.saturating_sub(since)))
    };
    oldest.into_iter().flatten().map(age).collect()
}

/// Forgets the waiters that a failed model left behind.
#[cfg(spinpark_loom)]
pub(crate) fn reset() {
    for bucket in &TABLE {
        *bucket.0.lock() = Bucket::EMPTY;
    }
}
