//! The reader-writer locks on real threads.
#![cfg(not(spinpark_loom))]

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::Kind::{RwLockRead, RwLockUpgrade, RwLockWrite};
use spinpark_core::Outcome;
use spinpark_core::queue::FAIR_AFTER;
use spinpark_sync::{
    RecursiveRwLock, RwLock, RwLockReadGuard as Read, RwLockUpgradableReadGuard as Upgradable,
    RwLockWriteGuard as Write,
};
use spinpark_testkit::{Line, guarded};

/// Turns the reader bias on, by many reads that overlap.
fn bias<T>(lock: &RwLock<T>) {
    let _company = lock.read();
    (0..1_000).for_each(|_| drop(lock.read()));
}

#[test]
fn it_takes_at_most_sixteen_bytes() {
    assert!(size_of::<RwLock<()>>() <= 16);
    assert_eq!(size_of::<Read<u8>>(), size_of::<usize>());
}

#[test]
fn every_operation_agrees_with_a_count_of_its_guards() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let lock = RwLock::new(());
        let (mut readers, mut upgradable, mut writer) = (Vec::new(), None, None);
        for step in 0..2_000 {
            let bits_are_free = writer.is_none() && upgradable.is_none();
            let admitted = |got: bool, due: bool| assert_eq!(got, due, "seed {seed}, step {step}");
            let timeout = random.bool().then_some(Duration::ZERO);
            match random.u32(..13) {
                0 => {
                    let got = timeout.map_or_else(|| lock.try_read(), |t| lock.try_read_for(t));
                    admitted(got.is_some(), writer.is_none());
                    readers.extend(got);
                }
                1 => {
                    let got = timeout.map_or_else(|| lock.try_write(), |t| lock.try_write_for(t));
                    admitted(got.is_some(), bits_are_free && readers.is_empty());
                    writer = writer.or(got);
                }
                2 => {
                    let got = lock.try_upgradable_read();
                    admitted(got.is_some(), bits_are_free);
                    upgradable = upgradable.or(got);
                }
                3 => {
                    let Some(guard) = upgradable.take() else {
                        continue;
                    };
                    let got = match timeout {
                        Some(timeout) => Upgradable::try_upgrade_for(guard, timeout),
                        None => Upgradable::try_upgrade(guard),
                    };
                    admitted(got.is_ok(), readers.is_empty());
                    (writer, upgradable) =
                        got.map_or_else(|old| (None, Some(old)), |new| (Some(new), None));
                }
                4 => readers.extend(writer.take().map(Write::downgrade)),
                5 => upgradable = upgradable.or(writer.take().map(Write::downgrade_to_upgradable)),
                6 => readers.extend(upgradable.take().map(Upgradable::downgrade)),
                7 => writer = None,
                8 => upgradable = None,
                9 if writer.is_none() && step / 500 % 2 == 0 && random.u32(..8) == 0 => bias(&lock),
                _ => drop(readers.pop()),
            }
            let held = writer.is_some() || upgradable.is_some() || !readers.is_empty();
            admitted(lock.is_locked(), held);
            admitted(lock.is_locked_exclusive(), writer.is_some());
        }
    }
}

