//! The mutex on real threads.
#![cfg(not(spinpark_loom))]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, Outcome};
use spinpark_sync::{Mutex, MutexGuard};
use spinpark_testkit::{Line, guarded};

/// Mutexes that share a bucket share its fair turns, so the tests that take any run one at a time.
fn alone(test: impl FnOnce() + Send + 'static) {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    guarded(test);
    thread::sleep(spinpark_core::queue::FAIR_AFTER);
}

#[test]
fn it_takes_at_most_eight_bytes() {
    assert!(size_of::<Mutex<()>>() <= 8);
    assert_eq!(size_of::<Mutex<u64>>(), 16);
}

#[test]
fn no_increment_is_lost_across_promotions_demotions_and_timeouts() {
    alone(|| {
        let counter = Mutex::new(0_u64);
        let work = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut added = 0;
            for _ in 0..if cfg!(miri) { 200 } else { 200_000 } {
                let guard = match random.u32(..1_000) {
                    0 => counter.try_lock_for(Duration::from_micros(random.u64(..50))),
                    _ => Some(counter.lock()),
                };
                let Some(mut guard) = guard else { continue };
                *guard += 1;
                added += 1;
                match random.u32(..50_000) {
                    0 => thread::sleep(Duration::from_micros(100)),
                    1 => MutexGuard::bump(&mut guard),
                    2 => MutexGuard::unlock_fair(guard),
                    _ => {}
                }
            }
            added
        };
        let added: u64 = thread::scope(|scope| {
            let workers = [1, 2, 3, 4, 5].map(|seed| scope.spawn(move || work(seed)));
            workers.map(|worker| worker.join().unwrap()).iter().sum()
        });
        assert_eq!(counter.into_inner(), added);
    });
}

#[test]
fn a_holder_that_relocks_at_once_has_to_let_an_overdue_waiter_in() {
    alone(|| {
        let entered = Mutex::new(false);
        thread::scope(|scope| {
            let mut guard = entered.lock();
            let line = Line::below(1);
            scope.spawn(|| *entered.lock() = true);
            line.await_parked(Kind::MutexLock);
            thread::sleep(spinpark_core::queue::FAIR_AFTER * 2);
            drop(guard);
            guard = entered.lock();
            assert!(*guard);
        });
    });
}

#[test]
fn a_waiter_gets_in_beside_a_holder_that_is_never_out_for_long() {
    alone(|| {
        let (lock, done) = (Mutex::new(0), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let _held = lock.lock();
                    spinpark_core::yield_normalized(2_700);
                }
            });
            (0..50).for_each(|_| *lock.lock() += 1);
            done.store(true, Relaxed);
        });
        assert_eq!(lock.into_inner(), 50);
    });
}

#[test]
fn timed_locks_give_up_and_count_at_their_own_lines() {
    alone(|| {
        let lock = Mutex::new(());
        let held = lock.lock();
        let deadline = Instant::now() + Duration::from_millis(2);
        let lines = [Line::below(1), Line::below(2)];
        assert!(lock.try_lock_for(Duration::ZERO).is_none());
        assert!(lock.try_lock_until(deadline).is_none());
        assert!(Instant::now() >= deadline);
        assert_eq!(
            lines.map(|line| line.waits(Kind::MutexLock, Outcome::TimedOut)),
            [1, 1]
        );
        thread::scope(|scope| {
            let line = Line::below(1);
            let patient = scope.spawn(|| lock.try_lock_for(Duration::MAX).is_some());
            line.await_parked(Kind::MutexLock);
            drop(held);
            assert!(patient.join().unwrap());
        });
    });
}

#[test]
fn an_uncontended_lock_makes_no_site() {
    let line = Line::below(1);
    drop(Mutex::new(()).lock());
    assert!(line.site(Kind::MutexLock).is_none());
}
