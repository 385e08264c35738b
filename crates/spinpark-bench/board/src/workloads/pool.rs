//! Tasks that offload jobs to a blocking pool.

use std::time::{Duration, Instant};

use crate::meter::Lap;
use crate::round::{Round, Task};
use crate::row::Shape;

/// A pool for blocking jobs.
pub trait Pool: 'static {
    /// Starts `job`, and returns a future of its result.
    #[track_caller]
    fn offload(job: impl FnOnce() -> u64 + Send + 'static) -> impl Future<Output = u64> + Send;
}

/// The workload for a pool, given how to start a job and how to await its handle.
#[macro_export]
macro_rules! pool {
    (|$job:ident| $start:expr, |$handle:ident| $finish:expr) => {{
        struct Entrant;
        impl $crate::workloads::pool::Pool for Entrant {
            #[inline]
            fn offload(
                $job: impl FnOnce() -> u64 + Send + 'static,
            ) -> impl Future<Output = u64> + Send {
                let $handle = $start;
                async move { $finish }
            }
        }
        $crate::workloads::pool::run::<Entrant>
    }};
}

/// Runs one round.
pub fn run<P: Pool>(round: &'static Round) {
    let background = || -> Task { Box::pin(async move { drop(submit::<P>(round, 0).await) }) };
    match round.load().shape {
        Shape::TimerBeside => round.on_tasks([background(), Box::pin(timer(round))]),
        Shape::SocketBeside => {
            let runtime = round.runtime(tokio::runtime::Builder::build);
            let offloading = runtime.spawn(background());
            super::tcp::echo(round, &runtime);
            runtime
                .block_on(offloading)
                .expect("a panic ends the process");
        }
        _ => round.on_tasks((0..round.load().threads).map(|task| -> Task {
            Box::pin(async move {
                submit::<P>(round, task).await.finish();
            })
        })),
    }
}

/// Starts a batch of jobs and awaits them all, over and over. Each job is an operation.
async fn submit<P: Pool>(round: &'static Round, task: usize) -> Lap<'static> {
    let batch = round.load().width as u64;
    // Beside a timer or a socket the gaps are theirs, and this loop is tight.
    let rests = round.load().shape == Shape::Plain;
    let (mut hold, mut gap, mut lap) = (round.hold(task), round.gap(task), round.meter.lap());
    let mut started = Vec::new();
    while lap.next_batch(batch) {
        if rests {
            gap.spend_in_task().await;
        }
        let start = lap.start();
        started.extend((0..batch).map(|answer| P::offload(hold.job(answer))));
        for (answer, job) in (0..).zip(started.drain(..)) {
            assert_eq!(job.await, answer, "the pool mixed up two results");
        }
        lap.stop(start);
    }
    lap
}

/// Sleeps for a millisecond at a time, and records how late it wakes.
async fn timer(round: &'static Round) {
    let mut lap = round.meter.lap();
    while lap.next() {
        let due = Instant::now() + Duration::from_millis(1);
        tokio::time::sleep_until(due.into()).await;
        lap.waited(due.elapsed());
    }
    lap.finish();
}