#[test]
fn no_write_is_lost_or_seen_half_done_while_the_bias_comes_and_goes() {
    guarded(|| {
        let lock = RwLock::new([const { AtomicU64::new(0) }; 2]);
        let add = |pair: &[AtomicU64; 2]| {
            pair.iter()
                .for_each(|half| half.store(half.load(Relaxed) + 1, Relaxed));
            1
        };
        let look = |pair: &[AtomicU64; 2]| {
            assert_eq!(pair[0].load(Relaxed), pair[1].load(Relaxed));
            0
        };
        let work = |seed: u64| -> u64 {
            let mut random = fastrand::Rng::with_seed(seed);
            let steps = (0..if cfg!(miri) { 300 } else { 300_000 }).map(|step| {
                let timeout = Duration::from_micros(random.u64(..50));
                match random.u32(..if step / 20_000 % 3 == 2 { 30 } else { 10_000 }) {
                    0 => add(&lock.write()),
                    1 => lock.try_write_for(timeout).map_or(0, |pair| add(&pair)),
                    2 => lock.try_write().map_or(0, |pair| add(&pair)),
                    3 => lock.upgradable_read().with_upgraded(|pair| add(pair)),
                    4 => Upgradable::try_upgrade_for(lock.upgradable_read(), timeout)
                        .map_or_else(|pair| look(&pair), |pair| add(&pair)),
                    5 => look(&Write::downgrade(lock.write())),
                    6 => lock.try_read_for(timeout).map_or(0, |pair| look(&pair)),
                    7 => {
                        let mut pair = lock.write();
                        if random.u32(..100) == 0 {
                            thread::sleep(timeout);
                            Write::bump(&mut pair);
                        }
                        add(&pair)
                    }
                    _ => look(&lock.read()),
                }
            });
            steps.sum()
        };
        let added: u64 = thread::scope(|scope| {
            let workers = [1, 2, 3, 4, 5].map(|seed| scope.spawn(move || work(seed)));
            workers.map(|worker| worker.join().unwrap()).iter().sum()
        });
        assert!(!lock.is_locked());
        assert_eq!(lock.into_inner().map(AtomicU64::into_inner), [added; 2]);
    });
}

#[test]
fn a_leaked_read_guard_stays_with_its_lock_and_not_with_its_address() {
    let mut place = Box::new(RwLock::new(()));
    bias(&place);
    std::mem::forget(place.read());
    let moved = std::mem::take(&mut *place);
    bias(&place);
    assert!(!place.is_locked() && place.try_write().is_some());
    assert!(moved.is_locked() && moved.try_write().is_none());
}

#[test]
fn a_biased_read_may_end_on_another_thread() {
    guarded(|| {
        let lock = RwLock::new(());
        bias(&lock);
        (0..100).for_each(|_| std::mem::forget(lock.read()));
        for _ in 0..100 {
            assert!(lock.is_locked());
            // SAFETY: a leaked guard stands behind each unlock.
            let unlock = || unsafe { lock.force_unlock_read(Default::default()) };
            thread::scope(|scope| drop(scope.spawn(unlock)));
        }
        assert!(!lock.is_locked() && lock.try_write().is_some());
    });
}

#[test]
fn a_writer_gets_past_readers_that_always_overlap() {
    guarded(|| {
        let (lock, done) = (RwLock::new(0), AtomicBool::new(false));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !done.load(Relaxed) {
                        let _held = lock.read();
                        thread::sleep(Duration::from_micros(100));
                    }
                });
            }
            for _ in 0..20 {
                (0..1_000).for_each(|_| drop(lock.read()));
                *lock.write() += 1;
            }
            done.store(true, Relaxed);
        });
        assert_eq!(lock.into_inner(), 20);
    });
}

#[test]
fn a_writer_that_relocks_at_once_has_to_let_overdue_waiters_in() {
    guarded(|| {
        let lock = RwLock::new(AtomicU64::new(0));
        thread::scope(|scope| {
            let mut held = lock.write();
            let lines = [Line::below(1), Line::below(2)];
            scope.spawn(|| lock.read().fetch_add(1, Relaxed));
            scope.spawn(|| lock.write().fetch_add(1, Relaxed));
            lines[0].await_parked(RwLockRead);
            lines[1].await_parked(RwLockWrite);
            // Twice, since a lock of another test may share the queue's ration of fair turns.
            for _ in 0..2 {
                thread::sleep(FAIR_AFTER * 2);
                drop(held);
                held = lock.write();
            }
            assert_eq!(held.load(Relaxed), 2);
        });
    });
}

