//! Models of `Once`.
#![cfg(spinpark_loom)]

use std::sync::Arc;

use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::{Setting, check_with, thread};
use spinpark_sync::Once;

#[test]
fn one_of_two_callers_runs_and_a_watcher_sees_its_work() {
    for polls in [0, 1] {
        let overdue = false;
        check_with(Setting { polls, overdue }, || {
            let shared = Arc::new((Once::new(), Cell::new(0)));
            let callers = [shared.clone(), shared.clone()].map(|shared| {
                thread::spawn(move || {
                    let (once, runs) = &*shared;
                    once.call_once(|| runs.set(runs.get() + 1));
                    assert_eq!(runs.get(), 1);
                })
            });
            shared.0.wait();
            assert_eq!(shared.1.get(), 1);
            callers
                .into_iter()
                .for_each(|caller| caller.join().unwrap());
        });
    }
}
