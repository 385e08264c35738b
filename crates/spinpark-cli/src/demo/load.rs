//! Running the service, and putting load on it.

use std::hint::black_box;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{self, Runtime};

/// The service, whichever primitives it is built on.
pub trait Service: Default + Send + Sync + 'static {
    /// Answers the request that `seed` stands for.
    fn handle(
        self: Arc<Self>,
        seed: u64,
        storage: Storage,
    ) -> impl Future<Output = Result<u64>> + Send;
    /// The body of the service's background thread.
    fn work(&self);
    /// Makes [`Service::work`] return.
    fn close(&self);
}

/// Where the service reads what its cache lacks.
#[derive(Clone, Copy)]
pub enum Storage {
    /// About a microsecond of work, like a read from the page cache.
    Fast,
    /// The same after a millisecond asleep, like a read from a disk.
    Slow,
}

/// How requests arrive.
#[derive(Clone, Copy)]
pub enum Arrivals {
    /// One client for each worker, which sends its next request as soon as it has an answer.
    FlatOut,
    /// At random, this many a second, whether or not the service keeps up.
    Paced(f64),
}

/// A service with its runtime and its background thread, until it is dropped.
pub struct Running<S: Service> {
    runtime: Runtime,
    service: Arc<S>,
    background: Option<JoinHandle<()>>,
}

impl Storage {
    /// Blocks until it has the record for `key`.
    pub fn read(self, key: u64) -> u64 {
        if let Self::Slow = self {
            thread::sleep(Duration::from_millis(1));
        }
        let mut page = [0; 16 << 10];
        fastrand::Rng::with_seed(key).fill(&mut page);
        u64::from(black_box(&page)[0])
    }
}

impl<S: Service> Running<S> {
    /// Starts the service on a runtime with this many workers.
    pub fn start(workers: usize) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(workers).enable_all().build()?;
        let service = Arc::new(S::default());
        let shared = Arc::clone(&service);
        let background = Some(thread::Builder::new().spawn(move || shared.work())?);
        Ok(Self {
            runtime,
            service,
            background,
        })
    }

    /// Sends requests for `length`, and returns the latency of each once all are answered.
    pub fn load(
        &self,
        arrivals: Arrivals,
        storage: Storage,
        length: Duration,
        seed: u64,
    ) -> Result<Vec<Duration>> {
        let random = fastrand::Rng::with_seed(seed);
        let end = Instant::now() + length;
        match arrivals {
            Arrivals::FlatOut => Ok(self.join(self.flat_out(storage, end, random))?.concat()),
            Arrivals::Paced(rate) => self.join(self.paced(rate, storage, end, random)),
        }
    }

    /// Starts clients that each send a request, rest, and send another, until the service is
    /// dropped. They slow down with the machine, so nothing piles up however long they run.
    pub fn start_clients(&self, clients: usize, rest: Duration) {
        for _ in 0..clients {
            let service = Arc::clone(&self.service);
            self.runtime.spawn(async move {
                let request = || Arc::clone(&service).handle(fastrand::u64(..), Storage::Fast);
                // A request fails when the runtime shuts down under it.
                while black_box(request().await).is_ok() {
                    tokio::time::sleep(rest).await;
                }
            });
        }
    }

    /// The service's runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    fn flat_out(
        &self,
        storage: Storage,
        end: Instant,
        mut random: fastrand::Rng,
    ) -> Tasks<Vec<Duration>> {
        let client = |_| {
            let (service, mut random) = (Arc::clone(&self.service), random.fork());
            self.runtime.spawn(async move {
                let mut latencies = Vec::new();
                loop {
                    let sent = Instant::now();
                    black_box(Arc::clone(&service).handle(random.u64(..), storage).await?);
                    latencies.push(sent.elapsed());
                    if sent >= end {
                        return Ok(latencies);
                    }
                }
            })
        };
        (0..self.runtime.metrics().num_workers())
            .map(client)
            .collect()
    }

    /// Latency runs from when a request was due, so a service that falls behind cannot hide it.
    fn paced(
        &self,
        rate: f64,
        storage: Storage,
        end: Instant,
        mut random: fastrand::Rng,
    ) -> Tasks<Duration> {
        let mut requests = Vec::new();
        let mut due = Instant::now();
        loop {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let request = Arc::clone(&self.service).handle(random.u64(..), storage);
            requests.push(self.runtime.spawn(async move {
                black_box(request.await?);
                Ok(due.elapsed())
            }));
            due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / rate);
            if due >= end {
                return requests;
            }
        }
    }

    fn join<T>(&self, tasks: Tasks<T>) -> Result<Vec<T>> {
        let results = tasks.into_iter().map(|task| self.runtime.block_on(task)?);
        results.collect()
    }
}

type Tasks<T> = Vec<tokio::task::JoinHandle<Result<T>>>;

impl<S: Service> Drop for Running<S> {
    fn drop(&mut self) {
        self.service.close();
        if let Some(background) = self.background.take() {
            // Its panic, if any, has been printed already.
            let _ = background.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::demo::{adaptive, stock};

    fn answers<S: Service>() -> Vec<u64> {
        let running = Running::<S>::start(2).unwrap();
        let request = |seed| Arc::clone(&running.service).handle(seed, Storage::Fast);
        let tasks = (0..400).map(|seed| running.runtime.spawn(request(seed)));
        running.join(tasks.collect()).unwrap()
    }

    #[test]
    fn both_builds_of_the_service_give_the_same_answers() {
        assert_eq!(answers::<stock::Catalog>(), answers::<adaptive::Catalog>());
    }
}
