//! Models of the mutex. In a model a period is two unlocks, so two quiet ones promote it.
#![cfg(spinpark_loom)]

use std::sync::Arc;
use std::time::Duration;

use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::{Setting, check, check_three_threads, check_with, thread};
use spinpark_sync::{Mutex, MutexGuard};

type Counter = Arc<Mutex<Cell<u32>>>;

fn counter(earlier_unlocks: u32) -> Counter {
    let counter = Arc::new(Mutex::new(Cell::new(0)));
    (0..earlier_unlocks).for_each(|_| drop(counter.lock()));
    counter
}

fn add(guard: &Cell<u32>) {
    guard.set(guard.get() + 1);
}

fn spawn<T: 'static>(counter: &Counter, work: fn(&Counter) -> T) -> thread::JoinHandle<T> {
    let counter = counter.clone();
    thread::spawn(move || work(&counter))
}

fn add_once(counter: &Counter) {
    add(&counter.lock());
}

#[test]
fn two_threads_exclude_each_other_before_during_and_after_promotion() {
    for earlier_unlocks in 0..3 {
        check(move || {
            let counter = counter(earlier_unlocks);
            let other = spawn(&counter, add_once);
            add_once(&counter);
            add_once(&counter);
            other.join().unwrap();
            assert_eq!(counter.lock().get(), 3);
        });
    }
}

#[test]
fn the_baton_reaches_every_sleeper_although_the_holder_overtakes() {
    for earlier_unlocks in [0, 2] {
        check_three_threads(move || {
            let counter = counter(earlier_unlocks);
            let held = counter.lock();
            let others = [spawn(&counter, add_once), spawn(&counter, add_once)];
            thread::yield_now();
            drop(held);
            add_once(&counter);
            others.into_iter().for_each(|other| other.join().unwrap());
            assert_eq!(counter.lock().get(), 3);
        });
    }
}

#[test]
fn a_timeout_that_races_the_unlock_strands_nobody() {
    check(|| {
        let counter = counter(0);
        let held = counter.lock();
        let timed = spawn(&counter, |counter| {
            counter
                .try_lock_for(Duration::from_secs(3600))
                .map(|guard| add(&guard))
                .is_some()
        });
        let patient = spawn(&counter, add_once);
        thread::yield_now();
        drop(held);
        let added = u32::from(timed.join().unwrap());
        patient.join().unwrap();
        assert_eq!(counter.lock().get(), 1 + added);
    });
}

#[test]
fn fair_unlocks_mix_with_ordinary_ones() {
    check_with(
        Setting {
            polls: 0,
            overdue: false,
        },
        || {
            let counter = counter(2);
            let mut held = counter.lock();
            let fair = spawn(&counter, |counter| {
                let guard = counter.lock();
                add(&guard);
                MutexGuard::unlock_fair(guard);
            });
            let ordinary = spawn(&counter, add_once);
            thread::yield_now();
            MutexGuard::bump(&mut held);
            add(&held);
            drop(held);
            [fair, ordinary]
                .into_iter()
                .for_each(|other| other.join().unwrap());
            assert_eq!(counter.lock().get(), 3);
        },
    );
}
