//! The permits for which waiters have been woken, and how long those waiters are waited for.
//!
//! A promise goes through three stages. At first newcomers may take its permits. Once its waiter is
//! overdue they are barred. If the waiter has still not come after a [`grace`], the promise lapses:
//! its future is not being polled, or not soon, and others are served.
//!
//! Promises are kept in two batches, so that they need no memory each. New ones join the young batch,
//! which becomes the old one when that has been returned or has lapsed. So a steady flow of promises
//! neither looks like one that is late, nor hides one.

use spinpark_core::control;
use spinpark_core::queue::FAIR_AFTER;

use super::EVERYONE;

/// Nanoseconds for which permits are kept for an overdue waiter that has been woken. A model's clock
/// stands still.
const GRACE: u64 = if cfg!(spinpark_loom) {
    0
} else {
    2 * FAIR_AFTER.as_nanos() as u64
};

/// On one CPU a waiter that does not come at once is on a worker that is not running, and whoever
/// watches its promise meanwhile is what keeps that worker off the CPU.
fn grace() -> u64 {
    GRACE / if control::has_one_cpu() { 20 } else { 1 }
}

/// Names a promise's batch. If it wraps round, a lapsed promise is counted off a batch that is not
/// its own, which costs one needless wake-up.
pub(super) type BatchNumber = u32;

#[derive(Clone, Copy, Debug)]
struct Batch {
    permits: u32,
    bar: u32,
    /// The clock at its next stage.
    due: u64,
}

impl Batch {
    const EMPTY: Batch = Batch {
        permits: 0,
        bar: 0,
        due: u64::MAX,
    };

    fn bar_everyone(&mut self, now: u64) {
        (self.bar, self.due) = (EVERYONE, now + grace());
    }
}

#[derive(Debug)]
pub(super) struct Promises {
    old: Batch,
    young: Batch,
    old_number: BatchNumber,
    /// The clock from which another watcher may be appointed.
    next_watcher: u64,
}

impl Promises {
    pub(super) const NONE: Promises = Promises {
        old: Batch::EMPTY,
        young: Batch::EMPTY,
        old_number: 0,
        next_watcher: 0,
    };

    pub(super) fn permits(&self) -> u32 {
        self.old.permits + self.young.permits
    }

    pub(super) fn bar(&self) -> u32 {
        self.old.bar.max(self.young.bar)
    }

    /// The clock at which [`Promises::age`] next has something to do.
    pub(super) fn due(&self) -> u64 {
        self.old.due.min(self.young.due)
    }

    /// Promises `want` permits, at least one, unless the total would not fit.
    pub(super) fn make(&mut self, want: u32, overdue_at: u64, now: u64) -> Option<BatchNumber> {
        self.permits().checked_add(want)?;
        let young = &mut self.young;
        young.permits += want;
        young.bar = young.bar.max(want - 1);
        young.due = young.due.min(overdue_at);
        if young.bar == EVERYONE || young.due <= now {
            young.bar_everyone(now);
        }
        Some(self.old_number.wrapping_add(1))
    }

    /// Takes a promise back. Returns `false` if it had lapsed.
    pub(super) fn take_back(&mut self, want: u32, number: BatchNumber) -> bool {
        let batch = match number.wrapping_sub(self.old_number) {
            0 => &mut self.old,
            1 => &mut self.young,
            _ => return false,
        };
        batch.permits = batch.permits.saturating_sub(want);
        if batch.permits == 0 {
            *batch = Batch::EMPTY;
        }
        true
    }

    /// Says yes once in each [`GRACE`] at most. A watcher is polled over and over, so a long line
    /// that is moving cannot afford one for each promise.
    pub(super) fn appoint_watcher(&mut self, now: u64) -> bool {
        let is_due = self.next_watcher <= now;
        if is_due {
            self.next_watcher = now + GRACE;
        }
        is_due
    }

    /// Moves each batch that is due to its next stage.
    pub(super) fn age(&mut self, now: u64) {
        while self.permits() != 0
            && (self.old.permits == 0 || self.old.bar == EVERYONE && self.old.due <= now)
        {
            self.old = std::mem::replace(&mut self.young, Batch::EMPTY);
            self.old_number = self.old_number.wrapping_add(1);
        }
        for batch in [&mut self.old, &mut self.young] {
            if batch.bar != EVERYONE && batch.due <= now {
                batch.bar_everyone(now);
            }
        }
    }
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_promise_bars_smaller_requests_then_everyone_and_then_lapses() {
        // Settles the number of CPUs, on which the grace depends.
        control::suspension();
        let mut promises = Promises::NONE;
        let number = promises.make(3, 100, 0).unwrap();
        promises.age(99);
        assert_eq!((promises.bar(), promises.due()), (2, 100));

        // The grace runs from when newcomers were first barred, however late that was.
        let late = 50 * GRACE;
        promises.age(late);
        promises.age(late + grace() - 1);
        assert_eq!((promises.permits(), promises.bar()), (3, EVERYONE));

        promises.age(late + grace());
        assert_eq!((promises.permits(), promises.bar()), (0, 0));
        promises.make(1, u64::MAX, late + GRACE).unwrap();
        assert!(!promises.take_back(3, number));
        assert_eq!(promises.permits(), 1);
    }

    #[test]
    fn a_steady_flow_bars_nobody_and_does_not_hide_a_promise_that_is_never_returned() {
        for lost in [0, 1] {
            let mut promises = Promises::NONE;
            if lost == 1 {
                promises.make(1, GRACE, 0);
            }
            let mut previous = promises.make(1, GRACE, 0).unwrap();
            for now in (0..10 * GRACE).step_by(1_000) {
                promises.age(now);
                let next = promises.make(1, now + GRACE, now).unwrap();
                assert!(promises.take_back(1, previous));
                assert!(lost == 1 || promises.bar() == 0);
                previous = next;
            }
            assert_eq!((promises.permits(), promises.bar()), (1, 0));
        }
    }

    #[test]
    fn a_total_that_does_not_fit_is_refused() {
        let mut promises = Promises::NONE;
        assert!(promises.make(u32::MAX, 100, 0).is_some());
        assert!(promises.make(1, 100, 0).is_none());
    }
}
