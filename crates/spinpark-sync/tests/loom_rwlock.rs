//! Models of the reader-writer lock. In a model one read beside another turns the bias on, and the
//! second write in a row turns it off. Of three threads, two share a row of slots.
#![cfg(spinpark_loom)]

use std::sync::Arc;
use std::time::Duration;

use spinpark_core::sys::model::{UnsafeCell, check, check_three_threads, thread};
use spinpark_sync::lock_api::{self, RwLockUpgradableReadGuard, RwLockWriteGuard};
use spinpark_sync::{RawRwLock, RecursiveRwLock, RwLock};

const HOUR: Duration = Duration::from_secs(3600);

struct Count(UnsafeCell<u32>);

impl Count {
    fn get(&self) -> u32 {
        // SAFETY: loom checks that no write races this.
        self.0.with(|count| unsafe { *count })
    }

    fn add(&self) {
        // SAFETY: loom checks that nothing races this.
        self.0.with_mut(|count| unsafe { *count += 1 });
    }
}

fn counter<const RECURSIVE: bool>(
    biased: bool,
) -> Arc<lock_api::RwLock<RawRwLock<RECURSIVE>, Count>> {
    let lock = Arc::new(lock_api::RwLock::new(Count(UnsafeCell::new(0))));
    if biased {
        drop((lock.read(), lock.read()));
    }
    lock
}

fn spawn<L: 'static, T: 'static>(lock: &Arc<L>, work: fn(&L) -> T) -> thread::JoinHandle<T> {
    let lock = lock.clone();
    thread::spawn(move || work(&lock))
}

fn read(lock: &RwLock<Count>) -> u32 {
    lock.read().get()
}

fn write(lock: &RwLock<Count>) {
    lock.write().add();
}

fn assert_free_at<const RECURSIVE: bool>(
    lock: &lock_api::RwLock<RawRwLock<RECURSIVE>, Count>,
    count: u32,
) {
    assert_eq!(
        lock.try_write().expect("a holder is left over").get(),
        count
    );
}

#[test]
fn a_reader_and_a_writer_exclude_each_other_while_the_bias_comes_and_goes() {
    for (biased, writes) in [(false, 1), (true, 1), (true, 2)] {
        check(move || {
            let lock = counter(biased);
            let reader = spawn(&lock, read);
            (0..writes).for_each(|_| write(&lock));
            reader.join().unwrap();
            assert_free_at(&lock, writes);
        });
    }
}

#[test]
fn readers_stand_in_for_each_other_in_slots_and_in_the_count() {
    for biased in [false, true] {
        check_three_threads(move || {
            let lock = counter(biased);
            let held = lock.read();
            let (writer, reader) = (spawn(&lock, write), spawn(&lock, read));
            thread::yield_now();
            assert_eq!(held.get(), 0);
            drop(held);
            writer.join().unwrap();
            reader.join().unwrap();
            assert_free_at(&lock, 1);
        });
    }
}

#[test]
fn an_unlock_reaches_a_reader_and_a_writer() {
    check_three_threads(|| {
        let lock = counter(false);
        let held = lock.write();
        let (writer, reader) = (spawn(&lock, write), spawn(&lock, read));
        thread::yield_now();
        held.add();
        assert_eq!(RwLockWriteGuard::downgrade(held).get(), 1);
        writer.join().unwrap();
        assert!(reader.join().unwrap() >= 1);
        assert_free_at(&lock, 2);
    });
}

#[test]
fn a_writer_that_times_out_strands_nobody() {
    check_three_threads(|| {
        let lock = counter(false);
        let held = lock.read();
        let timed = spawn(&lock, |lock| assert!(lock.try_write_for(HOUR).is_none()));
        spawn(&lock, read).join().unwrap();
        timed.join().unwrap();
        drop(held);
        assert_free_at(&lock, 0);
    });
}

#[test]
fn no_writer_comes_between_an_upgradable_read_and_its_upgrade() {
    check_three_threads(|| {
        let lock = counter(true);
        let upgrade = |lock: &RwLock<Count>| {
            let guard = lock.upgradable_read();
            let seen = guard.get();
            let guard = RwLockUpgradableReadGuard::upgrade(guard);
            assert_eq!(guard.get(), seen);
            guard.add();
        };
        let held = lock.upgradable_read();
        let others = [spawn(&lock, upgrade), spawn(&lock, write)];
        thread::yield_now();
        assert_eq!(RwLockUpgradableReadGuard::downgrade(held).get(), 0);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_free_at(&lock, 2);
    });
}

#[test]
fn a_recursive_read_passes_a_writer_before_during_and_after_its_sweep() {
    for biased in [false, true] {
        check(move || {
            let lock: Arc<RecursiveRwLock<Count>> = counter(biased);
            let writer = spawn(&lock, |lock| lock.write().add());
            let outer = lock.read();
            assert_eq!(lock.read().get(), outer.get());
            drop(outer);
            writer.join().unwrap();
            assert_free_at(&lock, 1);
        });
    }
}
