//! The task that keeps a lone worker awake.
//!
//! After `yield_now`, tokio runs every other task and polls the driver without sleeping before it
//! comes back. A loop of them is therefore a spin that delays nothing. It also ends the wait, and
//! for that it has to know when another task has run, which stable tokio does not tell. It sees a
//! task in the global queue, and infers the rest from a turn of the loop that took unusually long.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use spinpark_core::{Wait, sys};

use super::warmth::Warmth;

/// What a turn must take, beyond twice the quickest, to count as work: more than a few cache misses
/// and less than a system call on a socket.
const MARGIN_NANOS: u64 = 500;

/// How long inference alone may keep the worker awake. An interrupt looks like work too, and a
/// runtime without work must fall asleep however often they come.
const TRUST_NANOS: u64 = 5_000_000;

/// Spends each wait that `warmth` offers, until the runtime shuts down.
pub(super) async fn keep(warmth: Arc<Warmth>) {
    let mut turns = Turns::new();
    loop {
        let offer = poll_fn(|cx| {
            warmth
                .take_offer(cx.waker())
                .map_or(Poll::Pending, Poll::Ready)
        });
        let mut wait = offer.await;
        if find_work(&warmth, &mut wait, &mut turns).await {
            warmth.found_work(wait);
        } else {
            turns.restart();
            warmth.go_cold(wait);
        }
    }
}

/// Turns the scheduler's loop until there is work, or the budget is spent.
async fn find_work(warmth: &Warmth, wait: &mut Wait, turns: &mut Turns) -> bool {
    wait.catch_up();
    while warmth.queue_depth() == 0 {
        let start = sys::now();
        if wait.budget_left().is_zero() || turns.is_in_doubt(start) {
            return false;
        }
        tokio::task::yield_now().await;
        if turns.held_work(start, sys::now()) {
            return true;
        }
        wait.catch_up_spinning();
    }
    turns.restart();
    true
}

/// Tells turns in which other tasks ran from empty ones.
struct Turns {
    quickest: u64,
    /// When work was first inferred, since the last restart.
    inferring_since: Option<u64>,
}

impl Turns {
    fn new() -> Turns {
        Turns {
            quickest: u64::MAX,
            inferring_since: None,
        }
    }

    fn held_work(&mut self, start: u64, end: u64) -> bool {
        let nanos = end - start;
        // It drifts up, so that one freak reading is forgotten.
        self.quickest = nanos.min(self.quickest.saturating_add(1));
        let worked = nanos - self.quickest > self.quickest + MARGIN_NANOS;
        if worked {
            self.inferring_since.get_or_insert(end);
        }
        worked
    }

    fn is_in_doubt(&self, now: u64) -> bool {
        self.inferring_since
            .is_some_and(|since| now > since + TRUST_NANOS)
    }

    /// Work was seen for certain, or the worker sleeps.
    fn restart(&mut self) {
        self.inferring_since = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_judged_against_the_machines_own_empty_turn() {
        for empty in [0, 300, 5_000] {
            let mut turns = Turns::new();
            assert!(!turns.held_work(0, empty));
            assert!(!turns.held_work(0, empty * 3 / 2 + 100));
            assert!(turns.held_work(0, empty * 2 + 1_000));
        }
    }

    #[test]
    fn a_freak_quick_turn_is_forgotten() {
        let mut turns = Turns::new();
        turns.held_work(0, 0);
        let mistaken = (0..10_000).filter(|_| turns.held_work(0, 1_000)).count();
        assert!((1..500).contains(&mistaken), "{mistaken}");
    }

    #[test]
    fn inference_alone_keeps_no_worker_awake_for_ever() {
        let mut turns = Turns::new();
        turns.held_work(0, 300);
        let starts = (1..1_000).map(|turn| turn * 100_000);
        let trusted = starts.take_while(|&start| {
            assert!(turns.held_work(start, start + 50_000));
            !turns.is_in_doubt(start)
        });
        assert_eq!(trusted.last(), Some(100_000 + TRUST_NANOS));
        turns.restart();
        assert!(!turns.is_in_doubt(u64::MAX));
    }
}
