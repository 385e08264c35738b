//! The least that a hand-off can cost: one word, polled for ever, with no way to sleep.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::field::Field;
use crate::row::{Primitive, Row};
use crate::workloads::handoff::{self, Semaphore};

pub(crate) fn enter(field: &mut Field) {
    use Primitive::{Channel, Condvar, Event, Semaphore};
    let is_bare_ping_pong = |row: &Row| row.name.ends_with(".handoff");
    for primitive in [Channel, Condvar, Event, Semaphore] {
        let workload = handoff::semaphore::<Flag>;
        field.reference(primitive, "limit", Some(workload), is_bare_ping_pong);
    }
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Semaphore for Flag {
    #[inline]
    fn release(&self) {
        // Release: pairs with `acquire`.
        self.0.store(true, Release);
    }

    /// Polling with a write fetches the line once, where a load and then a store fetch it twice.
    #[inline]
    fn acquire(&self) {
        let take = || self.0.compare_exchange(true, false, Acquire, Relaxed);
        while take().is_err() {
            std::hint::spin_loop();
        }
    }
}
