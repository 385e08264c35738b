//! Running blocking code from a task, without a sleep on either side when the job is short.

mod allowance;
mod backlog;
mod error;
mod handle;
mod job;
mod pool;
mod registry;
mod runner;

use std::panic::Location;

pub use error::JoinError;
pub use handle::JoinHandle;

/// Runs `work` on a thread where blocking is acceptable. Choose it wherever you would call
/// [`tokio::task::spawn_blocking`]; it gains most when jobs take microseconds and come often.
///
/// The threads are the runtime's own blocking threads, so its settings apply, the job runs in its
/// context, shutdown waits for a job that has started, and paused time stands still meanwhile. A
/// panic in the job comes back as a [`JoinError`]. At the cap on threads, these jobs and tokio's own
/// take turns of some milliseconds, and are not in one order.
///
/// The calling line is two sites. At `pool_idle` the thread spins for a next job before it goes back
/// to tokio. At `pool_join` the task spins for the result, and yields to its worker's other tasks
/// after 4 µs. Beside other workers, a run of quicker results may take 32 µs before it yields.
///
/// # Panics
///
/// Outside a tokio runtime, or if the OS refuses the first blocking thread.
///
/// ```
/// # use spinpark_tokio::task::spawn_blocking;
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let exists = spawn_blocking(|| std::path::Path::new(".").exists()).await.unwrap();
/// assert!(exists);
/// # });
/// ```
#[inline]
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    spawn_blocking_at(Location::caller(), work)
}

/// As [`spawn_blocking`], for a caller whose line was noted earlier.
#[inline]
#[track_caller]
pub(crate) fn spawn_blocking_at<F, R>(
    location: &'static Location<'static>,
    work: F,
) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let (job, promise) = job::new(location, work);
    submit(job);
    JoinHandle::new(promise, location)
}

#[track_caller]
fn submit(job: job::Job) {
    if let Some(start) = registry::with_pool(|pool| pool.submit(job)) {
        start.launch();
    }
}

/// The pool without tokio's threads beneath it, for the loom models.
#[cfg(spinpark_loom)]
pub mod model {
    pub use super::pool::{Pool, Start};

    /// As `spawn_blocking`, on `pool`.
    pub fn spawn_on<R: Send + 'static>(
        pool: &std::sync::Arc<Pool>,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> super::JoinHandle<R> {
        let location = std::panic::Location::caller();
        let (job, promise) = super::job::new(location, work);
        pool.submit(job).into_iter().for_each(Start::launch);
        super::JoinHandle::new(promise, location)
    }
}
