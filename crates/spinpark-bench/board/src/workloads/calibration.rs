//! What calibration buys: one spin-then-park wait, on processors with different pause lengths.
//!
//! The pause instruction is simulated by computing for its length. Entrants differ only in how
//! many pauses they make of a budget of 5 µs.

use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crossbeam_utils::sync::{Parker, Unparker};

use super::handoff::{Link, Shared, ring, share};
use crate::inputs::work;
use crate::round::Round;
use crate::row::Shape;

/// The spin budget of every wait on these rows.
pub(crate) const BUDGET: Duration = Duration::from_micros(5);

/// A way to turn a spin budget into a number of pauses.
pub trait Pacer {
    /// How many calls of `pause` to make for `budget`.
    fn pauses(budget: Duration, pause: impl FnMut()) -> u64;
}

/// Runs one round: bare spins, or a ping-pong that spins and then parks.
pub fn run<P: Pacer>(round: &'static Round) {
    if round.load().shape != Shape::SpinLength {
        return ring::<Paced<P>>(round);
    }
    let spin = Spin::new::<P>(round);
    round.on_threads([()], |_, ()| {
        let mut lap = round.meter.lap();
        let never = AtomicBool::new(false);
        while lap.next() {
            let start = lap.start();
            spin.until(std::hint::black_box(&never));
            lap.stop(start);
        }
        lap.finish()
    });
}

struct Spin {
    pauses: u64,
    steps_per_pause: u32,
}

impl Spin {
    fn new<P: Pacer>(round: &Round) -> Self {
        let steps_per_pause = (round.load().pause_ns * round.order.steps_per_ns)
            .round()
            .max(1.0) as u32;
        let mut state = 1;
        Self {
            pauses: P::pauses(BUDGET, || state = work(state, steps_per_pause)),
            steps_per_pause,
        }
    }

    fn until(&self, posted: &AtomicBool) {
        let mut state = 1;
        for _ in 0..self.pauses {
            if posted.load(Relaxed) {
                return;
            }
            state = work(state, self.steps_per_pause);
        }
    }
}

struct Paced<P>(PhantomData<P>);

impl<P: Pacer> Link for Paced<P> {
    type Tx = (Shared<AtomicBool>, Unparker);
    type Rx = (Shared<AtomicBool>, Parker, Spin);

    fn pair(round: &Round, thread: usize) -> (Self::Tx, Self::Rx) {
        let (tx, rx) = share(AtomicBool::new(false));
        let parker = Parker::new();
        let mut spin = Spin::new::<P>(round);
        if thread > 0 && !round.order.hold.asleep {
            // A side that computes its replies stays awake. Otherwise one slow wake-up would outlast
            // the other side's spin, and both would park from then on, whatever their pace.
            spin.pauses *= 100;
        }
        ((tx, parker.unparker().clone()), (rx, parker, spin))
    }

    fn post((posted, unparker): &Self::Tx) {
        // Release: pairs with the swap in `wait`.
        posted.store(true, Release);
        unparker.unpark();
    }

    fn wait((posted, parker, spin): &Self::Rx) {
        spin.until(posted);
        // Acquire: pairs with the store in `post`.
        while !posted.swap(false, Acquire) {
            parker.park();
        }
    }
}
