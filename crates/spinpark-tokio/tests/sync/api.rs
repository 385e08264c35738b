//! Guards, permits, errors and limits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use spinpark_tokio::sync::*;

use crate::{Manual, runtime};

#[track_caller]
fn panics_with<T>(text: &str, action: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(action))
        .err()
        .expect("no panic");
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap();
    assert!(message.contains(text), "{message}");
}

#[test]
fn mapped_mutex_guards_hold_the_lock_until_the_last_is_dropped() {
    let mutex = Arc::new(Mutex::from(((1, 2), 3)));
    let guard = MutexGuard::try_map(mutex.blocking_lock(), |_| None::<&mut u8>).unwrap_err();
    assert!(std::ptr::eq(MutexGuard::mutex(&guard), &*mutex));
    let mut part =
        MappedMutexGuard::map(MutexGuard::map(guard, |all| &mut all.0), |pair| &mut pair.1);
    *part += 10;
    assert_eq!(format!("{mutex:?} {part}"), "Mutex { data: <locked> } 12");
    drop(part);

    let pair = OwnedMutexGuard::map(mutex.clone().blocking_lock_owned(), |all| &mut all.0);
    let mut part = OwnedMappedMutexGuard::try_map(pair, |pair| Some(&mut pair.0)).unwrap();
    *part += 20;
    assert!(mutex.clone().try_lock_owned().is_err());
    drop(part);
    assert_eq!(Arc::into_inner(mutex).unwrap().into_inner(), ((21, 12), 3));
}

#[test]
fn a_downgrade_admits_readers_and_no_writer() {
    for lock in [RwLock::new((1, 2)), RwLock::new_fifo((1, 2))].map(Arc::new) {
        let mut writer = lock.clone().blocking_write_owned();
        writer.1 = 5;
        let reader = Manual::waiting(lock.read());
        let next_writer = Manual::waiting(lock.write());
        let part = OwnedRwLockWriteGuard::downgrade_map(writer, |pair| &pair.1);
        assert_eq!((*reader.finish(), *part), ((1, 5), 5));
        drop(part);
        *RwLockWriteGuard::map(next_writer.finish(), |pair| &mut pair.0) = 4;
        assert_eq!(*lock.try_write().unwrap().downgrade(), (4, 5));
        assert!(lock.try_write().is_ok());
    }
}

#[test]
fn a_panic_in_a_mapping_unlocks() {
    let lock = RwLock::new(0);
    panics_with("no part", || {
        RwLockWriteGuard::downgrade_map(lock.blocking_write(), |_| -> &u8 { panic!("no part") })
    });
    assert!(lock.try_write().is_ok());
}

#[test]
fn unsized_values_can_be_locked() {
    let mutex: Arc<Mutex<[u8]>> = Arc::new(Mutex::new([1, 2]));
    let lock: &RwLock<dyn std::fmt::Display> = &RwLock::new(7);
    assert_eq!(
        format!("{:?} {}", mutex.blocking_lock_owned(), lock.blocking_read()),
        "[1, 2] 7"
    );
}

#[test]
fn the_number_of_readers_is_limited() {
    let lock = RwLock::with_max_readers((), 1);
    let only = lock.blocking_write().downgrade();
    let second = Manual::waiting(lock.read());
    drop(only);
    drop(second.finish());
    panics_with("0 readers", || RwLock::with_max_readers((), 0));
    panics_with("more than", || RwLock::with_max_readers((), u32::MAX));
}

#[test]
fn permits_split_merge_and_are_forgotten() {
    let (semaphore, other) = (Semaphore::new(5), Semaphore::new(1));
    let mut permits = semaphore.try_acquire_many(4).unwrap();
    assert!(permits.split(5).is_none());
    permits.split(1).unwrap().forget();
    permits.merge(semaphore.try_acquire().unwrap());
    panics_with("different", || permits.merge(other.try_acquire().unwrap()));
    assert_eq!((permits.num_permits(), other.available_permits()), (4, 1));
    drop(permits);
    assert_eq!(semaphore.forget_permits(usize::MAX), 4);
}

#[test]
fn too_many_permits_panic_and_leave_the_count_as_it_was() {
    let semaphore = Semaphore::new(Semaphore::MAX_PERMITS);
    for extra in [1, Semaphore::MAX_PERMITS + 1, usize::MAX] {
        panics_with("overflow", || semaphore.add_permits(extra));
    }
    let permit = semaphore.try_acquire().unwrap();
    semaphore.add_permits(1);
    panics_with("overflow", || drop(permit));
    assert_eq!(semaphore.available_permits(), Semaphore::MAX_PERMITS);
    panics_with("MAX_PERMITS", || Semaphore::new(usize::MAX));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_largest_requests_are_all_served() {
    let semaphore = Semaphore::new(0);
    let waiters = [(); 3].map(|()| Manual::waiting(semaphore.acquire_many(u32::MAX)));
    assert!(semaphore.try_acquire_many(0).is_ok());
    semaphore.add_permits(3 * u32::MAX as usize);
    waiters
        .into_iter()
        .for_each(|waiter| waiter.finish().unwrap().forget());
    assert_eq!(semaphore.available_permits(), 0);
}

#[test]
fn the_errors_are_tokios() {
    let (mutex, semaphore) = (Mutex::new(()), Semaphore::new(1));
    let _held = mutex.try_lock();
    let _: tokio::sync::TryLockError = mutex.try_lock().unwrap_err();
    semaphore.close();
    let _: tokio::sync::AcquireError = semaphore.blocking_acquire().unwrap_err();
    assert_eq!(
        semaphore.try_acquire().unwrap_err(),
        TryAcquireError::Closed
    );
}

#[test]
fn blocking_panics_inside_a_runtime_and_works_on_its_blocking_threads() {
    const TEXT: &str = "Cannot block the current thread from within a runtime";
    static MUTEX: Mutex<u8> = Mutex::const_new(1);
    runtime(0).block_on(async {
        panics_with(TEXT, || MUTEX.blocking_lock());
        panics_with(TEXT, || drop(RwLock::new(()).blocking_read()));
        panics_with(TEXT, || drop(Semaphore::new(1).blocking_acquire()));
        let read = tokio::task::spawn_blocking(|| *MUTEX.blocking_lock());
        assert_eq!(read.await.unwrap(), 1);
    });
}
