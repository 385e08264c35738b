//! One wait's budget and bookkeeping.
//!
//! A clock reading costs as much as a yield, and a short hand-off lasts only a few yields. So a
//! wait tells the time by counting its yields, and consults the clock about once a microsecond.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::os_yield;
use crate::pause::{Pace, YIELD_NANOS};
use crate::queue::Waiter;
use crate::site::Sample;
use crate::{Caller, Outcome, Reason, Site, control, sys};

const CLOCK_PERIOD: u64 = 1_000;

/// How far the clock may run ahead of the count before the rest is put down to preemption.
const MAX_DRIFT: u64 = 4 * CLOCK_PERIOD;

/// A wait is *lone* if its thread has had none for this long.
const LONE_NANOS: u64 = 500_000;

thread_local! {
    /// When this thread's last wait ended, of those that lasted long enough to read the clock.
    static LAST_END: Cell<u64> = const { Cell::new(0) };
}

/// How a wait's budget came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Grant {
    /// By a pin or a suspension: how the spin goes changes nothing.
    Fixed,
    /// By the site's threshold: the back-off hears how the spin goes.
    Trial,
    /// The back-off withheld it, and hears how long the wait was.
    Withheld,
}

/// A wait in progress at one site: it grants the spin, keeps the time, and records the result.
///
/// [`wait`](crate::wait()) and [`Waiting`](crate::Waiting) drive one. Use it directly only where
/// the sleeping is done by someone else, such as a runtime. Dropping it records nothing.
#[derive(Debug)]
#[must_use]
pub struct Wait {
    site: &'static Site,
    cpu: Option<usize>,
    pace: Pace,
    carry: u32,
    grant: Grant,
    /// Whether the site's back-off kept it from yielding to the OS, and so hears how long it was.
    yields_withheld: bool,
    /// The clock at the start, known from the first reading on; zero before.
    origin: u64,
    // Nanoseconds since the start:
    elapsed: u64,
    next_reading: u64,
    round_start: u64,
    round_end: u64,
    /// When the last signal came, if the waiter has parked.
    signalled: Option<u64>,
    /// How often the lock was released during the last sleep; one for anything but a lock.
    chances: u16,
    spin_nanos: u64,
    spin_yields: u64,
}

impl Wait {
    /// Starts a wait: looks up the site, the core and the budget.
    #[inline]
    pub fn begin(caller: Caller) -> Wait {
        let mut wait = Wait {
            site: caller.site(),
            cpu: None,
            pace: Pace::SAFE,
            carry: 0,
            grant: Grant::Fixed,
            yields_withheld: false,
            origin: 0,
            elapsed: 0,
            next_reading: CLOCK_PERIOD,
            round_start: 0,
            round_end: 0,
            signalled: None,
            chances: 1,
            spin_nanos: 0,
            spin_yields: 0,
        };
        wait.start_round();
        wait
    }

    /// Grants a budget from now on.
    #[inline]
    pub(super) fn start_round(&mut self) {
        self.cpu = sys::cpu();
        control::note_cpu(self.cpu);
        let (grant, budget) = self.budget();
        if budget > 0 {
            self.pace = Pace::of(self.cpu);
        }
        self.grant = grant;
        self.round_start = self.elapsed;
        self.round_end = self.elapsed + budget;
    }

    #[cfg(not(spinpark_loom))]
    #[inline]
    fn budget(&self) -> (Grant, u64) {
        match self.site.reason() {
            Reason::Off | Reason::Suspended(_) => (Grant::Fixed, 0),
            Reason::Pinned => (Grant::Fixed, self.threshold()),
            Reason::Learned if self.site.backoff.allows_spinning() => {
                (Grant::Trial, self.threshold())
            }
            Reason::Learned => (Grant::Withheld, 0),
        }
    }

    #[cfg(spinpark_loom)]
    fn budget(&self) -> (Grant, u64) {
        (Grant::Fixed, sys::model::budget())
    }

    #[inline]
    fn threshold(&self) -> u64 {
        self.site.threshold().as_nanos() as u64
    }

    fn park_price(&self) -> u64 {
        self.site.terms().park_price().as_nanos() as u64
    }

