//! The barrier: arrivals are counted for ever, and a meeting ends at each multiple of its size.

use std::fmt;
use std::time::{Duration, Instant};

use spinpark_core::{Caller, Kind, deadline_after};

use crate::event_count::EventCount;

/// A meeting point for a fixed number of threads. Choose it for work in phases, where none may
/// begin a phase until all have finished the one before.
///
/// It has the API of [`std::sync::Barrier`], and timed waits. It can be used again at once, and by
/// more threads than its size: they pass in groups, in order of arrival. What a thread wrote before
/// it arrived is visible to its whole group afterwards.
///
/// ```
/// # use spinpark_sync::Barrier;
/// let barrier = Barrier::new(3);
/// let leaders = std::thread::scope(|scope| {
///     let threads = [(); 3].map(|()| scope.spawn(|| barrier.wait().is_leader()));
///     threads.map(|thread| thread.join().unwrap())
/// });
/// assert_eq!(leaders.iter().filter(|&&leads| leads).count(), 1);
/// ```
pub struct Barrier {
    arrivals: EventCount,
    size: u64,
}

/// How a thread left a [`Barrier`].
///
/// ```
/// # use spinpark_sync::Barrier;
/// assert!(Barrier::new(1).wait().is_leader());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BarrierWaitResult {
    is_leader: bool,
}

impl BarrierWaitResult {
    /// Whether this thread arrived last. That holds for exactly one in each group.
    #[must_use]
    pub fn is_leader(&self) -> bool {
        self.is_leader
    }
}

impl Barrier {
    /// A barrier for groups of `size` threads. With a size of zero or one, nobody waits.
    pub const fn new(size: usize) -> Barrier {
        Barrier {
            arrivals: EventCount::new(),
            size: if size == 0 { 1 } else { size as u64 },
        }
    }

    /// Blocks until the group is complete.
    #[inline]
    #[track_caller]
    pub fn wait(&self) -> BarrierWaitResult {
        self.meet(|| None)
            .expect("a wait with no deadline does not time out")
    }

    /// Blocks until the group is complete, or for `timeout`. With `None` this thread has left the
    /// group, and the others go on waiting for one more.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_for(&self, timeout: Duration) -> Option<BarrierWaitResult> {
        self.meet(|| deadline_after(timeout))
    }

    /// As [`wait_for`](Barrier::wait_for), but until `deadline`.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_until(&self, deadline: Instant) -> Option<BarrierWaitResult> {
        self.meet(|| Some(deadline))
    }

    #[inline]
    #[track_caller]
    fn meet(&self, deadline: impl FnOnce() -> Option<Instant>) -> Option<BarrierWaitResult> {
        let arrivals = &self.arrivals;
        let arrived = arrivals.advance(|count| count.is_multiple_of(self.size));
        let complete = arrived.next_multiple_of(self.size);
        let is_leader = arrived == complete;
        // A group that completes just after a timeout has counted this thread, which must pass too.
        let met = is_leader
            || arrivals.await_count(complete, Caller::here(Kind::BarrierWait), deadline())
            || !arrivals.retreat(complete);
        met.then_some(BarrierWaitResult { is_leader })
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Barrier")
            .field("size", &self.size)
            .field("waiting", &(self.arrivals.count() % self.size))
            .finish()
    }
}
