//! Fair unlocks, `FairMutex`, `ReentrantMutex` and `Once` on real threads.
#![cfg(not(spinpark_loom))]

use std::cell::Cell;
use std::panic::{catch_unwind, resume_unwind};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::Kind::{MutexLock, OnceWait};
use spinpark_core::Outcome;
use spinpark_core::queue::{Key, Queue, Visit};
use spinpark_sync::lock_api::{self, RawMutexFair, RawMutexTimed};
use spinpark_sync::{FairMutex, Once, OnceState, RawFairMutex, RawMutex, ReentrantMutex};
use spinpark_testkit::{Line, eventually, guarded};

/// Unwinds without printing.
fn fail() {
    resume_unwind(Box::new(()));
}

#[test]
fn a_fair_mutex_serves_its_sleepers_in_order_and_counts_at_the_callers_line() {
    guarded(|| {
        let order = FairMutex::new(Vec::new());
        thread::scope(|scope| {
            let held = order.lock();
            let lines = [Line::below(1), Line::below(2)];
            assert!(order.try_lock_for(Duration::ZERO).is_none());
            assert!(order.try_lock_until(Instant::now()).is_none());
            assert_eq!(
                lines.map(|line| line.waits(MutexLock, Outcome::TimedOut)),
                [1, 1]
            );
            let line = Line::below(1);
            scope.spawn(|| order.lock().push("first"));
            line.await_parked(MutexLock);
            let line = Line::below(1);
            scope.spawn(|| order.lock().push("second"));
            line.await_parked(MutexLock);
            drop(held);
            order.lock().push("newcomer");
        });
        assert_eq!(order.into_inner(), ["first", "second", "newcomer"]);
    });
}

#[test]
fn a_reentrant_mutex_keeps_others_out_to_the_last_guard_and_counts_inside_lock_api() {
    guarded(|| {
        let lock = ReentrantMutex::new(Cell::new(0));
        thread::scope(|scope| {
            let (outer, inner) = (lock.lock(), lock.lock());
            scope.spawn(|| assert_eq!(lock.lock().get(), 1));
            drop(outer);
            eventually(|| {
                let waits = spinpark_core::oldest_waits();
                let mut places = waits.iter().filter_map(|(site, _)| site.location());
                places.any(|place| place.file().ends_with("remutex.rs"))
            });
            inner.set(1);
        });
    });
}

#[test]
fn once_agrees_with_a_state_machine() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (once, mut expected) = (Once::new(), OnceState::New);
        for _ in 0..5 {
            let (forced, fails) = (random.bool(), random.u32(..3) > 0);
            let body = || {
                assert_eq!(once.state(), OnceState::InProgress);
                assert!(!expected.is_completed());
                if fails {
                    fail();
                }
            };
            let result = catch_unwind(|| match forced {
                true => once.call_once_force(|found| {
                    assert_eq!(found, expected);
                    body()
                }),
                false => once.call_once(body),
            });
            let refused = expected.is_poisoned() && !forced;
            let done = expected.is_completed() || !refused && !fails;
            expected = if done {
                OnceState::Done
            } else {
                OnceState::Poisoned
            };
            assert_eq!(
                (result.is_ok(), once.state()),
                (done, expected),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn poison_reaches_each_kind_of_waiter_at_its_own_line() {
    guarded(|| {
        let once = Once::new();
        thread::scope(|scope| {
            let watchers = [Line::below(1), Line::below(2)];
            let watcher = scope.spawn(|| once.wait());
            let patient = scope.spawn(|| once.wait_force());
            watchers.iter().for_each(|line| line.await_parked(OnceWait));
            let (started, caller) = std::sync::mpsc::channel();
            let run = || {
                let line = Line::below(1);
                started.send(scope.spawn(|| once.call_once(|| ()))).unwrap();
                line.await_parked(OnceWait);
                fail();
            };
            catch_unwind(std::panic::AssertUnwindSafe(|| once.call_once(run))).unwrap_err();
            assert!(watcher.join().is_err() && caller.recv().unwrap().join().is_err());
            assert!(!patient.is_finished());

            once.call_once_force(|found| {
                assert!(found.is_poisoned());
                let line = Line::below(1);
                scope.spawn(|| once.call_once_force(|_| unreachable!()));
                line.await_parked(OnceWait);
            });
        });
    });
}

/// Threads come and wait one by one, and the holder passes the mutex on with fair unlocks and bumps.
/// The reference is a queue of their numbers.
fn agrees_with_a_queue<R>(seed: u64)
where
    R: RawMutexFair + RawMutexTimed<Duration = Duration> + Sync,
{
    let mut random = fastrand::Rng::with_seed(seed);
    let served = lock_api::Mutex::<R, Vec<u32>>::new(Vec::new());
    let (mut line, mut expected) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        let (served, mut held) = (&served, served.lock());
        for number in 0..30 {
            match random.u32(..6) {
                0 => assert!(served.try_lock().is_none()),
                1 => assert!(served.try_lock_for(Duration::from_micros(50)).is_none()),
                2 => {
                    lock_api::MutexGuard::bump(&mut held);
                    expected.append(&mut line);
                }
                _ => {
                    scope.spawn(move || {
                        let mut guard = served.lock();
                        guard.push(number);
                        lock_api::MutexGuard::unlock_fair(guard);
                    });
                    line.push(number);
                    eventually(|| sleepers(served) == line.len());
                }
            }
            assert_eq!(*held, expected, "seed {seed}");
        }
        lock_api::MutexGuard::unlock_fair(held);
    });
    expected.append(&mut line);
    assert_eq!(served.into_inner(), expected, "seed {seed}");
}

/// The length of a mutex's line, whose key is the address of one of its bytes.
fn sleepers<M>(mutex: &M) -> usize {
    let raw = std::ptr::from_ref(mutex);
    let mut count = 0;
    for offset in 0..size_of_val(mutex) {
        // SAFETY: the address lies inside the mutex, and a reference to `()` reads nothing.
        let place = unsafe { &*raw.byte_add(offset).cast::<()>() };
        Queue::lock(Key::of(place).lane(Key::MUTEX_LANE)).wake_where(|_| {
            count += 1;
            Visit::Skip
        });
    }
    count
}

#[test]
fn mutexes_that_are_unlocked_fairly_agree_with_a_queue() {
    guarded(|| {
        for seed in 0..5 {
            agrees_with_a_queue::<RawMutex>(seed);
            agrees_with_a_queue::<RawFairMutex>(seed);
        }
    });
}

#[test]
fn a_reentrant_mutex_agrees_with_a_count_of_its_guards() {
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (lock, mut guards) = (ReentrantMutex::new(()), Vec::new());
        for _ in 0..40 {
            match random.u32(..7) {
                0 => guards.push(lock.lock()),
                1 => guards.push(lock.try_lock().unwrap()),
                2 => guards.push(lock.try_lock_for(Duration::ZERO).unwrap()),
                _ if guards.is_empty() => {}
                _ => drop(guards.swap_remove(random.usize(..guards.len()))),
            }
            let stranger = || lock.try_lock().is_none();
            let kept_out = thread::scope(|scope| scope.spawn(stranger).join().unwrap());
            let seen = [
                kept_out,
                lock.is_locked(),
                lock.is_owned_by_current_thread(),
            ];
            assert_eq!(seen, [!guards.is_empty(); 3], "seed {seed}");
        }
    }
}
