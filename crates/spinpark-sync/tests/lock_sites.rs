//! The labels of the lock waits that the locks' own tests do not reach.
#![cfg(not(spinpark_loom))]

use std::thread;
use std::time::Duration;

use spinpark_core::Kind::{self, MutexLock, RwLockRead, RwLockUpgrade, RwLockWrite};
use spinpark_core::Site;
use spinpark_sync::{
    FairMutex, FairMutexGuard, Mutex, MutexGuard, RecursiveRwLock, RwLock, RwLockReadGuard as Read,
    RwLockUpgradableReadGuard as Upgradable, RwLockWriteGuard as Write,
};
use spinpark_testkit::{Line, eventually, guarded};

/// Checks that `wait` parks at the caller's line for as long as `held` lives.
#[track_caller]
fn parks<G>(kind: Kind, held: G, wait: impl FnOnce() + Send) {
    let line = Line::below(0);
    thread::scope(|scope| {
        let _held = held;
        scope.spawn(wait);
        line.await_parked(kind);
    });
}

/// Checks that `bump` parks at the caller's line, behind the thread that it has let in. That one
/// takes the lock by `rival.0`, which waits at the line and with the kind that follow it.
#[track_caller]
fn bumps<G, R>(
    kind: Kind,
    rival: &(impl Fn() -> R + Sync, Line, Kind),
    held: G,
    bump: impl FnOnce(&mut G),
) {
    let line = Line::below(0);
    thread::scope(|scope| {
        let mut held = held;
        scope.spawn(|| {
            let _held = rival.0();
            line.await_parked(kind);
        });
        rival.1.await_parked(rival.2);
        bump(&mut held);
    });
}

#[test]
fn recursive_locks_count_at_the_callers_line() {
    guarded(|| {
        let it = RecursiveRwLock::new(());
        parks(RwLockRead, it.write(), || drop(it.read()));
        parks(RwLockWrite, it.read(), || drop(it.write()));
    });
}

#[test]
fn a_bump_counts_at_the_callers_line() {
    guarded(|| {
        let it = Mutex::new(());
        let other = (|| it.lock(), Line::below(0), MutexLock);
        bumps(MutexLock, &other, it.lock(), |it| MutexGuard::bump(it));

        let it = FairMutex::new(());
        let other = (|| it.lock(), Line::below(0), MutexLock);
        bumps(MutexLock, &other, it.lock(), |it| FairMutexGuard::bump(it));

        let it = RwLock::new(());
        let other = (|| it.write(), Line::below(0), RwLockWrite);
        bumps(RwLockRead, &other, it.read(), |it| Read::bump(it));
        bumps(RwLockWrite, &other, it.write(), |it| Write::bump(it));
        let held = it.upgradable_read();
        bumps(RwLockRead, &other, held, |it| Upgradable::bump(it));
    });
}

/// Returns once a wait of this kind is parked at a line of lock_api.
fn await_parked_in_lock_api(kind: Kind) {
    let inside = |(site, _): &(&Site, Duration)| {
        let file = site.location().map(|at| at.file());
        site.kind() == kind && file.is_some_and(|file| file.contains("lock_api"))
    };
    eventually(|| spinpark_core::oldest_waits().iter().any(inside));
}

#[test]
fn relocks_and_upgrades_in_place_count_inside_lock_api() {
    guarded(|| {
        let (mutex, rwlock) = (Mutex::new(()), RwLock::new(()));
        thread::scope(|scope| {
            MutexGuard::unlocked(&mut mutex.lock(), || {
                scope.spawn(|| {
                    let _held = mutex.lock();
                    await_parked_in_lock_api(MutexLock);
                });
                eventually(|| mutex.is_locked());
            });
            let _reader = rwlock.read();
            scope.spawn(|| rwlock.upgradable_read().with_upgraded(|()| ()));
            await_parked_in_lock_api(RwLockUpgrade);
        });
    });
}

#[cfg(feature = "arc_lock")]
#[test]
fn arc_guards_count_at_the_callers_line() {
    guarded(|| {
        let it = std::sync::Arc::new(Mutex::new(()));
        parks(MutexLock, it.lock(), || drop(it.lock_arc()));
        let it = std::sync::Arc::new(RwLock::new(()));
        parks(RwLockRead, it.write(), || drop(it.read_arc()));
        parks(RwLockRead, it.write(), || drop(it.upgradable_read_arc()));
        parks(RwLockWrite, it.read(), || drop(it.write_arc()));
    });
}
