//! Races on real threads, while the budgets jump between zero and the maximum.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use spinpark_core::{Kind, Rule, queue::FAIR_AFTER};
use spinpark_sync::{Barrier, Countdown, Event, Semaphore, SpinLock};
use spinpark_testkit::{Line, guarded};

const ROUNDS: usize = if cfg!(miri) { 20 } else { 2_000 };

/// Runs `work` on each of `threads` threads, and returns the sum of the results.
fn race(threads: usize, work: impl Fn(usize, &mut Rng) -> usize + Sync) -> usize {
    let (_racing, over) = mpsc::channel::<()>();
    thread::spawn(move || {
        for spin in [Some(Duration::ZERO), Some(Duration::MAX), None]
            .into_iter()
            .cycle()
        {
            spinpark_core::sites()
                .filter(|site| site.location().is_some_and(|at| at.file() == file!()))
                .for_each(|site| site.set_rule(Rule { spin, mode: None }));
            if over.recv_timeout(Duration::from_millis(1)) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    });
    thread::scope(|scope| {
        let work = &work;
        let start = |me: usize| scope.spawn(move || work(me, &mut Rng::with_seed(me as u64)));
        let racers: Vec<_> = (0..threads).map(start).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).sum()
    })
}

fn moment(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(..30))
}

#[test]
fn a_semaphore_admits_no_more_than_its_permits_and_loses_none_to_timeouts() {
    guarded(|| {
        let (semaphore, inside) = (Semaphore::new(2), AtomicUsize::new(0));
        race(6, |_, random| {
            for _ in 0..ROUNDS {
                let permit = match random.u8(..4) {
                    0 => semaphore.try_acquire_for(moment(random)),
                    _ => Some(semaphore.acquire()),
                };
                let Some(_permit) = permit else { continue };
                assert!(inside.fetch_add(1, Relaxed) < 2);
                if random.u8(..50) == 0 {
                    thread::sleep(moment(random));
                }
                inside.fetch_sub(1, Relaxed);
            }
            0
        });
        assert_eq!(semaphore.available_permits(), 2);
    });
}

#[test]
fn a_holder_that_retakes_its_permit_at_once_does_not_starve_a_waiter() {
    guarded(|| {
        let (semaphore, entered) = (Semaphore::new(1), AtomicBool::new(false));
        thread::scope(|scope| {
            let mut permit = semaphore.acquire();
            let line = Line::below(2);
            scope.spawn(|| {
                let _permit = semaphore.acquire();
                entered.store(true, Relaxed);
            });
            line.await_parked(Kind::SemaphoreAcquire);
            while !entered.load(Relaxed) {
                thread::sleep(FAIR_AFTER);
                drop(permit);
                permit = semaphore.acquire();
            }
        });
    });
}

#[test]
fn an_event_starts_and_a_countdown_gathers_round_after_round() {
    guarded(|| {
        const WORKERS: usize = 3;
        let (starts, working) = ([Event::new(), Event::new()], Countdown::new(0));
        let done = AtomicUsize::new(0);
        race(WORKERS + 1, |me, random| {
            for round in 0..ROUNDS {
                let start = &starts[round % 2];
                if me < WORKERS {
                    while !start.wait_for(moment(random)) {}
                    done.fetch_add(1, Relaxed);
                    working.signal();
                } else {
                    working.add(WORKERS);
                    starts[1 - round % 2].reset();
                    start.set();
                    working.wait();
                    assert_eq!(done.load(Relaxed), (round + 1) * WORKERS);
                }
            }
            0
        });
    });
}

#[test]
fn nobody_leaves_a_barrier_early_although_some_time_out_and_come_back() {
    guarded(|| {
        const SIZE: usize = 5;
        let (barrier, arrived) = (Barrier::new(SIZE), AtomicUsize::new(0));
        let leaders = race(SIZE, |_, random| {
            let meet = |&round: &usize| {
                arrived.fetch_add(1, Relaxed);
                let timed = random.bool().then(|| barrier.wait_for(moment(random)));
                let result = timed.flatten().unwrap_or_else(|| barrier.wait());
                assert_eq!(arrived.load(Relaxed) / SIZE, round + 1);
                result.is_leader()
            };
            (0..ROUNDS).filter(meet).count()
        });
        assert_eq!(leaders, ROUNDS);
    });
}

#[test]
fn a_barrier_shared_by_more_threads_than_its_size_has_one_leader_for_each_group() {
    guarded(|| {
        let (barrier, tickets) = (Barrier::new(3), AtomicUsize::new(0));
        let leaders = race(7, |_, _| {
            std::iter::from_fn(|| {
                (tickets.fetch_add(1, Relaxed) < 3 * ROUNDS).then(|| barrier.wait())
            })
            .filter(|result| result.is_leader())
            .count()
        });
        assert_eq!(leaders, ROUNDS);
    });
}

#[test]
fn a_spin_lock_loses_no_increment_although_its_holders_doze_off() {
    guarded(|| {
        let lock = SpinLock::new(0);
        race(5, |_, random| {
            for _ in 0..ROUNDS * 10 {
                let mut count = lock.lock();
                let before = *count;
                if random.u32(..500) == 0 {
                    thread::sleep(moment(random));
                }
                *count = before + 1;
            }
            0
        });
        assert_eq!(lock.into_inner(), 5 * ROUNDS * 10);
    });
}
