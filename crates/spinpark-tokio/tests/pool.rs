//! `spawn_blocking` keeps tokio's contract.
#![cfg(not(spinpark_loom))]

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Wake};
use std::thread;
use std::time::Duration;

use spinpark_core::{Kind, Outcome, Rule};
use spinpark_testkit::{Line, eventually, guarded};
use spinpark_tokio::task::{JoinHandle, spawn_blocking};
use tokio::runtime::{Builder, Handle, Runtime};

fn one_thread(configure: impl FnOnce(&mut Builder) -> &mut Builder) -> Runtime {
    configure(Builder::new_current_thread().enable_all())
        .build()
        .unwrap()
}

/// Runs `test` as a task on a current-thread runtime, and on one with two workers.
fn on_each_runtime<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    guarded(move || {
        let workers = Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        for runtime in [one_thread(|builder| builder), workers] {
            runtime.block_on(runtime.spawn(test())).unwrap();
        }
    });
}

#[test]
fn many_tasks_each_get_their_own_results() {
    on_each_runtime(|| async {
        let offload = |task: u64| async move {
            for job in 0..500 {
                assert_eq!(
                    spawn_blocking(move || task * 1_000 + job).await.unwrap(),
                    task * 1_000 + job
                );
            }
        };
        for task in (0..16)
            .map(|task| tokio::spawn(offload(task)))
            .collect::<Vec<_>>()
        {
            task.await.unwrap();
        }
    });
}

#[test]
fn a_job_runs_in_the_context_of_its_own_runtime() {
    guarded(|| {
        let runtimes = [one_thread(|builder| builder), one_thread(|builder| builder)];
        for runtime in runtimes.iter().cycle().take(200) {
            let nested = || Handle::current().block_on(spawn_blocking(|| Handle::current().id()));
            let id = runtime.block_on(async { spawn_blocking(nested).await });
            assert_eq!(id.unwrap().unwrap(), runtime.handle().id());
        }
    });
}

#[test]
#[should_panic(expected = "Tokio 1.x runtime")]
fn outside_a_runtime_it_panics() {
    spawn_blocking(|| ());
}

#[test]
fn panics_become_errors_and_the_pool_goes_on() {
    struct PanicsOnDrop;
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    on_each_runtime(|| async {
        let error = spawn_blocking(|| panic!("in job {}", 7)).await.unwrap_err();
        assert!(error.is_panic() && !error.is_cancelled());
        assert_eq!(
            error.to_string(),
            r#"task panicked with message "in job 7""#
        );
        let error = spawn_blocking(|| std::panic::panic_any(7_u8))
            .await
            .unwrap_err();
        assert_eq!(error.into_panic().downcast_ref(), Some(&7_u8));
        drop(spawn_blocking(|| PanicsOnDrop));
        drop(spawn_blocking(|| std::panic::panic_any(PanicsOnDrop)));
        assert_eq!(spawn_blocking(|| 1).await.unwrap(), 1);
    });
}

#[test]
fn abort_stops_a_job_only_before_it_starts() {
    guarded(|| {
        one_thread(|builder| builder.max_blocking_threads(1)).block_on(async {
            let meet = Arc::new(Barrier::new(2));
            let other = meet.clone();
            let started = spawn_blocking(move || [other.wait(), other.wait()].len());
            let queued = spawn_blocking(|| unreachable!("it was aborted"));
            meet.wait();
            started.abort();
            queued.abort();
            assert!(!started.is_finished());
            meet.wait();
            assert_eq!(started.await.unwrap(), 2);
            assert!(queued.await.unwrap_err().is_cancelled());
        });
    });
}

#[test]
fn jobs_that_wait_for_each_other_all_get_a_thread() {
    on_each_runtime(|| async {
        for parties in (2..12).cycle().take(50) {
            // Leaves one thread idle, and perhaps spinning.
            spawn_blocking(|| ()).await.unwrap();
            let meet = Arc::new(Barrier::new(parties));
            let arrive = |meet: Arc<Barrier>| spawn_blocking(move || meet.wait());
            for job in vec![meet; parties]
                .into_iter()
                .map(arrive)
                .collect::<Vec<_>>()
            {
                job.await.unwrap();
            }
        }
    });
}