    /// The site.
    #[inline]
    pub fn site(&self) -> &'static Site {
        self.site
    }

    /// How long the wait has lasted, as of the last pause or [`Wait::catch_up`].
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.elapsed)
    }

    /// How much longer it may spin.
    #[inline]
    pub fn budget_left(&self) -> Duration {
        Duration::from_nanos(self.nanos_left())
    }

    #[inline]
    pub(super) fn nanos_left(&self) -> u64 {
        self.round_end.saturating_sub(self.elapsed)
    }

    #[inline]
    pub(super) fn nanos_into_round(&self) -> u64 {
        self.elapsed - self.round_start
    }

    /// Cuts the budget so that it ends by `deadline`.
    pub fn end_by(&mut self, deadline: Instant) {
        // A model's deadline passes only where the modelled futex says so.
        if self.nanos_left() > 0 && !cfg!(spinpark_loom) {
            let left = deadline
                .saturating_duration_since(Instant::now())
                .min(self.budget_left());
            self.round_end = self.elapsed + left.as_nanos() as u64;
        }
    }

    /// Spins for `yields` normalized yields, or as many as the budget still covers. Returns `false`,
    /// at once, if the budget is spent.
    #[inline]
    pub fn pause(&mut self, yields: u32) -> bool {
        let left = self.nanos_left();
        if left == 0 {
            return false;
        }
        let yields = yields.min(left.div_ceil(YIELD_NANOS) as u32);
        self.pace.run(yields, &mut self.carry);
        let counted = u64::from(yields) * YIELD_NANOS;
        self.spin_yields += u64::from(yields);
        self.spin_nanos += counted;
        self.elapsed += counted;
        if self.elapsed >= self.next_reading {
            self.catch_up_spinning();
        }
        true
    }

    /// Calls `attempt` once a yield until it succeeds or the budget is spent.
    #[inline]
    pub fn spin<T>(&mut self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        loop {
            let result = attempt();
            if result.is_some() || !self.pause(1) {
                return result;
            }
        }
    }

    /// Reads the clock. Call it before and after doing something else in the middle of a wait: that
    /// time comes out of the budget, but is not counted as spinning.
    pub fn catch_up(&mut self) {
        self.catch_up_to(sys::now());
    }

    fn catch_up_to(&mut self, now: u64) {
        if self.origin == 0 {
            self.origin = now - self.elapsed;
        }
        // The count stands where the clock is too coarse to show progress.
        self.elapsed = self.elapsed.max(now.saturating_sub(self.origin));
        self.next_reading = self.elapsed + CLOCK_PERIOD;
    }

    /// As [`Wait::catch_up`], but the time since the last reading went into polling.
    pub fn catch_up_spinning(&mut self) {
        self.spun_until(sys::now());
    }

    fn spun_until(&mut self, now: u64) {
        let counted = self.elapsed;
        self.catch_up_to(now);
        self.spin_nanos += (self.elapsed - counted).min(MAX_DRIFT);
    }

    /// Offers the CPU to another thread, where that has been measured to pay and the mode allows
    /// it. Returns whether it did.
    pub fn os_yield(&mut self) -> bool {
        let allowed = match self.site.reason() {
            Reason::Learned | Reason::Suspended(crate::Suspension::OneCpu) => true,
            Reason::Pinned => self.threshold() > 0,
            Reason::Off | Reason::Suspended(_) => false,
        };
        if !allowed || cfg!(spinpark_loom) {
            return false;
        }
        self.catch_up();
        self.os_yield_now(|| 0)
    }

    /// Calls [`Wait::os_yield`] now and then, if this wait may spin and it is a `good_time`. The clock
    /// reads `now`.
    ///
    /// Two threads that hand work to each other by spinning never sleep, and Linux may have a third
    /// that wakes on one of their CPUs wait out a whole time slice.
    #[inline]
    pub fn share_cpu(&mut self, now: u64, good_time: impl FnOnce() -> bool) {
        if self.nanos_left() > 0 && os_yield::courtesy_is_due(now) && good_time() {
            self.os_yield();
        }
    }

    /// As [`Wait::os_yield`], in any mode, when the clock has just been read.
    pub(super) fn os_yield_now(&mut self, well_spent: impl FnOnce() -> u64) -> bool {
        os_yield::if_it_pays(self.origin + self.elapsed, well_spent)
            .map(|now| self.spun_until(now))
            .is_some()
    }

    /// Whether this wait, which has read the clock, is far from the thread's last. Its peer is then
    /// asleep, and spinning through that one's wake-up costs more CPU than a park.
    pub(super) fn is_lone(&self) -> bool {
        self.origin.saturating_sub(LAST_END.get()) > LONE_NANOS
    }

    pub(super) fn withhold_yields(&mut self) {
        self.yields_withheld = true;
    }

    /// Tells the back-off that this round's spin, if there was one, was in vain, and ends it.
    pub fn give_up_spinning(&mut self) {
        let spun = self
            .elapsed
            .min(self.round_end)
            .saturating_sub(self.round_start);
        if self.grant == Grant::Trial {
            if spun > 0 {
                self.site.backoff.failed(spun, self.park_price());
            }
            self.grant = Grant::Fixed;
        }
        self.round_end = self.elapsed;
    }

    /// The waiter is about to sleep or suspend.
    pub fn park(&mut self) {
        self.give_up_spinning();
        if self.origin == 0 {
            self.catch_up();
        }
        self.signalled = Some(self.elapsed);
    }

    /// The waiter was signalled when [`sys::now`] read `at`. If it had parked, the wait is timed to that
    /// moment and not to the wake-up, since that is how long a spin would have taken.
    pub fn signalled_at(&mut self, at: u64) {
        if let Some(signalled) = &mut self.signalled {
            *signalled = at.saturating_sub(self.origin);
        }
    }

    /// Notes a lock's turns before and after a sleep. A sleeper waits for all who are ahead of it, but
    /// a spinner would have had a chance at each turn.
    pub(super) fn slept_through(&mut self, before: Option<u16>, after: Option<u16>) {
        self.chances = before
            .zip(after)
            .map_or(1, |(before, after)| after.wrapping_sub(before).max(1));
    }

    /// This wait as others see it in a line.
    pub(super) fn waiter(&mut self, want: u64, is_task: bool) -> Waiter {
        if self.origin == 0 {
            self.catch_up();
        }
        Waiter {
            want,
            is_task,
            site: self.site,
            since: self.origin,
        }
    }

    /// The woken waiter has to go on waiting, with a new budget.
    pub(super) fn resume(&mut self) {
        self.sit_out(self.signalled.unwrap_or(self.elapsed));
        self.yields_withheld = false;
        self.catch_up();
        self.start_round();
    }

    #[inline]
    fn sit_out(&self, wait_nanos: u64) {
        if self.grant == Grant::Withheld {
            // Twice the threshold, because the signal may have had to wait for a wake-up itself.
            self.site
                .backoff
                .sat_out(wait_nanos / u64::from(self.chances) <= 2 * self.threshold());
        }
        if self.yields_withheld && wait_nanos <= os_yield::reach(self.site) {
            // A probe of yields costs a whole park's price, so it takes many such waits to earn one.
            self.site.yield_backoff.sat_out(false);
        }
    }

    /// Records the wait as a success.
    #[inline]
    pub fn finish(mut self) {
        if let Some(signalled) = self.signalled {
            return self.record(Outcome::Parked, signalled);
        }
        if self.elapsed > self.round_end + MAX_DRIFT {
            // The thread lost its CPU while it spun, so the spin saved nothing.
            self.give_up_spinning();
        } else if self.grant == Grant::Trial && self.elapsed > 0 {
            let backoff = &self.site.backoff;
            if self.is_lone() && self.elapsed > self.park_price() / 4 {
                // It pays only as the start of a run of short waits, and those clear the debt.
                backoff.failed(self.elapsed / 2, self.park_price());
            } else {
                backoff.succeeded(self.elapsed, || self.park_price());
            }
        }
        self.record(Outcome::Spun, self.elapsed);
    }

    /// Records the wait as given up: its deadline passed, or its future was dropped.
    pub fn time_out(mut self) {
        self.give_up_spinning();
        self.catch_up();
        self.record(Outcome::TimedOut, self.elapsed);
    }

    #[inline]
    fn record(&self, outcome: Outcome, wait_nanos: u64) {
        self.sit_out(wait_nanos);
        let (spin_nanos, spin_yields) = (self.spin_nanos, self.spin_yields);
        let wait_nanos = wait_nanos.max(spin_nanos);
        if self.origin != 0 {
            LAST_END.set(self.origin + wait_nanos);
        }
        self.site.record(
            self.cpu,
            &Sample {
                outcome,
                wait_nanos,
                spin_nanos,
                spin_yields,
            },
        );
    }
}
