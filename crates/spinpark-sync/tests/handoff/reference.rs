//! Seeded runs of operations, sleeping waiters included, against models of a few integers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use spinpark_core::queue::{Key, Queue, Visit};
use spinpark_sync::{Barrier, Countdown, Event, Semaphore, SpinLock};
use spinpark_testkit::{eventually, guarded};

const STEPS: u32 = 80;

fn for_seeds(run: fn(&mut Rng)) {
    guarded(move || {
        for seed in 0..12 {
            println!("seed {seed}");
            run(&mut Rng::with_seed(seed));
        }
    });
}

/// A primitive, and threads that each wait on it once.
struct Crowd<T> {
    it: Arc<T>,
    passed: Arc<AtomicUsize>,
    sent: usize,
}

impl<T: Send + Sync + 'static> Crowd<T> {
    fn new(it: T) -> Self {
        Crowd {
            it: Arc::new(it),
            passed: Arc::default(),
            sent: 0,
        }
    }

    fn send(&mut self, wait: impl FnOnce(&T) + Send + 'static) {
        let (it, passed) = (self.it.clone(), self.passed.clone());
        self.sent += 1;
        thread::spawn(move || {
            wait(&it);
            passed.fetch_add(1, SeqCst);
        });
    }

    fn await_all_passed_but(&self, waiting: usize) {
        eventually(|| self.passed.load(SeqCst) >= self.sent - waiting);
        assert_eq!(self.passed.load(SeqCst), self.sent - waiting);
    }

    /// For a primitive that is a single word, and so has its line at its own address.
    fn settle(&self, waiting: usize) {
        eventually(|| {
            let mut asleep = 0;
            Queue::lock(Key::of(&*self.it)).wake_where(|_| {
                asleep += 1;
                Visit::Skip
            });
            asleep + self.passed.load(SeqCst) == self.sent
        });
        self.await_all_passed_but(waiting);
    }
}

#[test]
fn the_semaphore_is_a_count_of_permits_or_of_waiters() {
    for_seeds(|random| {
        let (mut permits, mut waiting) = (random.usize(..3), 0);
        let mut crowd = Crowd::new(Semaphore::new(permits));
        let (semaphore, mut held) = (crowd.it.clone(), Vec::new());
        for _ in 0..STEPS {
            match random.u8(..7) {
                0 | 1 => {
                    crowd.send(|semaphore| semaphore.acquire().forget());
                    waiting += 1;
                }
                2 => {
                    let added = random.usize(..5);
                    semaphore.add_permits(added);
                    permits += added;
                }
                3 | 4 => permits += usize::from(held.pop().is_some()),
                form => {
                    let permit = match form {
                        5 => semaphore.try_acquire(),
                        _ => semaphore.try_acquire_for(Duration::ZERO),
                    };
                    assert_eq!(permit.is_some(), permits > 0);
                    permits = permits.saturating_sub(1);
                    held.extend(permit);
                }
            }
            let served = permits.min(waiting);
            (permits, waiting) = (permits - served, waiting - served);
            crowd.settle(waiting);
            assert_eq!(semaphore.available_permits(), permits);
        }
        semaphore.add_permits(waiting);
        crowd.settle(0);
    });
}

#[test]
fn the_event_is_a_flag_whose_every_set_releases_all_waiters() {
    for_seeds(|random| {
        let mut crowd = Crowd::new(Event::new());
        let (event, mut set, mut waiting) = (crowd.it.clone(), false, 0);
        for _ in 0..STEPS {
            match random.u8(..7) {
                0 => assert_eq!(event.set(), !std::mem::replace(&mut set, true)),
                1 => assert_eq!(event.reset(), std::mem::take(&mut set)),
                2 => assert_eq!(event.wait_for(Duration::ZERO), set),
                3 => {
                    assert_eq!((event.set(), event.reset()), (!set, true));
                    (set, waiting) = (false, 0);
                }
                _ => {
                    crowd.send(|event| event.wait());
                    waiting += 1;
                }
            }
            waiting = if set { 0 } else { waiting };
            crowd.settle(waiting);
            assert_eq!(event.is_set(), set);
        }
        event.set();
        crowd.settle(0);
    });
}

#[test]
fn the_countdown_is_a_count_whose_every_zero_releases_all_waiters() {
    for_seeds(|random| {
        let (mut count, mut waiting) = (random.usize(..3), 0);
        let mut crowd = Crowd::new(Countdown::new(count));
        let countdown = crowd.it.clone();
        for _ in 0..STEPS {
            let jobs = random.usize(..3);
            match random.u8(..8) {
                0 => {
                    countdown.add(jobs);
                    count += jobs;
                }
                1 => {
                    assert_eq!(countdown.try_add(jobs), count > 0);
                    count += if count > 0 { jobs } else { 0 };
                }
                2 | 3 if jobs <= count => {
                    assert_eq!(countdown.signal_many(jobs), jobs > 0 && jobs == count);
                    count -= jobs;
                }
                4 => {
                    countdown.signal_many(count);
                    countdown.add(jobs);
                    (count, waiting) = (jobs, 0);
                }
                5 => assert_eq!(countdown.wait_for(Duration::ZERO), count == 0),
                _ => {
                    crowd.send(|countdown| countdown.wait());
                    waiting += 1;
                }
            }
            waiting = if count == 0 { 0 } else { waiting };
            crowd.settle(waiting);
            assert_eq!(countdown.count(), count);
        }
        countdown.signal_many(count);
        crowd.settle(0);
    });
}

#[test]
fn the_barrier_is_a_count_of_arrivals_modulo_its_size() {
    for_seeds(|random| {
        let (size, mut waiting) = (random.usize(1..6), 0);
        let mut crowd = Crowd::new(Barrier::new(size));
        let (mut steps, barrier) = (0.., crowd.it.clone());
        while steps.next() < Some(STEPS) || waiting > 0 {
            let completes = waiting + 1 == size;
            if random.u8(..3) == 0 {
                let led = barrier
                    .wait_for(Duration::ZERO)
                    .map(|result| result.is_leader());
                assert_eq!(led, completes.then_some(true));
                waiting = if completes { 0 } else { waiting };
            } else {
                crowd.send(move |barrier| assert_eq!(barrier.wait().is_leader(), completes));
                waiting = (waiting + 1) % size;
            }
            let expected = format!("Barrier {{ size: {size}, waiting: {waiting} }}");
            eventually(|| format!("{barrier:?}") == expected);
            crowd.await_all_passed_but(waiting);
        }
    });
}

#[test]
fn the_spin_lock_is_a_flag_around_its_value() {
    for_seeds(|random| {
        let mut crowd = Crowd::new(SpinLock::new(0));
        let (lock, mut held, mut waiting) = (crowd.it.clone(), None, 0);
        for _ in 0..STEPS {
            match random.u8(..4) {
                0 => held = None,
                1 => {
                    crowd.send(|lock| *lock.lock() += 1);
                    waiting += 1;
                }
                form => {
                    let guard = match form {
                        2 => lock.try_lock(),
                        _ => lock.try_lock_for(Duration::ZERO),
                    };
                    assert_eq!(guard.is_some(), held.is_none());
                    held = held.or(guard);
                }
            }
            match &held {
                Some(guard) => assert_eq!(**guard, crowd.sent - waiting),
                None => waiting = 0,
            }
            crowd.await_all_passed_but(waiting);
            assert_eq!(lock.is_locked(), held.is_some());
        }
    });
}
