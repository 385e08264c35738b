//! `block_on` with futures that misbehave.

use std::future::{pending, poll_fn};
use std::panic::catch_unwind;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use spinpark_sync::{block_on, block_on_for};
use spinpark_testkit::guarded;

fn own_waker() -> Waker {
    block_on(poll_fn(|context| Poll::Ready(context.waker().clone())))
}

/// Returns `Pending` after each of `steps` calls of `arrange`, and then `Ready`.
fn stepping(mut steps: u32, mut arrange: impl FnMut(&Waker)) -> impl Future<Output = ()> {
    poll_fn(move |context| {
        if steps == 0 {
            return Poll::Ready(());
        }
        steps -= 1;
        arrange(context.waker());
        Poll::Pending
    })
}

#[test]
fn each_wake_up_brings_one_poll_whoever_sends_it_and_however_deep_the_nesting() {
    fn run(random: &mut Rng, remote: &mpsc::Sender<Waker>, depth: u32) {
        let (wakes, mut polls) = (random.u32(..6), 0);
        let mut future = pin!(poll_fn(|context| {
            polls += 1;
            if polls > wakes {
                return Poll::Ready(());
            }
            match random.bool() {
                true => context.waker().wake_by_ref(),
                false => remote.send(context.waker().clone()).unwrap(),
            }
            if depth < 3 && random.bool() {
                run(random, remote, depth + 1);
            }
            Poll::Pending
        }));
        block_on(&mut future);
        // Without a wake-up there is no second poll.
        let unwoken = stepping(1, |_| {});
        assert_eq!(block_on_for(unwoken, Duration::ZERO), None);
    }
    guarded(|| {
        let (remote, wakers) = mpsc::channel();
        thread::spawn(|| wakers.into_iter().for_each(Waker::wake));
        (0..100).for_each(|seed| run(&mut Rng::with_seed(seed), &remote, 0));
    });
}

#[test]
fn a_waker_may_outlive_its_call_and_its_thread() {
    guarded(|| {
        thread::spawn(own_waker).join().unwrap().wake();
        let stale = own_waker();
        assert!(stale.will_wake(&own_waker()));
        stale.wake();
        assert_eq!(
            block_on_for(stepping(1, |_| {}), Duration::from_millis(1)),
            None
        );
    });
}

#[test]
fn a_future_that_keeps_waking_itself_times_out_and_can_be_resumed() {
    guarded(|| {
        let mut future = pin!(stepping(100, Waker::wake_by_ref));
        assert_eq!(block_on_for(&mut future, Duration::ZERO), None);
        assert_eq!(block_on_for(&mut future, Duration::MAX), Some(()));
        assert_eq!(block_on_for(async { 7 }, Duration::ZERO), Some(7));
        assert_eq!(block_on_for(pending::<()>(), Duration::ZERO), None);
    });
}

#[test]
fn a_panic_passes_through_and_the_thread_can_block_again() {
    guarded(|| {
        assert!(catch_unwind(|| block_on(async { panic!("in the future") })).is_err());
        block_on(stepping(2, Waker::wake_by_ref));
    });
}

#[test]
fn it_works_while_the_threads_locals_are_destroyed() {
    struct Farewell(mpsc::Sender<u32>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.send(block_on(async { 7 })).unwrap();
        }
    }
    thread_local!(static LOCAL: std::cell::Cell<Option<Farewell>> = const { std::cell::Cell::new(None) });
    guarded(|| {
        let (send, farewells) = mpsc::channel();
        thread::spawn(|| {
            // Registered first, so destroyed after what `block_on` keeps.
            LOCAL.set(Some(Farewell(send)));
            block_on(async {});
        });
        assert_eq!(farewells.recv(), Ok(7));
    });
}
