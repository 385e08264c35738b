//! The libraries that spinpark is measured against.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use crate::field::{DOTNET, Field};
use crate::row::{Host, Metric, Primitive, Row, Shape};
use crate::workloads::monitor::{Built, Monitor};
use crate::workloads::{self, handoff};
use crate::{async_lock, barrier, block_on, channel, fs, lock, monitor, pool};

pub(crate) fn enter(field: &mut Field) {
    locks(field);
    handoffs(field);
    channels(field);
    offloading(field);
    tasks(field);
    field.peer(
        Primitive::Pacer,
        "fixed-count",
        workloads::calibration::run::<FixedCount>,
    );

    use Primitive::{Barrier, Countdown, Event, RwLock, Semaphore, SpinLock};
    for primitive in [Event, Semaphore, Countdown, Barrier, SpinLock, RwLock] {
        field.reference(primitive, DOTNET, None, |row| {
            row.has_goal_against(DOTNET)
                || matches!(
                    (row.load.primitive, row.host),
                    (Event | Semaphore, Host::Crowded)
                )
        });
    }
}

fn locks(field: &mut Field) {
    use Primitive::{FairMutex, Mutex, RwLock, SpinLock};
    // A mutex is what a user would take in place of a spin lock, and the bar where spinning fails.
    for primitive in [Mutex, SpinLock] {
        field.peer(
            primitive,
            "std",
            lock!(std::sync::Mutex<u64>, |lock| lock.lock().unwrap()),
        );
        field.peer(
            primitive,
            "parking_lot",
            lock!(parking_lot::Mutex<u64>, |lock| lock.lock()),
        );
    }
    field.peer(Mutex, "usync", lock!(usync::Mutex<u64>, |lock| lock.lock()));
    field.peer(
        SpinLock,
        "spin",
        lock!(spin::mutex::SpinMutex<u64>, |lock| lock.lock()),
    );
    field.peer(
        FairMutex,
        "parking_lot",
        lock!(parking_lot::FairMutex<u64>, |lock| lock.lock()),
    );

    field.peer(
        RwLock,
        "std",
        lock!(
            std::sync::RwLock<u64>,
            |lock| lock.write().unwrap(),
            lock.read().unwrap()
        ),
    );
    field.peer(
        RwLock,
        "parking_lot",
        lock!(parking_lot::RwLock<u64>, |lock| lock.write(), lock.read()),
    );
    field.peer(
        RwLock,
        "usync",
        lock!(usync::RwLock<u64>, |lock| lock.write(), lock.read()),
    );
    field.peer(
        RwLock,
        "ShardedLock",
        lock!(
            crossbeam_utils::sync::ShardedLock<u64>,
            |lock| lock.write().unwrap(),
            lock.read().unwrap()
        ),
    );
}

fn handoffs(field: &mut Field) {
    fn built_from<M: Monitor>(field: &mut Field, name: &str) {
        field.peer(Primitive::Condvar, name, handoff::semaphore::<Built<M>>);
        field.peer(Primitive::Semaphore, name, handoff::semaphore::<Built<M>>);
        field.peer(Primitive::Event, name, handoff::event::<Built<M>, Built<M>>);
        field.peer(Primitive::Countdown, name, handoff::countdown::<Built<M>>);
    }
    monitor!(ParkingLotMonitor, parking_lot);
    monitor!(UsyncMonitor, usync);
    built_from::<StdMonitor>(field, "std");
    built_from::<ParkingLotMonitor>(field, "parking_lot");
    built_from::<UsyncMonitor>(field, "usync");

    // usync's barrier panics under these loads.
    field.peer(Primitive::Barrier, "std", barrier!(std::sync::Barrier));
    field.peer(
        Primitive::Barrier,
        "hurdles",
        workloads::barrier::run::<hurdles::Barrier>,
    );

    field.peer(
        Primitive::BlockOn,
        "futures",
        block_on!(futures_executor::block_on),
    );
    field.peer(
        Primitive::BlockOn,
        "futures-lite",
        block_on!(futures_lite::future::block_on),
    );
}

fn channels(field: &mut Field) {
    use std::sync::mpsc;

    use Primitive::Channel;
    use crossbeam_channel as crossbeam;
    type Array = crossfire::mpmc::Array<u64>;
    fn crossfire_bounded(capacity: usize) -> (crossfire::MTx<Array>, crossfire::MRx<Array>) {
        // Its documented way to stop spinning on one CPU.
        crossfire::detect_backoff_cfg();
        crossfire::mpmc::bounded_blocking(capacity)
    }
    field.peer(
        Channel,
        "std",
        channel!(
            mpsc::sync_channel,
            mpsc::SyncSender<u64>,
            mpsc::Receiver<u64>
        ),
    );
    field.peer(
        Channel,
        "crossbeam",
        channel!(
            crossbeam::bounded,
            crossbeam::Sender<u64>,
            crossbeam::Receiver<u64>
        ),
    );
    field.peer(
        Channel,
        "crossfire",
        channel!(
            crossfire_bounded,
            crossfire::MTx<Array>,
            crossfire::MRx<Array>
        ),
    );
    field.peer(
        Channel,
        "kanal",
        channel!(kanal::bounded, kanal::Sender<u64>, kanal::Receiver<u64>),
    );
    field.peer(
        Channel,
        "flume",
        channel!(flume::bounded, flume::Sender<u64>, flume::Receiver<u64>),
    );
}

