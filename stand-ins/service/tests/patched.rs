//! What the stand-ins add to spinpark's own types.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, RwLock, RwLockUpgradableReadGuard};
use spinpark_core::{Kind, Outcome};
use spinpark_testkit::{Line, guarded};

#[test]
fn version_0_13_is_spinpark() {
    let lock: spinpark::RwLock<u8> = parking_lot_013::RwLock::new(7);
    assert_eq!(lock.into_inner(), 7);
}

#[test]
fn version_0_12_counts_waits_at_the_callers_line() {
    guarded(|| {
        let (mutex, fair) = (
            parking_lot::const_mutex(()),
            parking_lot::const_fair_mutex(()),
        );
        let (lock, zero) = (parking_lot::const_rwlock(()), Duration::ZERO);
        let (mut held, _fair, writer) = (mutex.lock(), fair.lock(), lock.write());
        let lines = [1, 2, 3, 4, 5, 6, 8].map(|offset| Line::below(offset));
        assert!(mutex.try_lock_for(zero).is_none());
        assert!(fair.try_lock_until(Instant::now()).is_none());
        assert!(Condvar::new().wait_for(&mut held, zero).timed_out());
        assert!(lock.try_read_for(zero).is_none());
        assert!(lock.try_read_recursive_for(zero).is_none());
        assert!(lock.try_write_for(zero).is_none());
        let _reader = parking_lot::RwLockWriteGuard::downgrade(writer);
        assert!(RwLockUpgradableReadGuard::try_upgrade_for(lock.upgradable_read(), zero).is_err());
        use Kind::{CondvarWait, MutexLock, RwLockRead, RwLockUpgrade, RwLockWrite};
        let kinds = [
            MutexLock,
            MutexLock,
            CondvarWait,
            RwLockRead,
            RwLockRead,
            RwLockWrite,
            RwLockUpgrade,
        ];
        for (line, kind) in lines.into_iter().zip(kinds) {
            assert_eq!(line.waits(kind, Outcome::TimedOut), 1, "{line:?}");
        }
    });
}

#[test]
fn read_recursive_passes_a_writer_that_waits_for_a_biased_reader() {
    guarded(|| {
        let lock = RwLock::new(0);
        let company = lock.read();
        (0..1_000).for_each(|_| drop(lock.read()));
        drop(company);
        thread::scope(|scope| {
            let _outer = lock.read();
            let line = Line::below(1);
            scope.spawn(|| *lock.write() += 1);
            line.await_parked(Kind::RwLockWrite);
            assert!(lock.try_read().is_none());
            assert_eq!(*lock.read_recursive(), 0);
        });
        assert_eq!(lock.into_inner(), 1);
    });
}

#[test]
fn guards_of_both_versions_may_be_dropped_on_other_threads() {
    let (old, new) = (
        Arc::new(RwLock::new(())),
        Arc::new(parking_lot_013::RwLock::new(())),
    );
    let guards: Vec<_> = (0..1_000)
        .map(|_| (old.read_arc(), new.read_arc()))
        .collect();
    assert!(old.is_locked() && new.is_locked());
    thread::spawn(|| drop(guards)).join().unwrap();
    assert!(old.try_write().is_some() && new.try_write().is_some());
}
