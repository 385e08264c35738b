//! Models of the blocking pool, with loom's threads in place of tokio's.
#![cfg(spinpark_loom)]

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use spinpark_core::sys::model::future::block_on;
use spinpark_core::sys::model::sync::{Arc as Tracked, Notify};
use spinpark_core::sys::model::{Setting, check_with, thread};
use spinpark_tokio::task::model::{Pool, Start, spawn_on};

fn check(model: fn(Arc<Pool>)) {
    for polls in [0, 1] {
        let launch = |start: Start| drop(thread::spawn(|| start.run()));
        check_with(
            Setting {
                polls,
                overdue: false,
            },
            move || model(Pool::new(launch)),
        );
    }
}

#[test]
fn jobs_in_a_row_each_run_once() {
    check(|pool| {
        assert_eq!(block_on(spawn_on(&pool, || 1)).unwrap(), 1);
        assert_eq!(block_on(spawn_on(&pool, || 2)).unwrap(), 2);
    });
}

#[test]
fn a_job_is_not_stranded_behind_one_that_waits_for_it() {
    check(|pool| {
        let (second_ran, signal) = std::sync::mpsc::channel();
        let notify = Arc::new(Notify::new());
        let notified = notify.clone();
        let first = spawn_on(&pool, move || {
            while signal.try_recv().is_err() {
                notified.wait();
            }
        });
        drop(spawn_on(&pool, move || {
            second_ran.send(()).unwrap();
            notify.notify();
        }));
        block_on(first).unwrap();
    });
}

#[test]
fn a_job_is_not_stranded_behind_a_result_whose_destructor_waits_for_it() {
    struct JoinsOnDrop(Option<thread::JoinHandle<()>>);
    impl Drop for JoinsOnDrop {
        fn drop(&mut self) {
            self.0.take().unwrap().join().unwrap();
        }
    }
    let launch = |start: Start| drop(thread::spawn(|| start.run()));
    check_with(
        Setting {
            polls: 1,
            overdue: false,
        },
        move || {
            let pool = Pool::new(launch);
            let same_pool = pool.clone();
            let other = thread::spawn(move || block_on(spawn_on(&same_pool, || ())).unwrap());
            drop(spawn_on(&pool, || JoinsOnDrop(Some(other))));
        },
    );
}

#[test]
fn the_result_of_a_handle_that_is_dropped_mid_wait_is_dropped_once() {
    check(|pool| {
        // loom fails a model that leaks one of its own `Arc`s.
        let mut handle = spawn_on(&pool, || Tracked::new(()));
        let _ = Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop()));
    });
}

#[test]
fn an_aborted_job_runs_or_is_cancelled() {
    check(|pool| {
        let (ran, evidence) = std::sync::mpsc::channel();
        let handle = spawn_on(&pool, move || ran.send(()).unwrap());
        handle.abort();
        assert_eq!(block_on(handle).is_ok(), evidence.try_recv().is_ok());
    });
}

#[test]
fn jobs_whose_runner_never_starts_are_cancelled() {
    check_with(
        Setting {
            polls: 0,
            overdue: false,
        },
        || {
            let pool = Pool::new(|start| drop(thread::spawn(|| drop(start))));
            for handle in [spawn_on(&pool, || ()), spawn_on(&pool, || ())] {
                assert!(block_on(handle).unwrap_err().is_cancelled());
            }
        },
    );
}

#[test]
fn a_task_that_yielded_is_woken_although_its_scheduler_never_comes_back() {
    check(|pool| {
        let mut handle = spawn_on(&pool, || 1);
        let (notify, woken) = (Arc::new(Notify::new()), Arc::new(AtomicUsize::new(0)));
        let waker = Arc::new(Counting(notify.clone(), woken.clone())).into();
        if Pin::new(&mut handle)
            .poll(&mut Context::from_waker(&waker))
            .is_ready()
        {
            return;
        }
        // Outside a runtime a yield wakes at once. That one is ignored here.
        let yields = usize::from(spinpark_core::sys::model::setting().polls > 0);
        while woken.load(Relaxed) <= yields {
            notify.wait();
        }
        assert_eq!(block_on(handle).unwrap(), 1);
    });
}

struct Counting(Arc<Notify>, Arc<AtomicUsize>);

impl Wake for Counting {
    fn wake(self: Arc<Self>) {
        self.1.fetch_add(1, Relaxed);
        self.0.notify();
    }
}