#[test]
fn threads_stay_within_the_cap_and_retire() {
    guarded(|| {
        static ALIVE: AtomicUsize = AtomicUsize::new(0);
        static RUNNING: AtomicUsize = AtomicUsize::new(0);
        let runtime = one_thread(|builder| {
            builder
                .max_blocking_threads(3)
                .thread_keep_alive(Duration::from_millis(5));
            builder.on_thread_start(|| _ = ALIVE.fetch_add(1, Relaxed));
            builder.on_thread_stop(|| _ = ALIVE.fetch_sub(1, Relaxed))
        });
        let work = || {
            let others = RUNNING.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_millis(1));
            RUNNING.fetch_sub(1, Relaxed);
            others
        };
        runtime.block_on(async {
            for job in (0..40).map(|_| spawn_blocking(work)).collect::<Vec<_>>() {
                assert!(job.await.unwrap() < 3);
            }
        });
        eventually(|| ALIVE.load(Relaxed) == 0);
    });
}

#[test]
fn a_busy_pool_lets_tokios_own_blocking_tasks_have_the_only_thread() {
    guarded(|| {
        one_thread(|builder| builder.max_blocking_threads(1)).block_on(async {
            let mut ahead = spawn_blocking(|| ());
            let theirs = tokio::task::spawn_blocking(|| ());
            while !theirs.is_finished() {
                let next = spawn_blocking(|| thread::sleep(Duration::from_micros(200)));
                std::mem::replace(&mut ahead, next).await.unwrap();
            }
        });
    });
}

#[test]
fn shutdown_waits_for_a_started_job_and_cancels_later_ones() {
    guarded(|| {
        let runtime = one_thread(|builder| builder);
        let handle = runtime.handle().clone();
        let _context = handle.enter();
        let (started, has_started) = mpsc::channel();
        let job = spawn_blocking(move || {
            started.send(()).unwrap();
            // Ends only once the shutdown has begun.
            while Handle::current().block_on(spawn_blocking(|| ())).is_ok() {}
        });
        has_started.recv().unwrap();
        drop(runtime);
        assert!(job.is_finished());
        assert!(handle.block_on(job).is_ok());
        assert!(
            handle
                .block_on(spawn_blocking(|| ()))
                .unwrap_err()
                .is_cancelled()
        );
    });
}

#[test]
fn jobs_that_would_have_a_thread_in_tokio_all_run_at_shutdown() {
    guarded(|| {
        const JOBS: usize = 20;
        let runtime = one_thread(|builder| builder);
        let (all_there, ran) = (Arc::new(Barrier::new(JOBS)), Arc::new(AtomicUsize::new(0)));
        let context = runtime.enter();
        let handles: [_; JOBS] = std::array::from_fn(|_| {
            let (all_there, ran) = (all_there.clone(), ran.clone());
            spawn_blocking(move || (all_there.wait(), ran.fetch_add(1, Relaxed)))
        });
        drop((context, handles));
        drop(runtime);
        assert_eq!(ran.load(Relaxed), JOBS);
    });
}

#[test]
fn at_the_cap_a_long_job_is_followed_by_tokios_own_that_came_next() {
    guarded(|| {
        let runtime = one_thread(|builder| builder.max_blocking_threads(1));
        runtime.block_on(async {
            let ((release, released), (send, receive)) = (mpsc::channel(), mpsc::channel());
            let (started, has_started) = mpsc::channel();
            let first = spawn_blocking(move || {
                started.send(()).unwrap();
                released.recv().unwrap();
                thread::sleep(Duration::from_millis(10));
            });
            has_started.recv().unwrap();
            tokio::task::spawn_blocking(move || send.send(7));
            let last = spawn_blocking(move || receive.recv());
            release.send(()).unwrap();
            first.await.unwrap();
            assert_eq!(last.await.unwrap(), Ok(7));
        });
    });
}

