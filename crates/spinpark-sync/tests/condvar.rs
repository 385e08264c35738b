//! The condition variable on real threads.
#![cfg(not(spinpark_loom))]

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, Outcome};
use spinpark_sync::{Condvar, Mutex};
use spinpark_testkit::{Line, eventually, guarded};

#[test]
fn waiters_are_counted_exactly_and_woken_oldest_first() {
    guarded(|| {
        let (arrived, woken, changed) = (Mutex::new(0), Mutex::new(Vec::new()), Condvar::new());
        assert!(!changed.notify_one());
        thread::scope(|scope| {
            for _ in 0..5 {
                scope.spawn(|| {
                    let mut arrived = arrived.lock();
                    let place = *arrived;
                    *arrived += 1;
                    changed.wait(&mut arrived);
                    woken.lock().push(place);
                });
            }
            eventually(|| *arrived.lock() == 5);
            for count in 1..=2 {
                assert!(changed.notify_one());
                eventually(|| woken.lock().len() == count);
            }
            assert_eq!(*woken.lock(), [0, 1]);
            assert_eq!(changed.notify_all(), 3);
            assert_eq!(changed.notify_all(), 0);
        });
    });
}

#[test]
fn a_bounded_buffer_delivers_each_item_once() {
    guarded(|| {
        const ITEMS: u64 = if cfg!(miri) { 20 } else { 3_000 };
        let (buffer, has_room, has_items) =
            (Mutex::new(VecDeque::new()), Condvar::new(), Condvar::new());
        let produce = || {
            for item in 0..ITEMS {
                let mut buffer = buffer.lock();
                has_room.wait_while(&mut buffer, |buffer| buffer.len() == 2);
                buffer.push_back(item);
                has_items.notify_one();
            }
        };
        let take = |item: u64| {
            let mut buffer = buffer.lock();
            while buffer.is_empty() {
                has_items.wait_for(&mut buffer, Duration::from_micros(item % 40));
            }
            let taken = buffer.pop_front().unwrap();
            drop(buffer);
            has_room.notify_all();
            taken
        };
        let sum: u64 = thread::scope(|scope| {
            let _producers = [(); 3].map(|()| scope.spawn(produce));
            let consumers = [(); 3].map(|()| scope.spawn(|| (0..ITEMS).map(take).sum::<u64>()));
            consumers
                .map(|consumer| consumer.join().unwrap())
                .iter()
                .sum()
        });
        assert_eq!(sum, 3 * (0..ITEMS).sum::<u64>());
    });
}

#[test]
fn a_notified_wait_does_not_time_out_while_the_mutex_is_held() {
    guarded(|| {
        let (waiting, changed) = (Mutex::new(false), Condvar::new());
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let mut waiting = waiting.lock();
                *waiting = true;
                changed
                    .wait_for(&mut waiting, Duration::from_millis(30))
                    .timed_out()
            });
            eventually(|| *waiting.lock());
            let held = waiting.lock();
            let notified = changed.notify_one();
            thread::sleep(Duration::from_millis(60));
            drop(held);
            assert_eq!(waiter.join().unwrap(), !notified);
        });
    });
}

#[test]
fn each_timed_wait_counts_at_its_own_line() {
    let (lock, never) = (Mutex::new(()), Condvar::new());
    let mut guard = lock.lock();
    let (now, zero, always) = (Instant::now(), Duration::ZERO, |_: &mut ()| true);
    let lines = [2, 3, 4, 5].map(|offset| Line::below(offset));
    let results = [
        never.wait_for(&mut guard, zero),
        never.wait_until(&mut guard, now),
        never.wait_while_for(&mut guard, always, zero),
        never.wait_while_until(&mut guard, always, now),
    ];
    assert!(results.iter().all(|result| result.timed_out()));
    assert_eq!(
        lines.map(|line| line.waits(Kind::CondvarWait, Outcome::TimedOut)),
        [1; 4]
    );
    assert!(!never.notify_one());
}

#[test]
fn a_second_mutex_panics_only_while_the_first_is_in_use() {
    guarded(|| {
        let (first, second, changed) = (Mutex::new(false), Mutex::new(()), Condvar::new());
        let wait_with_second = || changed.wait_for(&mut second.lock(), Duration::ZERO);
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut waiting = first.lock();
                *waiting = true;
                changed.wait(&mut waiting);
            });
            eventually(|| *first.lock());
            assert!(scope.spawn(wait_with_second).join().is_err());
            assert!(changed.notify_one());
        });
        assert!(wait_with_second().timed_out());
    });
}

#[test]
fn a_condition_that_is_false_at_the_timeout_is_no_timeout() {
    let (mutex, condvar) = (Mutex::new(0), Condvar::new());
    for (true_for, timed_out) in [(1, false), (2, true)] {
        let mut asked = mutex.lock();
        *asked = 0;
        let ask = |asked: &mut u32| {
            *asked += 1;
            *asked <= true_for
        };
        let result = condvar.wait_while_for(&mut asked, ask, Duration::ZERO);
        assert_eq!((result.timed_out(), *asked), (timed_out, 2));
    }
}
