//! Models of the queue and the wait loop, with threads and tasks in one line.
#![cfg(spinpark_loom)]

mod gate;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Instant;

use gate::Gate;
use spinpark_core::ShortLock;
use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::future::block_on;
use spinpark_core::sys::model::{Setting, check, check_with, thread};

const NO_SPINNING: Setting = Setting {
    polls: 0,
    overdue: false,
};

fn spawn<T: 'static>(gate: &Arc<Gate>, work: fn(&Gate) -> T) -> thread::JoinHandle<T> {
    let gate = gate.clone();
    thread::spawn(move || work(&gate))
}

#[test]
fn the_short_lock_excludes_and_wakes() {
    check_with(NO_SPINNING, || {
        let lock = Arc::new(ShortLock::new(Cell::new(0)));
        let add = |lock: &ShortLock<Cell<u32>>| {
            let count = lock.lock();
            count.set(count.get() + 1);
        };
        let others = [lock.clone(), lock.clone()].map(|lock| thread::spawn(move || add(&lock)));
        add(&lock);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(lock.lock().get(), 3);
    });
}

#[test]
fn a_thread_and_a_task_are_both_woken() {
    check(|| {
        let gate = Arc::new(Gate::default());
        let task = spawn(&gate, |gate| block_on(gate.pass_async()));
        let thread = spawn(&gate, |gate| gate.pass(None));
        gate.admit(2);
        task.join().unwrap();
        assert!(thread.join().unwrap());
        assert_eq!(gate.unused(), 0);
    });
}

#[test]
fn a_timeout_either_wins_or_takes_the_wake_up() {
    check(|| {
        let gate = Arc::new(Gate::default());
        let timed = spawn(&gate, |gate| gate.pass(Some(Instant::now())));
        gate.admit(1);
        let passed = timed.join().unwrap();
        assert_eq!(gate.unused(), u32::from(!passed));
    });
}

#[test]
fn a_future_dropped_under_a_ticket_passes_its_wake_up_on() {
    check_with(NO_SPINNING, || {
        let gate = Arc::new(Gate::default());
        let context = &mut Context::from_waker(Waker::noop());
        let mut first = pin!(gate.pass_async());
        let mut dropped = Box::pin(gate.pass_async());
        assert!(first.as_mut().poll(context).is_pending());
        assert!(dropped.as_mut().poll(context).is_pending());
        let last = spawn(&gate, |gate| block_on(gate.pass_async()));
        let opener = spawn(&gate, |gate| gate.admit(2));
        drop(dropped);
        block_on(first);
        [last, opener]
            .into_iter()
            .for_each(|other| other.join().unwrap());
        assert_eq!(gate.unused(), 0);
    });
}

#[test]
fn a_task_under_a_ticket_hears_through_its_latest_waker() {
    check_with(NO_SPINNING, || {
        let gate = Arc::new(Gate::default());
        let context = &mut Context::from_waker(Waker::noop());
        let mut futures = [Box::pin(gate.pass_async()), Box::pin(gate.pass_async())];
        assert!(
            futures
                .iter_mut()
                .all(|future| future.as_mut().poll(context).is_pending())
        );
        let opener = spawn(&gate, |gate| gate.admit(2));
        futures.into_iter().rev().for_each(block_on);
        opener.join().unwrap();
        assert_eq!(gate.unused(), 0);
    });
}
