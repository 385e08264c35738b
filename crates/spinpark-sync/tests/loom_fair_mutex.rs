//! A model of the mutex with only fair unlocks.
#![cfg(spinpark_loom)]

use std::sync::Arc;
use std::time::Duration;

use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::{Setting, check_with, thread};
use spinpark_sync::{FairMutex, FairMutexGuard};

#[test]
fn a_hand_over_that_races_a_timeout_strands_nobody() {
    let (polls, overdue) = (1, false);
    check_with(Setting { polls, overdue }, || {
        let counter = Arc::new(FairMutex::new(Cell::new(0)));
        let held = counter.lock();
        let add = |guard: FairMutexGuard<Cell<u32>>| guard.set(guard.get() + 1);
        let (first, second) = (counter.clone(), counter.clone());
        let timed = thread::spawn(move || first.try_lock_for(Duration::from_secs(3600)).map(add));
        let patient = thread::spawn(move || add(second.lock()));
        thread::yield_now();
        drop(held);
        let added = u32::from(timed.join().unwrap().is_some());
        patient.join().unwrap();
        assert_eq!(counter.lock().get(), 1 + added);
    });
}
