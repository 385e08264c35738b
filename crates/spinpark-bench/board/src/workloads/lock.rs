//! Threads that share a mutex, a spin lock or a reader-writer lock.

use std::hint::{black_box, spin_loop};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::round::Round;
use crate::row::Shape;

/// A blocking lock round a counter.
pub trait Lock: Sync {
    /// Whether readers share it. Then only a row's rare operations write.
    const SHARED: bool;
    /// A lock round zero.
    fn new() -> Self;
    /// Takes it alone.
    #[track_caller]
    fn write(&self) -> impl DerefMut<Target = u64>;
    /// Takes it beside other readers, if it can.
    #[track_caller]
    fn read(&self) -> impl Deref<Target = u64>;
}

/// The workload for a lock type, given how to write it and, if readers share it, how to read it.
#[macro_export]
macro_rules! lock {
    ($type:ty, |$lock:ident| $write:expr) => {
        $crate::lock!(@shared false, $type, |$lock| $write, $write)
    };
    ($type:ty, |$lock:ident| $write:expr, $read:expr) => {
        $crate::lock!(@shared true, $type, |$lock| $write, $read)
    };
    (@shared $shared:literal, $type:ty, |$lock:ident| $write:expr, $read:expr) => {{
        struct Entrant($type);
        impl $crate::workloads::lock::Lock for Entrant {
            const SHARED: bool = $shared;
            fn new() -> Self {
                Self(<$type>::new(0))
            }
            #[inline(always)]
            fn write(&self) -> impl std::ops::DerefMut<Target = u64> {
                let $lock = &self.0;
                $write
            }
            #[inline(always)]
            fn read(&self) -> impl std::ops::Deref<Target = u64> {
                let $lock = &self.0;
                $read
            }
        }
        $crate::workloads::lock::run::<Entrant>
    }};
}

/// Runs one round.
pub fn run<L: Lock>(round: &'static Round) {
    let lock = CachePadded::new(L::new());
    match round.load().shape {
        Shape::Hog => hog(round, &*lock),
        Shape::FirstWait => first_wait(round, &*lock),
        _ => contend(round, &*lock),
    }
}

/// Each thread takes the lock, holds it, releases it and stays away, over and over.
fn contend<L: Lock>(round: &'static Round, lock: &L) {
    let writes = round.on_threads(0..round.load().threads, |thread, _| {
        let (mut hold, mut gap, mut rare) =
            (round.hold(thread), round.gap(thread), round.rare(thread));
        let mut lap = round.meter.lap();
        let mut writes = 0;
        while lap.next() {
            let start = lap.start();
            if !L::SHARED || rare.is_next() {
                let mut counter = lock.write();
                *counter += 1;
                hold.spend();
                writes += 1;
            } else {
                let counter = lock.read();
                black_box(*counter);
                hold.spend();
            }
            lap.stop(start);
            gap.spend();
        }
        lap.finish();
        writes
    });
    assert_eq!(*lock.read(), writes, "the lock lost a write");
}

/// All threads but one retake the lock at once, as readers if it has them. That one is measured.
fn hog<L: Lock>(round: &'static Round, lock: &L) {
    round.on_threads(0..round.load().threads, |thread, _| {
        let (mut hold, mut gap) = (round.hold(thread), round.gap(thread));
        let mut lap = round.meter.lap();
        if thread > 0 {
            while lap.next() {
                let _held = lock.read();
                hold.spend();
            }
            return 0;
        }
        while lap.next() {
            gap.spend();
            let start = lap.start();
            *lock.write() += 1;
            lap.stop(start);
        }
        lap.finish()
    });
}

/// Times the first wait of this process: one thread asks for a lock that another holds briefly.
fn first_wait<L: Lock>(round: &'static Round, lock: &L) {
    const ASKING: u64 = u64::MAX;
    // Relaxed: the beat only tells the waiter that the holder is running, and the holder when to go.
    let beat = &AtomicU64::new(0);
    let wait = std::thread::scope(|scope| {
        scope.spawn(|| {
            let _held = lock.write();
            while beat
                .fetch_update(Relaxed, Relaxed, |n| (n != ASKING).then(|| n + 1))
                .is_ok()
            {
                spin_loop();
            }
            round.hold(0).spend();
        });
        // Ask only while the holder is on another CPU, or the wait would be the scheduler's.
        let patience = Instant::now() + Duration::from_millis(50);
        let (mut last, mut changes) = (0, 0);
        while last == 0 || (changes < 1000 && Instant::now() < patience) {
            let seen = beat.load(Relaxed);
            changes += u32::from(seen != last);
            last = seen;
        }
        beat.store(ASKING, Relaxed);
        let start = Instant::now();
        *lock.write() += 1;
        start.elapsed()
    });
    round.on_threads([()], |_, ()| {
        let mut lap = round.meter.lap();
        lap.record(wait);
        while lap.next() {
            std::thread::sleep(Duration::from_micros(100));
        }
        lap.finish()
    });
}
