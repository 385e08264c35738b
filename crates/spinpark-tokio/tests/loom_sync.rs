//! Models of the async locks. Where waiters are overdue, a promise lapses at the next visit to the
//! queue, so those runs cover lapses and waiters that insist. Two threads keep the search short; futures
//! that are polled by hand are the other parties.
#![cfg(spinpark_loom)]

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::future::block_on;
use spinpark_core::sys::model::{Setting, check, check_up_to, thread};
use spinpark_tokio::sync::{Mutex, RwLock, Semaphore};

const SEMAPHORES: [fn(usize) -> Semaphore; 2] = [Semaphore::new, Semaphore::new_fifo];

fn spawn<L: 'static, T: 'static>(lock: &Arc<L>, work: fn(&L) -> T) -> thread::JoinHandle<T> {
    let lock = lock.clone();
    thread::spawn(move || work(&lock))
}

/// Polls `future` once. Whatever that yields is dropped.
fn begin<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    let _ = future
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()));
    future
}

/// Notes a wake-up, out of loom's sight.
#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

fn add(cell: &Cell<u32>) {
    cell.set(cell.get() + 1);
}

fn add_once(mutex: &Mutex<Cell<u32>>) {
    add(&block_on(mutex.lock()));
}

fn keep_one(semaphore: &Semaphore) {
    block_on(semaphore.acquire()).unwrap().forget();
}

#[test]
fn a_task_and_a_thread_exclude_each_other() {
    for new in [Mutex::new, Mutex::new_fifo] {
        check(move || {
            let mutex = Arc::new(new(Cell::new(0)));
            let other = spawn(&mutex, |mutex| add(&mutex.blocking_lock()));
            add_once(&mutex);
            add_once(&mutex);
            other.join().unwrap();
            assert_eq!(mutex.try_lock().unwrap().get(), 3);
        });
    }
}

#[test]
fn a_woken_sleeper_is_served_although_a_newcomer_overtakes() {
    check(|| {
        let mutex = Arc::new(Mutex::new(Cell::new(0)));
        let held = mutex.try_lock().unwrap();
        let sleeper = begin(mutex.lock());
        drop(held);
        let other = spawn(&mutex, add_once);
        add(&block_on(sleeper));
        other.join().unwrap();
        assert_eq!(mutex.try_lock().unwrap().get(), 2);
    });
}

#[test]
fn both_sleepers_are_served_although_the_holder_overtakes() {
    for overdue in [false, true] {
        // A second preemption would take minutes.
        check_up_to(1, Setting { polls: 0, overdue }, || {
            let mutex = Arc::new(Mutex::new(Cell::new(0)));
            let held = mutex.try_lock().unwrap();
            let sleeper = begin(mutex.lock());
            let other = spawn(&mutex, add_once);
            drop(held);
            drop(mutex.try_lock());
            add(&block_on(sleeper));
            other.join().unwrap();
            assert_eq!(mutex.try_lock().unwrap().get(), 2);
        });
    }
}

#[test]
fn new_permits_reach_a_waiter() {
    for new in SEMAPHORES {
        check(move || {
            let semaphore = Arc::new(new(0));
            let waiter = spawn(&semaphore, keep_one);
            semaphore.add_permits(1);
            waiter.join().unwrap();
            assert_eq!(semaphore.available_permits(), 0);
        });
    }
}

#[test]
fn a_drop_that_races_the_release_strands_nobody() {
    for new in SEMAPHORES {
        check(move || {
            let semaphore = Arc::new(new(0));
            let first = begin(semaphore.acquire());
            let second = spawn(&semaphore, |semaphore| {
                semaphore.add_permits(1);
                keep_one(semaphore);
            });
            drop(first);
            second.join().unwrap();
            assert_eq!(semaphore.available_permits(), 0);
        });
    }
}

#[test]
fn a_release_that_races_the_return_of_a_promise_wakes_the_next() {
    check(|| {
        let semaphore = Arc::new(Semaphore::new(2));
        let [one, other] = [(); 2].map(|()| semaphore.clone().try_acquire_owned().unwrap());
        let first = begin(semaphore.acquire());
        let (mut second, woken) = (Box::pin(semaphore.acquire()), Arc::<Woken>::default());
        let waker = Waker::from(woken.clone());
        assert!(
            second
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        drop(one);
        let giver = thread::spawn(move || drop(other));
        block_on(first).unwrap().forget();
        giver.join().unwrap();
        assert!(woken.0.load(Relaxed));
        block_on(second).unwrap().forget();
        assert_eq!(semaphore.available_permits(), 0);
    });
}

#[test]
fn a_reader_behind_a_writer_that_gives_up_gets_in() {
    for new in [RwLock::new, RwLock::new_fifo] {
        check(move || {
            let lock = Arc::new(new(()));
            let _reader = lock.try_read().unwrap();
            let writer = begin(lock.write());
            let second = spawn(&lock, |lock| drop(block_on(lock.read())));
            drop(writer);
            second.join().unwrap();
        });
    }
}

#[test]
fn a_downgrade_shows_the_write_to_readers_and_keeps_writers_out() {
    for new in [RwLock::new, RwLock::new_fifo] {
        check(move || {
            let lock = Arc::new(new(Cell::new(0)));
            let held = lock.try_write().unwrap();
            let other = spawn(&lock, |lock| {
                assert_eq!(block_on(lock.read()).get(), 1);
                add(&block_on(lock.write()));
            });
            add(&held);
            assert_eq!(held.downgrade().get(), 1);
            other.join().unwrap();
        });
    }
}

#[test]
fn closing_ends_every_wait_and_loses_no_permit() {
    for new in SEMAPHORES {
        check(move || {
            let semaphore = Arc::new(new(1));
            let held = semaphore.clone().try_acquire_owned().unwrap();
            let other = spawn(&semaphore, move |semaphore| {
                let first = begin(semaphore.acquire());
                assert!(block_on(semaphore.acquire_many(2)).is_err());
                drop(first);
            });
            drop(held);
            semaphore.close();
            other.join().unwrap();
            assert_eq!(semaphore.available_permits(), 1);
        });
    }
}