#[test]
fn a_fair_unlock_and_a_bump_hand_the_lock_over() {
    guarded(|| {
        let lock = RwLock::new(0);
        let adder = Line::below(1);
        let add = || *lock.write() += 1;
        thread::scope(|scope| {
            let mut writer = lock.write();
            scope.spawn(add);
            adder.await_parked(RwLockWrite);
            Write::bump(&mut writer);
            assert_eq!(*writer, 1);

            let mut upgradable = Write::downgrade_to_upgradable(writer);
            scope.spawn(add);
            adder.await_parked(RwLockWrite);
            Upgradable::bump(&mut upgradable);
            assert_eq!(*upgradable, 2);

            let mut reader = Upgradable::downgrade(upgradable);
            scope.spawn(add);
            adder.await_parked(RwLockWrite);
            Read::bump(&mut reader);
            assert_eq!(*reader, 3);
            drop(reader);

            let writer = lock.write();
            scope.spawn(add);
            adder.await_parked(RwLockWrite);
            Write::unlock_fair(writer);
            assert_eq!(*lock.read(), 4);
        });
    });
}

#[test]
fn only_a_recursive_reader_passes_a_waiting_writer() {
    guarded(|| {
        let (plain, recursive) = (RwLock::new(()), RecursiveRwLock::new(()));
        thread::scope(|scope| {
            bias(&plain);
            let company = recursive.read();
            (0..1_000).for_each(|_| drop(recursive.read()));
            drop(company);
            let _held = (plain.read(), recursive.read());
            let lines = [Line::below(1), Line::below(2)];
            scope.spawn(|| drop(plain.write()));
            scope.spawn(|| drop(recursive.write()));
            lines.iter().for_each(|line| line.await_parked(RwLockWrite));
            assert!(plain.try_read().is_none() && !plain.is_locked_exclusive());
            drop(recursive.read());
        });
    });
}

#[test]
fn each_timed_wait_gives_up_and_counts_at_its_own_line() {
    guarded(|| {
        let (lock, zero) = (RwLock::new(()), Duration::ZERO);
        let deadline = Instant::now() + Duration::from_millis(2);
        let writer = lock.write();
        let first = [Line::below(1), Line::below(2), Line::below(3)];
        assert!(lock.try_read_for(zero).is_none());
        assert!(lock.try_upgradable_read_for(zero).is_none());
        assert!(lock.try_write_for(zero).is_none());
        let second = [Line::below(1), Line::below(2), Line::below(3)];
        assert!(lock.try_read_until(deadline).is_none());
        assert!(lock.try_upgradable_read_until(deadline).is_none());
        assert!(lock.try_write_until(deadline).is_none());
        assert!(Instant::now() >= deadline);

        let _reader = Write::downgrade(writer);
        let mut guard = lock.upgradable_read();
        let upgrades = [Line::below(1), Line::below(2)];
        guard = Upgradable::try_upgrade_for(guard, zero).unwrap_err();
        assert!(Upgradable::try_upgrade_until(guard, deadline).is_err());

        let kinds = [RwLockRead, RwLockRead, RwLockWrite];
        let lines = first
            .into_iter()
            .zip(kinds)
            .chain(second.into_iter().zip(kinds));
        for (line, kind) in lines.chain(upgrades.map(|line| (line, RwLockUpgrade))) {
            assert_eq!(line.waits(kind, Outcome::TimedOut), 1, "{line:?}");
        }
    });
}

#[test]
fn each_blocking_wait_counts_at_its_own_line() {
    guarded(|| {
        let lock = RwLock::new(());
        thread::scope(|scope| {
            let writer = lock.write();
            let lines = [Line::below(1), Line::below(2), Line::below(3)];
            scope.spawn(|| drop(lock.try_read_for(Duration::MAX).unwrap()));
            let upgradable = || lock.upgradable_read();
            scope.spawn(move || drop(Upgradable::upgrade(upgradable())));
            lines[0].await_parked(RwLockRead);
            lines[1].await_parked(RwLockRead);
            let _reader = Write::downgrade(writer);
            lines[2].await_parked(RwLockUpgrade);
        });
    });
}

#[test]
fn uncontended_and_biased_locks_make_no_site() {
    let lock = RwLock::new(());
    let lines = [Line::below(2), Line::below(3)];
    for _ in 0..2 {
        drop(lock.write());
        lock.upgradable_read().with_upgraded(|()| ());
        bias(&lock);
    }
    for kind in [RwLockRead, RwLockWrite, RwLockUpgrade] {
        assert!(lines.iter().all(|line| line.site(kind).is_none()));
    }
}
