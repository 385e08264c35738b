//! Who may overtake whom, and tokio's cooperative budget.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;
use std::thread::sleep;

use spinpark_testkit::{eventually, guarded};
use spinpark_tokio::sync::{Mutex, RwLock, Semaphore};
use tokio::runtime::Builder;

use crate::{A_WHILE, Manual, runtime, spend_budget};

#[test]
fn a_newcomer_overtakes_a_fresh_waiter_but_never_in_fifo_order() {
    let is_overtaken = |mutex: Mutex<()>| {
        let held = mutex.blocking_lock();
        let waiter = Manual::waiting(mutex.lock());
        drop(held);
        let overtaken = mutex.try_lock().is_ok();
        drop(waiter.finish());
        overtaken
    };
    // The waiter is fresh unless this thread is preempted.
    eventually(|| is_overtaken(Mutex::new(())));
    assert!(!is_overtaken(Mutex::new_fifo(())));
}

#[test]
fn nobody_overtakes_an_overdue_waiter() {
    for woken_while_fresh in [false, true] {
        // The lock is kept for it for a limited time, which a preemption can use up.
        eventually(|| {
            let mutex = Mutex::new(());
            let mut held = Some(mutex.blocking_lock());
            let waiter = Manual::waiting(mutex.lock());
            if woken_while_fresh {
                drop(held);
                held = mutex.try_lock().ok();
            }
            sleep(A_WHILE);
            let kept = held.take().is_some() && mutex.try_lock().is_err();
            drop(waiter.finish());
            kept
        });
    }
}

#[test]
fn a_burst_of_quick_turns_hides_an_overdue_waiter_for_only_a_few_more() {
    for burst in [3, 32, 100] {
        // As above, a preemption can end the bar before it is seen.
        eventually(|| {
            let mutex = Mutex::new(());
            let held = mutex.blocking_lock();
            let waiter = Manual::waiting(mutex.lock());
            drop(held);
            let was_fresh = (0..burst).all(|_| mutex.try_lock().is_ok());
            sleep(A_WHILE);
            let is_barred = (0..9).any(|_| mutex.try_lock().is_err());
            drop(waiter.finish());
            was_fresh && is_barred
        });
    }
}

#[test]
fn a_waiter_that_is_always_polled_late_is_handed_the_lock() {
    let mutex = Mutex::new(());
    let mut held = Some(mutex.blocking_lock());
    let mut slow = Manual::waiting(mutex.lock());
    sleep(A_WHILE);
    drop(held.take());
    eventually(|| {
        held = mutex.try_lock().ok();
        held.is_some()
    });
    assert!(slow.poll().is_none());

    drop(held);
    for _ in 0..3 {
        sleep(A_WHILE);
        assert!(mutex.try_lock().is_err());
    }
    drop(slow.finish());
}

#[test]
fn smaller_requests_wait_behind_a_larger_one() {
    let (lock, semaphore) = (RwLock::new(()), Semaphore::new(2));
    let _reader = lock.blocking_read();
    let writer = Manual::waiting(lock.write());
    let large = Manual::waiting(semaphore.acquire_many(3));
    assert!(lock.try_read().is_err() && semaphore.try_acquire_many(2).is_err());
    drop((writer, large));
    assert!(lock.try_read().is_ok() && semaphore.try_acquire_many(2).is_ok());
}

#[test]
fn a_loop_over_a_free_lock_lets_a_timer_fire() {
    async fn beside_a_timer(mut turn: impl AsyncFnMut()) {
        let fired = Arc::new(AtomicBool::new(false));
        let flag = fired.clone();
        tokio::spawn(async move {
            for _ in 0..3 {
                tokio::time::sleep(A_WHILE).await;
            }
            flag.store(true, SeqCst);
        });
        while !fired.load(SeqCst) {
            turn().await;
        }
    }
    guarded(|| {
        for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            // Then only a deferred wake makes the scheduler look at its timers.
            builder.event_interval(u32::MAX);
            let runtime = builder.worker_threads(1).enable_time().build().unwrap();
            let loops = runtime.spawn(async {
                static MUTEX: Mutex<()> = Mutex::new(());
                static FIFO: Mutex<()> = Mutex::new_fifo(());
                static LOCK: RwLock<()> = RwLock::new(());
                static SEMAPHORE: Semaphore = Semaphore::new(1);
                beside_a_timer(async || drop(MUTEX.lock().await)).await;
                beside_a_timer(async || drop(FIFO.lock().await)).await;
                beside_a_timer(async || drop(LOCK.read().await)).await;
                beside_a_timer(async || drop(SEMAPHORE.acquire().await)).await;
            });
            runtime.block_on(loops).unwrap();
        }
    });
}

#[test]
fn a_task_without_budget_yields_before_it_locks_unless_it_must_keep_its_place() {
    for (mutex, locks_first) in [(Mutex::new(()), false), (Mutex::new_fifo(()), true)] {
        runtime(0).block_on(poll_fn(|context| {
            spend_budget(context);
            let waiter = Manual::waiting(mutex.lock());
            assert_eq!(mutex.try_lock().is_err(), locks_first);
            drop(waiter);
            assert!(mutex.try_lock().is_ok());
            Poll::Ready(())
        }));
    }
}
