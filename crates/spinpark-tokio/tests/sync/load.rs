//! Many tasks and threads at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use spinpark_testkit::guarded;
use spinpark_tokio::sync::{Mutex, RwLock, Semaphore};
use tokio::task::{JoinSet, yield_now};

use crate::runtime;

#[test]
fn each_of_5000_tasks_gets_a_mutex_that_all_keep_asking_for() {
    const TASKS: usize = 5_000;
    for workers in [0, 3] {
        guarded(move || {
            runtime(workers).block_on(async {
                let mutex = Arc::new(Mutex::new(0));
                let mut tasks = JoinSet::new();
                for _ in 0..TASKS {
                    let mutex = mutex.clone();
                    // Nobody stops competing until everyone has had a turn.
                    tasks.spawn(async move {
                        let mut served = mutex.lock().await;
                        yield_now().await;
                        *served += 1;
                        drop(served);
                        while *mutex.lock().await < TASKS {}
                    });
                }
                tasks.join_all().await;
            });
        });
    }
}

#[test]
fn readers_never_see_half_a_write() {
    for lock in [RwLock::new((0, 0)), RwLock::new_fifo((0, 0))].map(Arc::new) {
        guarded(move || {
            let (runtime, mut tasks) = (runtime(3), JoinSet::new());
            for _ in 0..8 {
                let lock = lock.clone();
                let task = async move {
                    for turn in 0..2_000 {
                        let pair = if turn % 10 == 0 {
                            let mut pair = lock.write().await;
                            pair.0 += 1;
                            yield_now().await;
                            pair.1 += 1;
                            pair.downgrade()
                        } else {
                            lock.read().await
                        };
                        assert_eq!(pair.0, pair.1);
                    }
                };
                tasks.spawn_on(task, runtime.handle());
            }
            runtime.block_on(tasks.join_all());
            assert_eq!(*lock.blocking_read(), (1_600, 1_600));
        });
    }
}

#[test]
fn permits_are_conserved_among_threads_and_tasks_that_give_up_at_random() {
    const PERMITS: u32 = 4;
    static IN_USE: AtomicU32 = AtomicU32::new(0);
    static GIVEN_UP: AtomicUsize = AtomicUsize::new(0);
    let enter = |n: u32| assert!(IN_USE.fetch_add(n, SeqCst) + n <= PERMITS);
    for new in [Semaphore::new, Semaphore::new_fifo] {
        let semaphore = Arc::new(new(PERMITS as usize));
        guarded(move || {
            let (runtime, mut tasks) = (runtime(3), JoinSet::new());
            for seed in 0..8 {
                let (semaphore, mut random) = (semaphore.clone(), fastrand::Rng::with_seed(seed));
                let task = async move {
                    for _ in 0..2_000 {
                        let (n, gives_up) = (random.u32(1..=PERMITS), random.bool());
                        let _permits = tokio::select! {
                            biased;
                            () = yield_now(), if gives_up => {
                                GIVEN_UP.fetch_add(1, SeqCst);
                                continue;
                            }
                            permits = semaphore.acquire_many(n) => permits.unwrap(),
                        };
                        enter(n);
                        if random.u8(..4) == 0 {
                            yield_now().await;
                        }
                        IN_USE.fetch_sub(n, SeqCst);
                    }
                };
                tasks.spawn_on(task, runtime.handle());
            }
            for _ in 0..500 {
                let _permits = semaphore.blocking_acquire_many(2).unwrap();
                enter(2);
                IN_USE.fetch_sub(2, SeqCst);
            }
            runtime.block_on(tasks.join_all());
            assert!(semaphore.try_acquire_many(PERMITS).is_ok());
            assert_eq!(semaphore.available_permits(), PERMITS as usize);
        });
    }
    assert!(GIVEN_UP.load(SeqCst) > 0);
}
