//! Every wait counts at its caller's line, and obeys that line's rule.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, Mode, Outcome, Rule};
use spinpark_sync::{
    Barrier, Countdown, Event, Semaphore, SpinLock, block_on, block_on_for, block_on_until,
};
use spinpark_testkit::{Line, guarded};

const BRIEF: Duration = Duration::from_millis(1);

/// Runs `wait`, which is on the caller's line, until it sleeps, and then `release`.
#[track_caller]
fn assert_parks_here<T>(
    kind: Kind,
    wait: impl FnOnce() -> T + Send,
    release: impl FnOnce(),
) -> Line {
    let line = Line::below(0);
    let before = line.waits(kind, Outcome::Parked);
    thread::scope(|scope| {
        scope.spawn(|| drop(wait()));
        line.await_parked(kind);
        release();
    });
    assert_eq!(line.waits(kind, Outcome::Parked), before + 1);
    line
}

/// Runs `wait`, which is on the caller's line and says whether it succeeded, with a near deadline.
#[track_caller]
fn assert_times_out_here(kind: Kind, wait: impl FnOnce(Instant) -> bool) {
    let (line, deadline) = (Line::below(0), Instant::now() + BRIEF);
    assert!(!wait(deadline));
    assert!(Instant::now() >= deadline);
    assert_eq!(line.waits(kind, Outcome::TimedOut), 1);
}

#[test]
fn semaphore() {
    guarded(|| {
        let (it, kind) = (Semaphore::new(0), Kind::SemaphoreAcquire);
        let (add, never) = (|| it.add_permits(1), Duration::MAX);
        assert_times_out_here(kind, |_| it.try_acquire_for(BRIEF).is_some());
        assert_times_out_here(kind, |end| it.try_acquire_until(end).is_some());
        assert_parks_here(kind, || it.acquire().forget(), add);
        assert_parks_here(kind, || it.try_acquire_for(never).unwrap(), add);
    });
}

#[test]
fn event() {
    guarded(|| {
        let (it, kind) = (Event::new(), Kind::EventWait);
        let pulse = || assert!(it.set() && it.reset());
        assert_times_out_here(kind, |_| it.wait_for(BRIEF));
        assert_times_out_here(kind, |end| it.wait_until(end));
        assert_parks_here(kind, || it.wait(), pulse);
        assert_parks_here(kind, || assert!(it.wait_for(Duration::MAX)), pulse);
    });
}

#[test]
fn countdown() {
    guarded(|| {
        let (it, kind) = (Countdown::new(1), Kind::CountdownWait);
        assert_times_out_here(kind, |_| it.wait_for(BRIEF));
        assert_times_out_here(kind, |end| it.wait_until(end));
        assert_parks_here(kind, || it.wait(), || assert!(it.signal()));
    });
}

#[test]
fn barrier() {
    guarded(|| {
        let (it, kind) = (Barrier::new(2), Kind::BarrierWait);
        assert_times_out_here(kind, |_| it.wait_for(BRIEF).is_some());
        assert_times_out_here(kind, |end| it.wait_until(end).is_some());
        assert_parks_here(kind, || it.wait(), || assert!(it.wait().is_leader()));
    });
}

#[test]
fn spin_lock() {
    guarded(|| {
        let (it, kind) = (SpinLock::new(()), Kind::SpinLockLock);
        let held = it.lock();
        assert_times_out_here(kind, |_| it.try_lock_for(BRIEF).is_some());
        assert_times_out_here(kind, |end| it.try_lock_until(end).is_some());
        assert_parks_here(kind, || drop(it.lock()), || drop(held));
    });
}

#[test]
fn blocking_on_a_future() {
    guarded(|| {
        let (kind, (send, wakers)) = (Kind::BlockOn, std::sync::mpsc::channel());
        assert_times_out_here(kind, |_| block_on_for(pending::<()>(), BRIEF).is_some());
        assert_times_out_here(kind, |end| block_on_until(pending::<()>(), end).is_some());
        let mut send = Some(send);
        let once = poll_fn(|context| match send.take() {
            Some(send) => {
                send.send(context.waker().clone()).unwrap();
                Poll::Pending
            }
            None => Poll::Ready(()),
        });
        assert_parks_here(kind, || block_on(once), || wakers.recv().unwrap().wake());
    });
}

#[test]
fn a_spin_lock_whose_holder_is_away_sleeps_and_in_mode_off_does_not_spin_first() {
    guarded(|| {
        let (lock, kind) = (SpinLock::new(()), Kind::SpinLockLock);
        let contend = || {
            let held = lock.lock();
            assert_parks_here(kind, || drop(lock.lock()), || drop(held))
        };
        let site = contend().site(kind).unwrap();
        site.set_rule(Rule {
            spin: Some(Duration::MAX),
            mode: Some(Mode::Off),
        });
        let spun = site.stats().of(Outcome::Parked).spin_nanos;
        contend();
        assert_eq!(site.stats().of(Outcome::Parked).spin_nanos, spun);
    });
}

#[test]
fn an_operation_that_need_not_wait_makes_no_site() {
    let event = Event::new();
    event.set();
    let below = |offset: u32| Line::below(offset + 1);
    let lines = [1, 2, 3, 4, 5, 6].map(below);
    event.wait();
    Countdown::new(0).wait();
    Semaphore::new(1).acquire().forget();
    Barrier::new(1).wait();
    drop(SpinLock::new(()).lock());
    block_on(async {});
    for line in lines {
        assert!(
            Kind::ALL.iter().all(|&kind| line.site(kind).is_none()),
            "{line:?}"
        );
    }
}
