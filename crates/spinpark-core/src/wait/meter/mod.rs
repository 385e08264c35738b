//! One wait's timekeeping and its record.
//!
//! A clock reading costs as much as a yield, and a short hand-off lasts only a few yields. So a
//! wait tells the time by counting its yields, and consults the clock about once a microsecond.

mod grant;

use std::time::{Duration, Instant};

use self::grant::Grant;
use super::os_yield;
use crate::pause::{Pace, YIELD_NANOS};
use crate::queue::Waiter;
use crate::site::Sample;
use crate::{Caller, Outcome, Reason, Site, Suspension, control, sys};

const CLOCK_PERIOD: u64 = 1_000;

/// How far the clock may run ahead of the count before the rest is put down to preemption.
const MAX_DRIFT: u64 = 4 * CLOCK_PERIOD;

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
        let mut wait = Wait::without_budget(caller);
        wait.start_round();
        wait
    }

    /// A wait that [`Wait::start_round`] is to start where it lies: a copy would delay a hand-off.
    #[inline]
    pub(super) fn without_budget(caller: Caller) -> Wait {
        Wait {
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
        }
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
    #[inline]
    pub fn catch_up(&mut self) {
        self.catch_up_to(sys::now());
    }

    #[inline]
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

    #[inline]
    fn spun_until(&mut self, now: u64) {
        let counted = self.elapsed;
        self.catch_up_to(now);
        self.spin_nanos += (self.elapsed - counted).min(MAX_DRIFT);
    }

    /// Offers the CPU to another thread, where that has been measured to pay and the mode allows
    /// it. Returns whether it did.
    pub fn os_yield(&mut self) -> bool {
        let allowed = match self.site.reason() {
            Reason::Learned | Reason::Suspended(Suspension::OneCpu) => true,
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
    #[inline(always)]
    pub(super) fn os_yield_now(&mut self, well_spent: impl FnOnce() -> u64) -> bool {
        os_yield::if_it_pays(self.origin + self.elapsed, well_spent)
            .map(|now| self.spun_until(now))
            .is_some()
    }

    pub(super) fn withhold_yields(&mut self) {
        self.yields_withheld = true;
    }

    /// Tells the back-off that this round's spin, if there was one, was in vain, and ends it.
    #[inline]
    pub fn give_up_spinning(&mut self) {
        let spun = self
            .elapsed
            .min(self.round_end)
            .saturating_sub(self.round_start);
        self.judge_failure(spun);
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

    /// Records the wait as a success.
    #[inline]
    pub fn finish(mut self) {
        self.finish_in_place();
    }

    /// As [`Wait::finish`], for a caller that will not use the wait again.
    #[inline]
    pub(super) fn finish_in_place(&mut self) {
        if let Some(signalled) = self.signalled {
            return self.record(Outcome::Parked, signalled);
        }
        if self.elapsed > self.round_end + MAX_DRIFT {
            // The thread lost its CPU while it spun, so the spin saved nothing.
            self.give_up_spinning();
        } else if self.elapsed > 0 {
            self.judge_success();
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
        self.note_end(wait_nanos);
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
