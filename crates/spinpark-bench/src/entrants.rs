//! spinpark's entrant for each primitive.

use std::time::Duration;

use spinpark_board::field::Field;
use spinpark_board::row::Primitive;
use spinpark_board::workloads::monitor::Built;
use spinpark_board::workloads::{calibration, handoff};
use spinpark_board::{lock, monitor, pool};
use spinpark_core::pause::{Pace, YIELD_NANOS};
use spinpark_core::sys;

pub fn field() -> Field {
    let mut field = Field::of_peers(crate::setting::apply);
    field.spinpark(
        Primitive::Mutex,
        lock!(spinpark::Mutex<u64>, |lock| lock.lock()),
    );
    field.spinpark(Primitive::Condvar, handoff::semaphore::<Built<Monitor>>);
    field.spinpark(
        Primitive::Pool,
        pool!(|job| spinpark::tokio::task::spawn_blocking(job), |handle| {
            handle.await.unwrap()
        }),
    );
    field.spinpark(Primitive::Pacer, calibration::run::<Calibrated>);
    field
}

monitor!(Monitor, spinpark);

/// spinpark's calibration, pointed at a simulated pause.
struct Calibrated;

impl calibration::Pacer for Calibrated {
    fn pauses(budget: Duration, pause: impl FnMut()) -> u64 {
        let pace = Pace::measure_with(pause, sys::now, sys::cpu).unwrap_or(Pace::SAFE);
        pace.pauses((budget.as_nanos() as u64 / YIELD_NANOS) as u32, &mut 0)
    }
}
