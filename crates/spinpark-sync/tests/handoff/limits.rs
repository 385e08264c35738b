//! Overflow, underflow and sizes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use spinpark_core::Kind;
use spinpark_sync::{Barrier, Countdown, Event, Semaphore};
use spinpark_testkit::{Line, guarded};

#[track_caller]
fn assert_panics<T>(expected: &str, misuse: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(misuse()))).expect_err("it did not panic");
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap();
    assert!(text.contains(expected), "{text}");
}

#[test]
fn too_many_permits_are_refused_whole_but_those_that_are_out_still_return() {
    const MAX: usize = Semaphore::MAX_PERMITS;
    assert_panics("Semaphore::MAX_PERMITS", || Semaphore::new(MAX + 1));
    let semaphore = Semaphore::new(MAX);
    let permit = semaphore.acquire();
    for added in [2, usize::MAX] {
        assert_panics(&format!("cannot add {added} to"), || {
            semaphore.add_permits(added)
        });
        assert_eq!(semaphore.available_permits(), MAX - 1);
    }
    semaphore.add_permits(1);
    drop(permit);
    semaphore.add_permits(0);
    assert_eq!(semaphore.available_permits(), MAX + 1);
}

#[test]
fn a_refused_addition_leaves_a_sleeper_to_the_next_one() {
    guarded(|| {
        let semaphore = Semaphore::new(0);
        thread::scope(|scope| {
            let line = Line::below(1);
            scope.spawn(|| semaphore.acquire().forget());
            line.await_parked(Kind::SemaphoreAcquire);
            assert_panics("Semaphore::MAX_PERMITS", || {
                semaphore.add_permits(usize::MAX)
            });
            semaphore.add_permits(Semaphore::MAX_PERMITS);
        });
        assert_eq!(semaphore.available_permits(), Semaphore::MAX_PERMITS - 1);
    });
}

#[test]
fn a_countdown_refuses_to_wrap_either_way() {
    let countdown = Countdown::new(2);
    for jobs in [Countdown::MAX - 1, usize::MAX] {
        assert_panics("exceeds Countdown::MAX", || countdown.add(jobs));
        assert_panics("exceeds Countdown::MAX", || countdown.try_add(jobs));
        assert_panics("from a countdown at 2", || countdown.signal_many(jobs));
    }
    countdown.add(Countdown::MAX - 2);
    assert!(countdown.signal_many(Countdown::MAX));
    assert_panics("cannot take 1 from a countdown at 0", || countdown.signal());
    assert!(!countdown.try_add(usize::MAX));
    assert_eq!(countdown.count(), 0);
    if let Some(too_many) = Countdown::MAX.checked_add(1) {
        assert_panics("Countdown::MAX", || Countdown::new(too_many));
    }
}

#[test]
fn a_barrier_may_have_any_size() {
    guarded(|| {
        for barrier in [Barrier::new(0), Barrier::new(1)] {
            assert!(barrier.wait().is_leader() && barrier.wait().is_leader());
        }
        assert_eq!(Barrier::new(usize::MAX).wait_for(Duration::ZERO), None);
    });
}

#[test]
fn each_is_a_word_or_two() {
    assert_eq!(
        [
            size_of::<Event>(),
            size_of::<Countdown>(),
            size_of::<Semaphore>()
        ],
        [8; 3]
    );
    assert_eq!(size_of::<Barrier>(), 16);
}
