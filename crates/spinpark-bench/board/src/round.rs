//! One round of one row, as the driver orders it and as a workload sees it.

use std::path::PathBuf;
use std::sync::Barrier;

use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};

use crate::inputs::{Cursor, Rare, Table};
use crate::meter::{Meter, Phases};
use crate::row::Load;

/// What the driver sends to an entrant's process, as one line of JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub load: Load,
    pub phases: Phases,
    pub hold: Table,
    pub gap: Table,
    pub rare: Table,
    pub steps_per_ns: f64,
    /// For any other choice that a workload makes.
    pub seed: u64,
    /// The root of the file tree, on rows that need one.
    pub files: Option<PathBuf>,
}

/// A round in progress: its load, its inputs and its meter.
pub struct Round {
    pub(crate) order: Order,
    pub(crate) meter: Meter,
}

impl Round {
    /// Tasks need `'static` borrows, and a process runs few rounds, so each is leaked.
    pub(crate) fn leak(order: Order) -> &'static Self {
        Box::leak(Box::new(Self {
            meter: Meter::new(order.phases),
            order,
        }))
    }

    pub(crate) fn load(&self) -> &Load {
        &self.order.load
    }

    pub(crate) fn hold(&'static self, thread: usize) -> Cursor {
        Cursor::new(&self.order.hold, thread)
    }

    pub(crate) fn gap(&'static self, thread: usize) -> Cursor {
        Cursor::new(&self.order.gap, thread)
    }

    pub(crate) fn rare(&'static self, thread: usize) -> Rare {
        Rare::new(Cursor::new(&self.order.rare, thread))
    }

    /// Runs `body` on a thread for each of `parts` until the round is over; sums the results.
    pub(crate) fn on_threads<P: Send>(
        &self,
        parts: impl IntoIterator<Item = P>,
        body: impl Fn(usize, P) -> u64 + Sync,
    ) -> u64 {
        let body = &body;
        let jobs = parts.into_iter().enumerate();
        self.run_jobs(
            jobs.map(|(i, part)| Box::new(move || body(i, part)) as Job<'_>)
                .collect(),
        )
    }

    /// Not generic, so that the thread machinery is compiled once.
    fn run_jobs(&self, jobs: Vec<Job<'_>>) -> u64 {
        let start = &Barrier::new(jobs.len() + 1);
        std::thread::scope(|scope| {
            let spawn = |job| {
                scope.spawn(move || {
                    let job: Job<'_> = job;
                    start.wait();
                    job()
                })
            };
            let threads: Vec<_> = jobs.into_iter().map(spawn).collect();
            start.wait();
            self.meter.conduct();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a panic ends the process"))
                .sum()
        })
    }

    /// Runs `tasks` on a plain tokio runtime until the round is over.
    pub(crate) fn on_tasks(&self, tasks: impl IntoIterator<Item = Task>) {
        let runtime = self.runtime(Builder::build);
        let handles: Vec<_> = tasks.into_iter().map(|task| runtime.spawn(task)).collect();
        self.meter.conduct();
        for handle in handles {
            runtime.block_on(handle).expect("a panic ends the process");
        }
    }

    pub(crate) fn runtime(&self, build: fn(&mut Builder) -> std::io::Result<Runtime>) -> Runtime {
        build(
            Builder::new_multi_thread()
                .worker_threads(self.load().workers)
                .enable_all(),
        )
        .expect("the runtime starts")
    }
}

type Job<'a> = Box<dyn FnOnce() -> u64 + Send + 'a>;

/// Boxed, so that tokio's task machinery is compiled once.
pub(crate) type Task = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;