fn offloading(field: &mut Field) {
    use Primitive::{Fs, Pool};
    field.peer(
        Pool,
        "tokio",
        pool!(|job| tokio::task::spawn_blocking(job), |handle| handle
            .await
            .unwrap()),
    );
    field.peer(
        Pool,
        "blocking",
        pool!(|job| blocking::unblock(job), |handle| handle.await),
    );
    // Without the await between calls, only the first would cost anything.
    let in_place = pool!(|job| tokio::task::block_in_place(job), |answer| {
        tokio::task::yield_now().await;
        answer
    });
    field.reference(Pool, "block_in_place", Some(in_place), is_one_job_at_a_time);

    field.peer(Fs, "tokio", fs!(tokio::fs));
    field.peer(Fs, "blocking", workloads::fs::run::<Unblock>);
}

fn is_one_job_at_a_time(row: &Row) -> bool {
    let load = &row.load;
    (load.shape, load.threads, load.width) == (Shape::Plain, 1, 1)
        && (row.host, row.metric) == (Host::Free, Metric::Time)
}

fn tasks(field: &mut Field) {
    use Primitive::{AsyncMutex, AsyncRwLock, AsyncSemaphore};
    field.peer(
        Primitive::Runtime,
        "tokio",
        workloads::runtime::run::<PlainTokio>,
    );

    field.peer(
        AsyncMutex,
        "tokio",
        async_lock!(tokio::sync::Mutex<()>, |_| (), lock),
    );
    field.peer(
        AsyncMutex,
        "futures",
        async_lock!(futures_util::lock::Mutex<()>, |_| (), lock),
    );
    field.peer(
        AsyncMutex,
        "async-lock",
        async_lock!(::async_lock::Mutex<()>, |_| (), lock),
    );

    field.peer(
        AsyncRwLock,
        "tokio",
        async_lock!(tokio::sync::RwLock<()>, |_| (), read, write),
    );
    field.peer(
        AsyncRwLock,
        "async-lock",
        async_lock!(::async_lock::RwLock<()>, |_| (), read, write),
    );

    field.peer(
        AsyncSemaphore,
        "tokio",
        async_lock!(tokio::sync::Semaphore, |permits| permits, acquire),
    );
    field.peer(
        AsyncSemaphore,
        "async-lock",
        async_lock!(::async_lock::Semaphore, |permits| permits, acquire),
    );
}

#[derive(Default)]
struct StdMonitor(std::sync::Mutex<usize>, std::sync::Condvar);

impl Monitor for StdMonitor {
    fn update<R>(&self, change: impl FnOnce(&mut usize) -> R) -> R {
        change(&mut self.0.lock().unwrap())
    }

    fn wait_until(&self, pass: impl Fn(&mut usize) -> bool) {
        drop(
            self.1
                .wait_while(self.0.lock().unwrap(), |value| !pass(value)),
        );
    }

    fn notify_one(&self) {
        self.1.notify_one();
    }

    fn notify_all(&self) {
        self.1.notify_all();
    }
}

impl workloads::barrier::Barrier for hurdles::Barrier {
    fn new(threads: usize) -> Self {
        Self::new(threads)
    }

    fn wait(&mut self) {
        Self::wait(self);
    }
}

/// std's calls on the `blocking` crate's pool, as async-fs makes them.
struct Unblock;

impl workloads::fs::Fs for Unblock {
    async fn len(file: &Path) -> io::Result<u64> {
        let file = file.to_owned();
        Ok(blocking::unblock(move || file.metadata()).await?.len())
    }

    async fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
        let folder = folder.to_owned();
        blocking::unblock(move || workloads::fs::list(&folder)).await
    }
}

struct PlainTokio;

impl workloads::runtime::Service for PlainTokio {
    type Tx = mpsc::Sender<u64>;
    type Rx = mpsc::Receiver<u64>;

    fn build(builder: &mut Builder) -> io::Result<Runtime> {
        builder.build()
    }

    fn channel() -> (Self::Tx, Self::Rx) {
        mpsc::channel(1)
    }

    fn send(tx: &Self::Tx, message: u64) {
        tx.try_send(message).expect("the channel is empty");
    }

    fn recv(rx: &mut Self::Rx) -> Option<u64> {
        rx.blocking_recv()
    }

    fn recv_async(rx: &mut Self::Rx) -> impl Future<Output = Option<u64>> + Send {
        rx.recv()
    }
}

/// A pause count chosen once, on a processor whose pause takes 13 ns.
struct FixedCount;

impl workloads::calibration::Pacer for FixedCount {
    fn pauses(budget: Duration, _: impl FnMut()) -> u64 {
        budget.as_nanos() as u64 / 13
    }
}
