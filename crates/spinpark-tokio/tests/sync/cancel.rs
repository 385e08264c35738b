//! Futures that are dropped, leaked or left unpolled, and wakers that misbehave.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread::sleep;

use spinpark_core::Kind;
use spinpark_testkit::{Line, eventually, guarded};
use spinpark_tokio::sync::{Mutex, RwLock, Semaphore};

use crate::{A_WHILE, Manual, NUDGES, runtime, without_nudges};

#[test]
fn a_dropped_waiter_passes_its_turn_on_whether_or_not_it_was_woken() {
    let _calm = without_nudges();
    for new in [Semaphore::new, Semaphore::new_fifo] {
        for woken_first in [false, true] {
            let semaphore = new(0);
            let first = Manual::waiting(semaphore.acquire_many(2));
            let second = Manual::waiting(semaphore.acquire());
            semaphore.add_permits(if woken_first { 2 } else { 1 });
            assert_eq!((first.is_woken(), second.is_woken()), (woken_first, false));
            drop(first);
            drop(second.finish());
            assert_eq!(semaphore.available_permits(), 1 + usize::from(woken_first));
        }
    }
}

#[test]
fn closing_fails_waiters_that_were_woken_too_and_loses_no_permit() {
    for semaphore in [Semaphore::new(0), Semaphore::new_fifo(0)] {
        let waiters = [(); 3].map(|()| Manual::waiting(semaphore.acquire()));
        semaphore.add_permits(1);
        semaphore.close();
        assert!(waiters.into_iter().all(|waiter| waiter.finish().is_err()));
        assert_eq!(semaphore.available_permits(), 1);
    }
}

#[test]
fn a_newcomer_gets_past_futures_that_are_never_polled_again() {
    for count in 1..=4 {
        let lock = RwLock::new(());
        let held = lock.blocking_write();
        let _forsaken: Vec<_> = (0..count).map(|_| Manual::waiting(lock.write())).collect();
        sleep(A_WHILE);
        drop(held);
        let mut newcomer = Manual::new(lock.read());
        drop(newcomer.poll().unwrap_or_else(|| newcomer.finish()));
    }
}

#[test]
fn a_newcomer_frees_a_task_that_sleeps_behind_a_future_that_is_never_polled_again() {
    guarded(|| {
        runtime(0).block_on(async {
            let mutex = Arc::new(Mutex::new(0));
            let held = mutex.lock().await;
            let _forsaken = Manual::waiting(mutex.lock());
            let shared = mutex.clone();
            let sleeper = tokio::spawn(async move { *shared.lock().await += 1 });
            tokio::time::sleep(A_WHILE).await;
            tokio::time::sleep(A_WHILE).await;
            drop(held);
            drop(mutex.lock().await);
            sleeper.await.unwrap();
            assert_eq!(*mutex.lock().await, 1);
        });
    });
}

#[test]
fn try_lock_gets_past_a_future_that_is_never_polled_again() {
    let mutex = Mutex::new(());
    let held = mutex.blocking_lock();
    let _forsaken = Manual::waiting(mutex.lock());
    let second = Manual::waiting(mutex.lock());
    sleep(A_WHILE);
    drop(held);
    eventually(|| mutex.try_lock().is_ok() || second.is_woken());
    drop(second.finish());
}

#[test]
fn a_task_gets_past_its_own_future_that_lost_a_select() {
    guarded(|| {
        runtime(0).block_on(async {
            let mutex = Arc::new(Mutex::new(()));
            let held = mutex.clone().lock_owned().await;
            let mut loser = pin!(mutex.lock());
            tokio::select! {
                _ = &mut loser => unreachable!(),
                () = tokio::time::sleep(A_WHILE) => {}
            }
            tokio::spawn(async move { drop(held) });
            drop(mutex.lock().await);
        });
    });
}

#[test]
fn a_sleeper_behind_futures_that_are_never_polled_again_is_listed_and_a_nudge_frees_it() {
    let mutex = Mutex::new(());
    let held = mutex.blocking_lock();
    let _forsaken = [(); 3].map(|()| Manual::waiting(mutex.lock()));
    let line = Line::below(1);
    let sleeper = Manual::waiting(mutex.lock());
    drop(held);
    line.await_parked(Kind::AsyncMutexLock);

    let alone = NUDGES.write();
    spinpark_core::nudge_stalled_tasks(spinpark_testkit::HANG);
    assert!(!sleeper.is_woken());
    sleep(A_WHILE);
    spinpark_core::nudge_stalled_tasks(A_WHILE);
    drop(alone);
    drop(sleeper.finish());
}

#[test]
fn a_leaked_waiter_does_not_outlive_its_lock() {
    let mut mutex = Mutex::new_fifo(());
    std::mem::forget(mutex.blocking_lock());
    std::mem::forget(Manual::waiting(mutex.lock()));
    // At the same address.
    mutex = Mutex::new_fifo(());
    let held = mutex.blocking_lock();
    let waiter = Manual::waiting(mutex.lock());
    drop(held);
    drop(waiter.finish());
}

/// Takes the semaphore's internal lock when it is woken and when it is dropped.
struct Reentrant(Arc<Semaphore>);

impl Reentrant {
    fn visit(&self) {
        drop(Manual::new(self.0.acquire_many(100)).poll());
    }
}

impl Wake for Reentrant {
    fn wake(self: Arc<Self>) {
        self.visit();
    }
}

impl Drop for Reentrant {
    fn drop(&mut self) {
        self.visit();
    }
}

#[test]
fn wakers_are_called_and_dropped_outside_the_internal_lock() {
    guarded(|| {
        for semaphore in [Semaphore::new(0), Semaphore::new_fifo(0)].map(Arc::new) {
            let mut waiters: Vec<_> = (0..4).map(|_| Box::pin(semaphore.acquire())).collect();
            for _renewal in 0..2 {
                for waiter in &mut waiters {
                    let waker = Waker::from(Arc::new(Reentrant(semaphore.clone())));
                    assert!(
                        waiter
                            .as_mut()
                            .poll(&mut Context::from_waker(&waker))
                            .is_pending()
                    );
                }
            }
            semaphore.add_permits(2);
            waiters.pop();
            drop(waiters.remove(0));
            semaphore.close();
            drop(waiters);
            assert_eq!(semaphore.available_permits(), 2);
        }
    });
}

#[test]
fn a_waker_that_panics_strands_nobody_and_loses_no_permit() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("this waker fails");
        }
    }
    let _calm = without_nudges();
    for semaphore in [Semaphore::new(2), Semaphore::new_fifo(2)] {
        let held = semaphore.try_acquire_many(2).unwrap();
        let mut first = Box::pin(semaphore.acquire());
        let waker = Waker::from(Arc::new(Panics));
        assert!(
            first
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        let second = Manual::waiting(semaphore.acquire());
        assert!(catch_unwind(AssertUnwindSafe(|| drop(held))).is_err());
        drop((second.finish(), first));
        assert_eq!(semaphore.available_permits(), 2);
    }
}
