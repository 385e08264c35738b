//! Models of the semaphore, the event, the countdown, the barrier, the spin lock and `block_on`.
#![cfg(spinpark_loom)]

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use spinpark_core::queue::{Key, Queue};
use spinpark_core::sys::atomic::{AtomicBool, Ordering::Relaxed};
use spinpark_core::sys::model::cell::Cell;
use spinpark_core::sys::model::{Setting, check, check_with, thread};
use spinpark_sync::{Barrier, Countdown, Event, Semaphore, SpinLock, block_on};

/// A model's timed sleep times out wherever the scheduler has placed it.
const HOUR: Duration = Duration::from_secs(3600);

const PARK_AT_ONCE: Setting = Setting {
    polls: 0,
    overdue: false,
};

const OVERDUE_AT_ONCE: Setting = Setting {
    overdue: true,
    ..PARK_AT_ONCE
};

/// A primitive, and plain data on which loom reports any race.
struct Shared<T> {
    it: T,
    data: [Cell<u32>; 2],
}

fn share<T>(it: T) -> Arc<Shared<T>> {
    Arc::new(Shared {
        it,
        data: [Cell::new(0), Cell::new(0)],
    })
}

fn spawn<T: 'static, R: 'static>(
    shared: &Arc<T>,
    work: impl FnOnce(&T) -> R + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

fn bump(cell: &Cell<u32>) {
    cell.set(cell.get() + 1);
}

fn bump_with_permit(shared: &Shared<Semaphore>) {
    let _permit = shared.it.acquire();
    bump(&shared.data[0]);
}

#[test]
fn semaphore_one_permit_excludes_and_reaches_a_sleeper_although_a_newcomer_overtakes() {
    check(|| {
        let shared = share(Semaphore::new(1));
        let other = spawn(&shared, bump_with_permit);
        for _ in 0..3 {
            let _permit = shared.it.acquire();
            thread::yield_now();
            bump(&shared.data[0]);
        }
        other.join().unwrap();
        assert_eq!(
            (shared.data[0].get(), shared.it.available_permits()),
            (4, 1)
        );
    });
}

#[test]
fn semaphore_permits_added_together_or_singly_each_wake_a_waiter() {
    for batches in [&[2][..], &[1, 1]] {
        check(move || {
            let shared = share(Semaphore::new(0));
            let takers = [(); 2].map(|()| spawn(&shared, |shared| shared.it.acquire().forget()));
            thread::yield_now();
            batches
                .iter()
                .for_each(|&batch| shared.it.add_permits(batch));
            takers.into_iter().for_each(|taker| taker.join().unwrap());
            assert_eq!(shared.it.available_permits(), 0);
        });
    }
}

#[test]
fn semaphore_an_overdue_sleeper_cannot_be_overtaken() {
    check_with(OVERDUE_AT_ONCE, || {
        let shared = share(Semaphore::new(0));
        let waiter = spawn(&shared, |shared| shared.it.acquire().forget());
        thread::yield_now();
        let asleep = !Queue::lock(Key::of(&shared.it)).is_empty();
        shared.it.add_permits(1);
        assert!(!asleep || shared.it.try_acquire().is_none());
        waiter.join().unwrap();
    });
}

#[test]
fn semaphore_a_sleeper_that_is_woken_by_one_who_gives_way_is_not_counted_and_not_lost() {
    check_with(OVERDUE_AT_ONCE, || {
        let shared = share(Semaphore::new(0));
        let others = [(); 2].map(|()| spawn(&shared, |shared| drop(shared.it.acquire())));
        thread::yield_now();
        shared.it.add_permits(1);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(shared.it.available_permits(), 1);
    });
}

#[test]
fn semaphore_a_timeout_takes_no_wake_up_with_it() {
    check(|| {
        let shared = share(Semaphore::new(0));
        let timed = spawn(&shared, |shared| drop(shared.it.try_acquire_for(HOUR)));
        let patient = spawn(&shared, |shared| drop(shared.it.acquire()));
        thread::yield_now();
        shared.it.add_permits(1);
        [timed, patient]
            .into_iter()
            .for_each(|other| other.join().unwrap());
        assert_eq!(shared.it.available_permits(), 1);
    });
}

#[test]
fn gate_a_zero_followed_at_once_by_an_add_releases_whoever_has_begun_to_wait() {
    check(|| {
        let shared = share(Countdown::new(1));
        let waiter = spawn(&shared, |shared| shared.it.wait());
        thread::yield_now();
        let asleep = !Queue::lock(Key::of(&shared.it)).is_empty();
        shared.it.signal();
        shared.it.add(1);
        if !asleep {
            // It may belong to either round.
            shared.it.signal();
        }
        waiter.join().unwrap();
    });
}

#[test]
fn gate_an_event_shows_the_setters_writes_and_a_timeout_strands_nobody() {
    check(|| {
        let shared = share(Event::new());
        let timed = spawn(&shared, |shared| {
            !shared.it.wait_for(HOUR) || shared.data[0].get() == 1
        });
        let patient = spawn(&shared, |shared| {
            shared.it.wait();
            shared.data[0].get() == 1
        });
        thread::yield_now();
        bump(&shared.data[0]);
        shared.it.set();
        assert!(timed.join().unwrap() && patient.join().unwrap());
    });
}

#[test]
fn gate_a_reset_either_leaves_the_event_set_or_sees_what_the_setter_wrote() {
    check(|| {
        let shared = Arc::new((Event::new(), AtomicBool::new(false)));
        let (event, work) = &*shared;
        event.set();
        let producer = spawn(&shared, |(event, work)| {
            work.store(true, Relaxed);
            event.set();
        });
        event.reset();
        if !work.load(Relaxed) {
            event.wait();
        }
        producer.join().unwrap();
    });
}

#[test]
fn gate_a_countdown_shows_every_signallers_writes() {
    check(|| {
        let shared = share(Countdown::new(2));
        let workers = [0, 1].map(|index| {
            spawn(&shared, move |shared| {
                bump(&shared.data[index]);
                shared.it.signal()
            })
        });
        shared.it.wait();
        assert_eq!(shared.data.each_ref().map(Cell::get), [1, 1]);
        let [first, second] = workers.map(|worker| worker.join().unwrap());
        assert_ne!(first, second);
    });
}

#[test]
fn gate_a_signal_leaves_alone_the_next_countdown_at_the_same_address() {
    check(|| {
        let place = Box::into_raw(Box::new(Countdown::new(1)));
        let replaced = share(Event::new());
        // SAFETY: the countdown is replaced between the two signals, and freed after the join.
        let signaller = spawn(&replaced, move |replaced| unsafe {
            (*place).signal();
            replaced.it.wait();
            bump(&replaced.data[0]);
            (*place).signal();
        });
        // SAFETY: a signal is done with the countdown once it has taken effect.
        unsafe {
            // After a timeout this thread can pass while the signaller still means to wake it.
            if !(*place).wait_for(HOUR) {
                (*place).wait();
            }
            place.write(Countdown::new(1));
            replaced.it.set();
            (*place).wait();
            assert_eq!(replaced.data[0].get(), 1);
            signaller.join().unwrap();
            drop(Box::from_raw(place));
        }
    });
}

#[test]
fn event_count_a_barrier_orders_each_phase_before_the_next() {
    fn phases(shared: &Shared<Barrier>, me: usize) -> [bool; 2] {
        [1, 2].map(|phase| {
            bump(&shared.data[(me + phase as usize) % 2]);
            shared.it.wait().is_leader()
        })
    }
    check(|| {
        let shared = share(Barrier::new(2));
        let other = spawn(&shared, |shared| phases(shared, 1));
        let led = phases(&shared, 0);
        assert_eq!(shared.data.each_ref().map(Cell::get), [2, 2]);
        assert_eq!(other.join().unwrap(), led.map(|led| !led));
    });
}

#[test]
fn event_count_surplus_threads_pass_a_barrier_in_whole_groups() {
    check_with(PARK_AT_ONCE, || {
        let shared = share(Barrier::new(2));
        let leads = |shared: &Shared<Barrier>| u32::from(shared.it.wait().is_leader());
        let others = [(); 3].map(|()| spawn(&shared, leads));
        let leaders = leads(&shared)
            + others
                .map(|other| other.join().unwrap())
                .iter()
                .sum::<u32>();
        assert_eq!(leaders, 2);
    });
}

#[test]
fn event_count_a_leader_does_not_release_the_next_group() {
    check(|| {
        let shared = share(Barrier::new(2));
        let other = spawn(&shared, |shared| {
            shared.it.wait();
            bump(&shared.data[0]);
            shared.it.wait();
        });
        // Between the other's arrival and its wake, this thread can time out, pass and come back.
        if shared.it.wait_for(HOUR).is_none() {
            shared.it.wait();
        }
        shared.it.wait();
        assert_eq!(shared.data[0].get(), 1);
        other.join().unwrap();
    });
}

#[test]
fn event_count_a_thread_that_times_out_is_either_in_the_group_or_replaced() {
    check(|| {
        let shared = share(Barrier::new(3));
        let patient = [(); 2].map(|()| spawn(&shared, |shared| shared.it.wait().is_leader()));
        let mine = shared.it.wait_for(HOUR).unwrap_or_else(|| shared.it.wait());
        let theirs = patient.map(|other| other.join().unwrap());
        assert_eq!(
            theirs.iter().filter(|&&led| led).count(),
            usize::from(!mine.is_leader())
        );
    });
}

#[test]
fn event_count_block_on_hears_a_wake_up_at_any_moment_even_during_a_nested_call() {
    /// Pending until another thread has raised a flag and woken it.
    fn remote(during_poll: fn()) -> impl Future<Output = ()> {
        let mut flag = None::<Arc<AtomicBool>>;
        poll_fn(move |context| {
            let flag = flag.get_or_insert_with(|| {
                let (flag, waker) = (Arc::new(AtomicBool::new(false)), context.waker().clone());
                spawn(&flag, move |flag| {
                    flag.store(true, Relaxed);
                    waker.wake();
                });
                flag
            });
            if flag.load(Relaxed) {
                return Poll::Ready(());
            }
            during_poll();
            Poll::Pending
        })
    }
    // The first waker may outlive its call, and ring during the second.
    check(|| (0..2).for_each(|_| block_on(remote(|| {}))));
    check_with(PARK_AT_ONCE, || {
        block_on(remote(|| block_on(remote(|| {}))))
    });
}

#[test]
fn a_spin_lock_excludes_and_wakes_its_sleeper() {
    check(|| {
        let lock = Arc::new(SpinLock::new(Cell::new(0)));
        let other = spawn(&lock, |lock| bump(&lock.lock()));
        (0..3).for_each(|_| bump(&lock.lock()));
        other.join().unwrap();
        assert_eq!(lock.lock().get(), 4);
    });
}
