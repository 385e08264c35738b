//! spinpark's entrant for each primitive.

use std::time::Duration;

use spinpark::channel::{Receiver, Sender, bounded};
use spinpark::tokio::BuilderExt;
use spinpark::tokio::sync;
use spinpark_board::field::Field;
use spinpark_board::row::Primitive;
use spinpark_board::tokio::runtime::{Builder, Runtime};
use spinpark_board::workloads::monitor::Built;
use spinpark_board::workloads::{calibration, handoff, runtime};
use spinpark_board::{async_lock, barrier, block_on, channel, fs, lock, monitor, pool};
use spinpark_core::pause::{Pace, YIELD_NANOS};
use spinpark_core::sys;

pub fn field() -> Field {
    let mut field = Field::of_peers(crate::setting::apply);
    field.spinpark(
        Primitive::FairMutex,
        lock!(spinpark::FairMutex<u64>, |lock| lock.lock()),
    );
    field.spinpark(
        Primitive::RwLock,
        lock!(spinpark::RwLock<u64>, |lock| lock.write(), lock.read()),
    );
    field.spinpark(
        Primitive::Mutex,
        lock!(spinpark::Mutex<u64>, |lock| lock.lock()),
    );
    field.spinpark(
        Primitive::SpinLock,
        lock!(spinpark::SpinLock<u64>, |lock| lock.lock()),
    );
    field.spinpark(Primitive::Semaphore, handoff::semaphore::<Semaphore>);
    field.spinpark(Primitive::Event, handoff::event::<Event, Countdown>);
    field.spinpark(Primitive::Countdown, handoff::countdown::<Countdown>);
    field.spinpark(Primitive::Barrier, barrier!(spinpark::Barrier));
    field.spinpark(Primitive::BlockOn, block_on!(spinpark::block_on));
    field.spinpark(Primitive::Condvar, handoff::semaphore::<Built<Monitor>>);
    field.spinpark(
        Primitive::Pool,
        pool!(|job| spinpark::tokio::task::spawn_blocking(job), |handle| {
            handle.await.unwrap()
        }),
    );
    field.spinpark(
        Primitive::AsyncMutex,
        async_lock!(sync::Mutex<()>, |_| (), lock),
    );
    field.spinpark(
        Primitive::AsyncRwLock,
        async_lock!(sync::RwLock<()>, |_| (), read, write),
    );
    field.spinpark(
        Primitive::AsyncSemaphore,
        async_lock!(sync::Semaphore, |permits| permits, acquire),
    );
    field.spinpark(
        Primitive::Channel,
        channel!(bounded, Sender<u64>, Receiver<u64>),
    );
    field.spinpark(Primitive::Fs, fs!(spinpark::tokio::fs));
    field.spinpark(Primitive::Runtime, runtime::run::<Adaptive>);
    field.spinpark(Primitive::Pacer, calibration::run::<Calibrated>);
    field
}

monitor!(Monitor, spinpark);

struct Semaphore(spinpark::Semaphore);

impl Default for Semaphore {
    fn default() -> Self {
        Self(spinpark::Semaphore::new(0))
    }
}

impl handoff::Semaphore for Semaphore {
    #[inline]
    fn release(&self) {
        self.0.add_permits(1);
    }

    #[inline]
    fn acquire(&self) {
        self.0.acquire().forget();
    }
}

#[derive(Default)]
struct Event(spinpark::Event);

impl handoff::Event for Event {
    #[inline]
    fn set(&self) {
        self.0.set();
    }

    #[inline]
    fn reset(&self) {
        self.0.reset();
    }

    #[inline]
    fn wait(&self) {
        self.0.wait();
    }
}

struct Countdown(spinpark::Countdown);

impl Default for Countdown {
    fn default() -> Self {
        Self(spinpark::Countdown::new(0))
    }
}

impl handoff::Countdown for Countdown {
    #[inline]
    fn arm(&self, count: usize) {
        self.0.add(count);
    }

    #[inline]
    fn signal(&self) {
        self.0.signal();
    }

    #[inline]
    fn wait(&self) {
        self.0.wait();
    }
}

/// Warm workers, reached through spinpark's channel.
struct Adaptive;

impl runtime::Service for Adaptive {
    type Tx = Sender<u64>;
    type Rx = Receiver<u64>;

    fn build(builder: &mut Builder) -> std::io::Result<Runtime> {
        builder.build_adaptive()
    }

    fn channel() -> (Self::Tx, Self::Rx) {
        bounded(1)
    }

    fn send(tx: &Self::Tx, message: u64) {
        tx.try_send(message).expect("the channel is empty");
    }

    fn recv(rx: &mut Self::Rx) -> Option<u64> {
        rx.recv().ok()
    }

    async fn recv_async(rx: &mut Self::Rx) -> Option<u64> {
        rx.recv_async().await.ok()
    }
}

/// spinpark's calibration, pointed at a simulated pause.
struct Calibrated;

impl calibration::Pacer for Calibrated {
    fn pauses(budget: Duration, pause: impl FnMut()) -> u64 {
        let pace = Pace::measure_with(pause, sys::now, sys::cpu).unwrap_or(Pace::SAFE);
        pace.pauses((budget.as_nanos() as u64 / YIELD_NANOS) as u32, &mut 0)
    }
}
