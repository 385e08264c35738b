//! `FairMutex`, `ReentrantMutex` and `Once` on real threads.
#![cfg(not(spinpark_loom))]

use std::cell::Cell;
use std::panic::{catch_unwind, resume_unwind};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::Kind::{MutexLock, OnceWait};
use spinpark_core::Outcome;
use spinpark_sync::{FairMutex, Once, OnceState, ReentrantMutex};
use spinpark_testkit::{Line, eventually, guarded};

/// Unwinds without printing.
fn fail() {
    resume_unwind(Box::new(()));
}

#[test]
fn a_fair_mutex_serves_its_sleepers_in_order_and_counts_at_the_callers_line() {
    guarded(|| {
        let order = FairMutex::new(Vec::new());
        thread::scope(|scope| {
            let held = order.lock();
            let lines = [Line::below(1), Line::below(2)];
            assert!(order.try_lock_for(Duration::ZERO).is_none());
            assert!(order.try_lock_until(Instant::now()).is_none());
            assert_eq!(
                lines.map(|line| line.waits(MutexLock, Outcome::TimedOut)),
                [1, 1]
            );
            let line = Line::below(1);
            scope.spawn(|| order.lock().push("first"));
            line.await_parked(MutexLock);
            let line = Line::below(1);
            scope.spawn(|| order.lock().push("second"));
            line.await_parked(MutexLock);
            drop(held);
            order.lock().push("newcomer");
        });
        assert_eq!(order.into_inner(), ["first", "second", "newcomer"]);
    });
}

#[test]
fn a_reentrant_mutex_keeps_others_out_to_the_last_guard_and_counts_inside_lock_api() {
    guarded(|| {
        let lock = ReentrantMutex::new(Cell::new(0));
        thread::scope(|scope| {
            let (outer, inner) = (lock.lock(), lock.lock());
            scope.spawn(|| assert_eq!(lock.lock().get(), 1));
            drop(outer);
            eventually(|| {
                let waits = spinpark_core::oldest_waits();
                let mut places = waits.iter().filter_map(|(site, _)| site.location());
                places.any(|place| place.file().ends_with("remutex.rs"))
            });
            inner.set(1);
        });
    });
}

#[test]
fn once_agrees_with_a_state_machine() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (once, mut expected) = (Once::new(), OnceState::New);
        for _ in 0..5 {
            let (forced, fails) = (random.bool(), random.u32(..3) > 0);
            let body = || {
                assert_eq!(once.state(), OnceState::InProgress);
                assert!(!expected.is_completed());
                if fails {
                    fail();
                }
            };
            let result = catch_unwind(|| match forced {
                true => once.call_once_force(|found| {
                    assert_eq!(found, expected);
                    body()
                }),
                false => once.call_once(body),
            });
            let refused = expected.is_poisoned() && !forced;
            let done = expected.is_completed() || !refused && !fails;
            expected = if done {
                OnceState::Done
            } else {
                OnceState::Poisoned
            };
            assert_eq!(
                (result.is_ok(), once.state()),
                (done, expected),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn poison_reaches_each_kind_of_waiter_at_its_own_line() {
    guarded(|| {
        let once = Once::new();
        thread::scope(|scope| {
            let watchers = [Line::below(1), Line::below(2)];
            let watcher = scope.spawn(|| once.wait());
            let patient = scope.spawn(|| once.wait_force());
            watchers.iter().for_each(|line| line.await_parked(OnceWait));
            let (started, caller) = std::sync::mpsc::channel();
            let run = || {
                let line = Line::below(1);
                started.send(scope.spawn(|| once.call_once(|| ()))).unwrap();
                line.await_parked(OnceWait);
                fail();
            };
            catch_unwind(std::panic::AssertUnwindSafe(|| once.call_once(run))).unwrap_err();
            assert!(watcher.join().is_err() && caller.recv().unwrap().join().is_err());
            assert!(!patient.is_finished());

            once.call_once_force(|found| {
                assert!(found.is_poisoned());
                let line = Line::below(1);
                scope.spawn(|| once.call_once_force(|_| unreachable!()));
                line.await_parked(OnceWait);
            });
        });
    });
}