#[test]
fn paused_time_stands_still_during_a_job_and_moves_on_after_it() {
    guarded(|| {
        one_thread(|builder| builder.start_paused(true)).block_on(async {
            for _ in 0..3 {
                let job = spawn_blocking(|| thread::sleep(Duration::from_millis(20)));
                tokio::time::timeout(Duration::from_secs(100), job)
                    .await
                    .unwrap()
                    .unwrap();
                tokio::time::sleep(Duration::from_secs(3_600)).await;
            }
        });
    });
}

#[test]
fn a_timer_fires_beside_a_task_that_offloads_in_a_tight_loop() {
    on_each_runtime(|| async {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let offloader = tokio::spawn(async move {
            while !stopped.load(Relaxed) {
                spawn_blocking(|| ()).await.unwrap();
            }
        });
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        stop.store(true, Relaxed);
        offloader.await.unwrap();
    });
}

#[test]
fn both_sides_count_their_waits_at_the_callers_line() {
    on_each_runtime(|| async {
        let line = Line::below(1);
        let offload = || spawn_blocking(|| thread::sleep(Duration::from_millis(2)));
        while [Kind::PoolJoin, Kind::PoolIdle]
            .iter()
            .any(|&kind| line.waits(kind, Outcome::Parked) == 0)
        {
            offload().await.unwrap();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    });
}

#[test]
fn a_job_for_which_no_thread_can_be_made_is_reported() {
    guarded(|| {
        let runtime = one_thread(|builder| builder.thread_stack_size(usize::MAX / 4));
        let _context = runtime.enter();
        for _ in 0..2 {
            let witness = Arc::new(());
            let held = witness.clone();
            let panic =
                std::panic::catch_unwind(|| spawn_blocking(move || drop(held))).unwrap_err();
            assert!(
                panic
                    .downcast_ref::<String>()
                    .unwrap()
                    .contains("can't spawn")
            );
            assert_eq!(Arc::strong_count(&witness), 1);
        }
    });
}

/// Offloads a job that outlasts the allowance, at a site that spins for as long as it may.
fn offload_from_a_spinning_site() -> JoinHandle<()> {
    let line = Line::below(1);
    let job = spawn_blocking(|| thread::sleep(Duration::from_millis(5)));
    line.site(Kind::PoolJoin).inspect(|site| {
        site.set_rule(Rule {
            spin: Some(Duration::MAX),
            mode: None,
        })
    });
    job
}

#[test]
fn an_executor_of_the_callers_own_inside_a_task_is_woken() {
    struct Tell(mpsc::Sender<()>);
    impl Wake for Tell {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    on_each_runtime(|| async {
        // Enough to spend the task's cooperative budget, which nothing renews here.
        for round in 0..300 {
            let (tell, told) = mpsc::channel();
            let waker = Arc::new(Tell(tell)).into();
            let mut job = match round {
                0..3 => offload_from_a_spinning_site(),
                _ => spawn_blocking(|| ()),
            };
            while Pin::new(&mut job)
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
            {
                told.recv().unwrap();
            }
        }
    });
}

#[test]
fn a_task_moves_to_another_worker_if_its_own_is_blocked() {
    guarded(|| {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .build()
            .unwrap();
        let task = || async {
            let (tell, told) = mpsc::channel();
            let job = offload_from_a_spinning_site();
            let neighbour = tokio::spawn(async move { told.recv().unwrap() });
            job.await.unwrap();
            tell.send(()).unwrap();
            neighbour.await.unwrap();
        };
        for _ in 0..3 {
            // Lets both workers fall asleep, so that one of them is left waiting on the driver.
            thread::sleep(Duration::from_millis(5));
            runtime.block_on(runtime.spawn(task())).unwrap();
        }
    });
}
