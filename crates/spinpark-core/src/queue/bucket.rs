//! The fixed table of buckets over which all lines are spread.

use std::task::Waker;
use std::time::Duration;

use super::lines::Lines;
use super::node::NodeRef;
use super::{Key, Waiter};
use crate::short_lock::{ShortGuard, ShortLock};
use crate::site::{Site, TABLE_SIZE};
use crate::{Class, hash, sys};

/// Addresses differ from one execution of a model to the next, so there the lane picks the bucket: one
/// for mutexes, and one for all else.
const BUCKETS: usize = if cfg!(spinpark_loom) { 2 } else { 1024 };

/// A scan looks at this many waiters at the front of each line, so that it holds no lock for long.
const SCAN_DEPTH: usize = 64;

/// A nudge reaches this many waiters at the front of each line.
const NUDGE_DEPTH: usize = 8;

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

    /// Calls `visit` with the first `depth` waiters of each line.
    fn scan(&self, depth: usize, mut visit: impl FnMut(NodeRef)) {
        self.lines.for_each_line(&mut |first| {
            let next = |&node: &_| Some(Lines::after(node)).filter(|&next| next != first);
            let line = std::iter::successors(Some(first), next);
            line.take(depth).for_each(&mut visit);
        });
    }
}

/// For each site that has a parked thread or a suspended task, how long the oldest has waited.
pub fn oldest_waits() -> Vec<(&'static Site, Duration)> {
    // Allocated first: the allocator may itself wait in one of the buckets.
    let mut oldest: Vec<Option<(&'static Site, u64)>> = vec![None; TABLE_SIZE];
    for bucket in &TABLE {
        bucket.0.lock().scan(SCAN_DEPTH, |node| {
            let (site, since) = (node.waiter.site, node.waiter.since);
            let entry = oldest[site.index()].get_or_insert((site, since));
            entry.1 = entry.1.min(since);
        });
    }
    let now = sys::now();
    let age = |(site, since): (&'static Site, u64)| {
        (site, Duration::from_nanos(now.saturating_sub(since)))
    };
    oldest.into_iter().flatten().map(age).collect()
}

/// Has the tasks at the front of each line polled, if they have waited for a lock for `age` or
/// longer. They keep their places. One that was stuck behind a future that nobody polls then finds
/// the lock free. Their wakers run on this thread, and one that panics is passed over.
pub fn nudge_stalled_tasks(age: Duration) {
    let now = sys::now();
    let is_stalled = |waiter: Waiter| {
        let waited = Duration::from_nanos(now.saturating_sub(waiter.since));
        waiter.is_task && waiter.site.kind().class() == Class::Lock && waited >= age
    };
    // Allocated first, and never grown under a bucket's lock.
    let mut wakers: Vec<Waker> = Vec::with_capacity(NUDGE_DEPTH * SCAN_DEPTH);
    for bucket in &TABLE {
        bucket.0.lock().scan(NUDGE_DEPTH, |node| {
            if is_stalled(node.waiter) && wakers.len() < wakers.capacity() {
                // The poll that this causes leaves a new waker, or sees a wake-up that came first.
                wakers.extend(node.swap_waker(Some(Waker::noop().clone())));
            }
        });
        for waker in wakers.drain(..) {
            let _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}

/// Forgets the waiters that a failed model left behind.
#[cfg(spinpark_loom)]
pub(crate) fn reset() {
    for bucket in &TABLE {
        *bucket.0.lock() = Bucket::EMPTY;
    }
}
