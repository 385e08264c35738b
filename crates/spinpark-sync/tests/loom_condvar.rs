//! Models of the condition variable.
#![cfg(spinpark_loom)]

use std::sync::Arc;
use std::time::Duration;

use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::{Setting, check, check_three_threads, check_with, thread};
use spinpark_sync::{Condvar, Mutex};

#[derive(Default)]
struct Shared {
    open: Mutex<Cell<bool>>,
    changed: Condvar,
}

/// Spawns a thread that waits once unless the gate is open, and reports whether it was notified.
fn waiter(shared: &Arc<Shared>, timed: bool) -> thread::JoinHandle<bool> {
    let shared = shared.clone();
    thread::spawn(move || {
        let mut open = shared.open.lock();
        if open.get() {
            return false;
        }
        let timeout = if timed {
            Duration::from_secs(3600)
        } else {
            Duration::MAX
        };
        let notified = !shared.changed.wait_for(&mut open, timeout).timed_out();
        assert!(open.get() || !notified, "a spurious wake-up");
        notified
    })
}

/// Opens the gate for the waiters, and checks that `notify` counts exactly those that it wakes.
fn open_for(timed: &'static [bool], holding_the_lock: bool, notify: fn(&Condvar) -> usize) {
    let model = move || {
        let shared = Arc::new(Shared::default());
        let waiters: Vec<_> = timed.iter().map(|&timed| waiter(&shared, timed)).collect();
        thread::yield_now();
        let open = shared.open.lock();
        open.set(true);
        let open = holding_the_lock.then_some(open);
        let counted = notify(&shared.changed);
        drop(open);
        let notified = waiters
            .into_iter()
            .map(|waiter| usize::from(waiter.join().unwrap()))
            .sum();
        assert_eq!(counted, notified);
        assert_eq!(shared.changed.notify_all(), 0);
    };
    match timed.len() {
        1 => check(model),
        _ => check_three_threads(model),
    }
}

fn one_by_one(changed: &Condvar) -> usize {
    usize::from(changed.notify_one()) + usize::from(changed.notify_one())
}

#[test]
fn one_waiter_is_notified_or_times_out() {
    for holding_the_lock in [false, true] {
        open_for(&[false], holding_the_lock, |changed| {
            changed.notify_one().into()
        });
        open_for(&[true], holding_the_lock, |changed| {
            changed.notify_one().into()
        });
    }
}

#[test]
fn notify_all_moves_sleepers_to_the_held_mutex() {
    open_for(&[false, false], true, Condvar::notify_all);
}

#[test]
fn notify_all_wakes_sleepers_through_the_free_mutex() {
    open_for(&[false, false], false, Condvar::notify_all);
}

#[test]
fn a_timeout_takes_no_notification_with_it() {
    open_for(&[true, false], true, one_by_one);
}

#[test]
fn notify_all_does_not_end_the_next_wait_of_a_thread_that_it_woke() {
    check_with(
        Setting {
            polls: 1,
            overdue: false,
        },
        || {
            let shared = Arc::new(Shared::default());
            let wait_up_to = |times: usize| {
                let shared = shared.clone();
                thread::spawn(move || {
                    let mut open = shared.open.lock();
                    for _ in 0..times {
                        if !open.get() {
                            shared.changed.wait(&mut open);
                        }
                    }
                })
            };
            let waiters = [wait_up_to(2), wait_up_to(1)];
            thread::yield_now();
            assert!(shared.changed.notify_all() <= 2);
            shared.open.lock().set(true);
            shared.changed.notify_all();
            waiters
                .into_iter()
                .for_each(|waiter| waiter.join().unwrap());
        },
    );
}
