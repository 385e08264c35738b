//! The countdown: a gate with checked arithmetic.

use std::fmt;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, deadline_after};

use crate::gate::Gate;

/// A count of unfinished jobs, which threads can wait to reach zero. Choose it to gather work that
/// was fanned out; if the workers have to wait for each other, choose a [`Barrier`](crate::Barrier).
///
/// Reaching zero releases every thread that is waiting at that moment, and shows it what each
/// signaller wrote before. An [`add`](Countdown::add) then starts a new round, and may follow at
/// once. A waiter may free the countdown as soon as its wait returns: the last
/// [`signal`](Countdown::signal) does not touch it again.
///
/// ```
/// # use spinpark_sync::Countdown;
/// static LOADING: Countdown = Countdown::new(3);
///
/// for _ in 0..3 {
///     std::thread::spawn(|| LOADING.signal());
/// }
/// LOADING.wait();
/// assert_eq!(LOADING.count(), 0);
/// ```
pub struct Countdown {
    gate: Gate,
}

impl Countdown {
    /// The highest count.
    pub const MAX: usize = u32::MAX as usize;

    /// A countdown that needs `count` signals. At zero, waiters pass.
    ///
    /// # Panics
    ///
    /// If `count` is above [`Countdown::MAX`].
    #[track_caller]
    pub const fn new(count: usize) -> Countdown {
        assert!(
            count <= Countdown::MAX,
            "a countdown cannot start above Countdown::MAX"
        );
        Countdown {
            gate: Gate::new(count as u32),
        }
    }

    /// How many signals it still needs. It never waits.
    #[inline]
    pub fn count(&self) -> usize {
        self.gate.count() as usize
    }

    /// Raises the count by `jobs`. From zero, that starts a new round.
    ///
    /// # Panics
    ///
    /// If the count would exceed [`Countdown::MAX`]. It is then unchanged.
    #[inline]
    #[track_caller]
    pub fn add(&self, jobs: usize) {
        if let Err(count) = self.gate.update(|count| raised(count, jobs)) {
            overflow(count, jobs);
        }
    }

    /// Joins the round under way: as [`add`](Countdown::add), but if the count has reached zero it
    /// stays there, and the result is `false`.
    ///
    /// # Panics
    ///
    /// If the count would exceed [`Countdown::MAX`]. It is then unchanged.
    #[inline]
    #[track_caller]
    #[must_use = "the round may be over"]
    pub fn try_add(&self, jobs: usize) -> bool {
        match self
            .gate
            .update(|count| raised(count, jobs).filter(|_| count != 0))
        {
            Ok(_) => true,
            Err(0) => false,
            Err(count) => overflow(count, jobs),
        }
    }

    /// Lowers the count by one, and returns whether this call brought it to zero.
    ///
    /// # Panics
    ///
    /// If the count is zero. It stays zero.
    #[inline]
    #[track_caller]
    pub fn signal(&self) -> bool {
        self.signal_many(1)
    }

    /// Lowers the count by `jobs`, and returns whether this call brought it to zero.
    ///
    /// # Panics
    ///
    /// If the count is below `jobs`. It is then unchanged.
    #[inline]
    #[track_caller]
    pub fn signal_many(&self, jobs: usize) -> bool {
        match self
            .gate
            .update(|count| count.checked_sub(jobs.try_into().ok()?))
        {
            Ok(before) => jobs != 0 && before as usize == jobs,
            Err(count) => underflow(count, jobs),
        }
    }

    /// Blocks until the count is zero.
    #[inline]
    #[track_caller]
    pub fn wait(&self) {
        self.gate.pass(Kind::CountdownWait, || None);
    }

    /// Blocks until the count is zero, and returns `true`; or for `timeout`, and returns `false`.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.gate
            .pass(Kind::CountdownWait, || deadline_after(timeout))
    }

    /// Blocks until the count is zero, and returns `true`; or until `deadline`, and returns `false`.
    #[inline]
    #[track_caller]
    #[must_use = "the wait may have timed out"]
    pub fn wait_until(&self, deadline: Instant) -> bool {
        self.gate.pass(Kind::CountdownWait, || Some(deadline))
    }
}

#[inline]
fn raised(count: u32, jobs: usize) -> Option<u32> {
    count.checked_add(jobs.try_into().ok()?)
}

#[cold]
#[track_caller]
fn overflow(count: u32, jobs: usize) -> ! {
    panic!("cannot add {jobs} to a countdown at {count}: that exceeds Countdown::MAX")
}

#[cold]
#[track_caller]
fn underflow(count: u32, jobs: usize) -> ! {
    panic!("cannot take {jobs} from a countdown at {count}: it has more signals than jobs")
}

impl Default for Countdown {
    /// A countdown at zero.
    fn default() -> Countdown {
        Countdown::new(0)
    }
}

impl fmt::Debug for Countdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Countdown")
            .field("count", &self.count())
            .finish()
    }
}
