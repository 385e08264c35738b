//! Threads that wake each other through a semaphore, an event, a countdown or a future.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Poll;

use crossbeam_utils::CachePadded;
use futures_util::task::AtomicWaker;

use crate::round::Round;
use crate::row::Shape;

/// A counting semaphore, made with no permits.
pub trait Semaphore: Default + Send + Sync {
    /// Adds a permit.
    fn release(&self);
    /// Takes a permit for good.
    #[track_caller]
    fn acquire(&self);
}

/// A manual-reset event, made unset.
pub trait Event: Default + Send + Sync {
    /// Lets every waiter through.
    fn set(&self);
    /// Makes later waiters wait.
    fn reset(&self);
    /// Waits until it is set.
    #[track_caller]
    fn wait(&self);
}

/// A countdown, made at zero.
pub trait Countdown: Default + Send + Sync {
    /// Raises the count from zero.
    fn arm(&self, count: usize);
    /// Lowers the count by one.
    fn signal(&self);
    /// Waits for zero.
    #[track_caller]
    fn wait(&self);
}

/// An executor for one future.
pub trait BlockOn {
    /// Runs `future` to its end on this thread.
    #[track_caller]
    fn block_on(future: impl Future<Output = ()>);
}

/// The workload for a `block_on` function.
#[macro_export]
macro_rules! block_on {
    ($block_on:path) => {{
        struct Entrant;
        impl $crate::workloads::handoff::BlockOn for Entrant {
            fn block_on(future: impl Future<Output = ()>) {
                $block_on(future)
            }
        }
        $crate::workloads::handoff::block_on::<Entrant>
    }};
}

/// Runs one round on a semaphore.
pub fn semaphore<S: Semaphore>(round: &'static Round) {
    match round.load().shape {
        Shape::Permits => permits::<S>(round),
        _ => ring::<OverSemaphore<S>>(round),
    }
}

/// Runs one round on an event. The countdown gathers the threads after a broadcast.
pub fn event<E: Event, C: Countdown>(round: &'static Round) {
    match round.load().shape {
        Shape::Broadcast => broadcast::<E, C>(round),
        _ => ring::<OverEvent<E>>(round),
    }
}

/// Runs one round on a countdown.
pub fn countdown<C: Countdown>(round: &'static Round) {
    ring::<OverCountdown<C>>(round);
}

/// Runs one round on an executor.
pub fn block_on<B: BlockOn>(round: &'static Round) {
    ring::<OverFuture<B>>(round);
}

/// A one-way signal between two threads, of which at most one is under way.
pub(crate) trait Link {
    type Tx: Send;
    type Rx: Send;
    /// The link on which `thread` will wait.
    fn pair(round: &Round, thread: usize) -> (Self::Tx, Self::Rx);
    #[track_caller]
    fn post(tx: &Self::Tx);
    #[track_caller]
    fn wait(rx: &Self::Rx);
}

/// Threads pass one token round a ring; an operation is one trip. Two make a ping-pong.
pub(crate) fn ring<L: Link>(round: &'static Round) {
    let (mut txs, rxs): (Vec<_>, Vec<_>) = (0..round.load().threads)
        .map(|thread| L::pair(round, thread))
        .unzip();
    txs.rotate_left(1);
    // Relaxed: the token carries the store to each reader.
    let last_trip = CachePadded::new(AtomicBool::new(false));
    let trips = AtomicU64::new(0);
    let passes = round.on_threads(txs.into_iter().zip(rxs), |thread, (tx, rx)| {
        if thread > 0 {
            let mut hold = round.hold(thread);
            let mut passes = 0;
            loop {
                L::wait(&rx);
                let last = last_trip.load(Relaxed);
                hold.spend();
                L::post(&tx);
                if last {
                    return passes;
                }
                passes += 1;
            }
        }
        let (mut gap, mut lap) = (round.gap(0), round.meter.lap());
        while lap.next() {
            gap.spend();
            let start = lap.start();
            L::post(&tx);
            L::wait(&rx);
            lap.stop(start);
        }
        last_trip.store(true, Relaxed);
        L::post(&tx);
        L::wait(&rx);
        trips.store(lap.finish(), Relaxed);
        0
    });
    let others = round.load().threads as u64 - 1;
    assert_eq!(
        passes,
        trips.into_inner() * others,
        "a wait ended without its signal"
    );
}

/// Each thread takes one of a few permits, holds it, returns it and stays away.
fn permits<S: Semaphore>(round: &'static Round) {
    let semaphore = CachePadded::new(S::default());
    (0..round.load().width).for_each(|_| semaphore.release());
    round.on_threads(0..round.load().threads, |thread, _| {
        let (mut hold, mut gap, mut lap) =
            (round.hold(thread), round.gap(thread), round.meter.lap());
        while lap.next() {
            let start = lap.start();
            semaphore.acquire();
            hold.spend();
            semaphore.release();
            lap.stop(start);
            gap.spend();
        }
        lap.finish()
    });
}

/// One thread wakes all others with an event, and waits on a countdown until each has worked.
fn broadcast<E: Event, C: Countdown>(round: &'static Round) {
    let threads = round.load().threads;
    // Two events take turns, so that one is reset only when every thread has passed it.
    let events: [CachePadded<E>; 2] = Default::default();
    let working = CachePadded::new(C::default());
    // Relaxed: the event carries the store to each reader.
    let over = CachePadded::new(AtomicBool::new(false));
    round.on_threads(0..threads, |thread, _| {
        let mut turn = 0;
        if thread > 0 {
            let mut hold = round.hold(thread);
            loop {
                events[turn].wait();
                if over.load(Relaxed) {
                    return 0;
                }
                hold.spend();
                working.signal();
                turn ^= 1;
            }
        }
        let (mut gap, mut lap) = (round.gap(0), round.meter.lap());
        while lap.next() {
            gap.spend();
            let start = lap.start();
            working.arm(threads - 1);
            events[turn ^ 1].reset();
            events[turn].set();
            working.wait();
            lap.stop(start);
            turn ^= 1;
        }
        over.store(true, Relaxed);
        events[turn].set();
        lap.finish()
    });
}

/// A value on a cache line of its own, shared by both ends of a link.
pub(crate) type Shared<T> = Arc<CachePadded<T>>;

pub(crate) fn share<T>(value: T) -> (Shared<T>, Shared<T>) {
    let shared = Arc::new(CachePadded::new(value));
    (Arc::clone(&shared), shared)
}

struct OverSemaphore<S>(PhantomData<S>);

impl<S: Semaphore> Link for OverSemaphore<S> {
    type Tx = Shared<S>;
    type Rx = Shared<S>;

    fn pair(_: &Round, _: usize) -> (Self::Tx, Self::Rx) {
        share(S::default())
    }

    fn post(semaphore: &Self::Tx) {
        semaphore.release();
    }

    fn wait(semaphore: &Self::Rx) {
        semaphore.acquire();
    }
}

struct OverEvent<E>(PhantomData<E>);

impl<E: Event> Link for OverEvent<E> {
    type Tx = Shared<E>;
    type Rx = Shared<E>;

    fn pair(_: &Round, _: usize) -> (Self::Tx, Self::Rx) {
        share(E::default())
    }

    fn post(event: &Self::Tx) {
        event.set();
    }

    fn wait(event: &Self::Rx) {
        event.wait();
        event.reset();
    }
}

struct OverCountdown<C>(PhantomData<C>);

impl<C: Countdown> Link for OverCountdown<C> {
    type Tx = Shared<C>;
    type Rx = Shared<C>;

    fn pair(_: &Round, _: usize) -> (Self::Tx, Self::Rx) {
        let countdown = C::default();
        countdown.arm(1);
        share(countdown)
    }

    fn post(countdown: &Self::Tx) {
        countdown.signal();
    }

    fn wait(countdown: &Self::Rx) {
        countdown.wait();
        countdown.arm(1);
    }
}

struct OverFuture<B>(PhantomData<B>);

impl<B: BlockOn> Link for OverFuture<B> {
    type Tx = Shared<(AtomicBool, AtomicWaker)>;
    type Rx = Self::Tx;

    fn pair(_: &Round, _: usize) -> (Self::Tx, Self::Rx) {
        share(Default::default())
    }

    fn post(tx: &Self::Tx) {
        let (posted, waker) = &***tx;
        // Release: pairs with the swap in `wait`.
        posted.store(true, Release);
        waker.wake();
    }

    fn wait(rx: &Self::Rx) {
        let (posted, waker) = &***rx;
        B::block_on(std::future::poll_fn(|cx| {
            waker.register(cx.waker());
            // Acquire: pairs with the store in `post`.
            if posted.swap(false, Acquire) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }));
    }
}
