//! What a wait may spin, and what the site's back-off hears of how that went.

use std::cell::Cell;

use super::{Wait, os_yield};
use crate::site::is_in_window;
use crate::{Kind, Reason, Suspension, control};

/// A park and its wake call take about this fraction of a sleeping round trip in CPU time.
const PARK_CPU_DIVISOR: u64 = 4;

/// A wait is *lone* if its thread has had no shorter one for this long.
const LONE_NANOS: u64 = 500_000;

thread_local! {
    /// When this thread's last short wait ended, of those that lasted long enough to read the clock.
    static LAST_END: Cell<u64> = const { Cell::new(0) };
}

/// How a wait's budget came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grant {
    /// By a pin or a suspension: how the spin goes changes nothing.
    Fixed,
    /// By the site's threshold: the back-off hears how the spin goes.
    Trial,
    /// As `Trial`, in a throttled process: a spin has to save CPU, and not only time.
    Frugal,
    /// The back-off withheld it, and hears how long the wait was.
    Withheld,
}

impl Wait {
    /// The budget of a round that starts now, in nanoseconds.
    #[inline]
    pub(super) fn budget(&mut self) -> (Grant, u64) {
        #[cfg(spinpark_loom)]
        if cfg!(spinpark_loom) {
            return (Grant::Fixed, crate::sys::model::budget());
        }
        let (grant, budget) = match self.site.reason() {
            Reason::Learned => (Grant::Trial, self.threshold()),
            Reason::Pinned => return (Grant::Fixed, self.threshold()),
            Reason::Suspended(Suspension::Throttled) => match self.site.frugal_threshold() {
                Some(budget) => (Grant::Frugal, budget.as_nanos() as u64),
                None => return (Grant::Fixed, 0),
            },
            Reason::Off | Reason::Suspended(_) => return (Grant::Fixed, 0),
        };
        if self.site.backoff.allows_spinning() || budget > 0 && self.joins_window() {
            (grant, budget)
        } else {
            (Grant::Withheld, 0)
        }
    }

    /// Whether this wait may spin although its site has stopped.
    fn joins_window(&mut self) -> bool {
        if !self.site.backoff.is_promising() {
            return false;
        }
        // The park that usually follows would read the clock anyway.
        self.catch_up();
        let park_cost = control::park_cost().as_nanos() as u64;
        !self.is_lone() && is_in_window(self.origin + self.elapsed, park_cost)
    }

    #[inline]
    pub(super) fn threshold(&self) -> u64 {
        self.site.threshold().as_nanos() as u64
    }

    fn park_price(&self) -> u64 {
        let price = match self.grant {
            Grant::Frugal => control::park_cost(),
            _ => self.site.terms().park_price(),
        };
        price.as_nanos() as u64
    }

    /// Whether this wait, which has read the clock, is far from the thread's last. Its peer is then
    /// asleep, and spinning through that one's wake-up costs more CPU than a park.
    #[inline]
    pub(in crate::wait) fn is_lone(&self) -> bool {
        self.origin.saturating_sub(LAST_END.get()) > LONE_NANOS
    }

    #[inline]
    pub(super) fn note_end(&self, wait_nanos: u64) {
        if self.origin != 0 && wait_nanos <= LONE_NANOS {
            LAST_END.set(self.origin + wait_nanos);
        }
    }

    /// This round's spin avoided a park.
    #[inline]
    pub(super) fn judge_success(&self) {
        match self.grant {
            Grant::Trial if !self.is_lone() => {
                (self.site.backoff).succeeded(self.elapsed, || self.park_price());
            }
            Grant::Trial | Grant::Frugal => self.judge_by_cpu_time(),
            Grant::Fixed | Grant::Withheld => {}
        }
    }

    fn judge_by_cpu_time(&self) {
        let (backoff, price) = (&self.site.backoff, self.park_price());
        match (price / PARK_CPU_DIVISOR).checked_sub(self.elapsed) {
            Some(saved) => backoff.succeeded(price - saved, || price),
            // It pays only as the start of a run of short waits, and those clear the debt.
            None => _ = backoff.failed(self.elapsed / 2, price),
        }
    }

    /// This round has `spun` for so long in vain, and is over.
    #[inline]
    pub(super) fn judge_failure(&mut self, spun: u64) {
        if matches!(self.grant, Grant::Trial | Grant::Frugal) {
            let stops = spun > 0 && self.site.backoff.failed(spun, self.park_price());
            // What ends these two kinds of wait is not seen, and so could not correct a wrong guess.
            if stops && !matches!(self.site.kind(), Kind::SpinWait | Kind::WorkerIdle) {
                control::doubt_cpus();
            }
            self.grant = Grant::Fixed;
        }
    }

    /// Other threads have used this CPU during the wait, so a spin would have been in their way.
    pub(in crate::wait) fn note_shared_cpu(&mut self) {
        if self.grant == Grant::Withheld {
            self.site.backoff.sat_out(false);
            self.grant = Grant::Fixed;
        }
    }

    /// Tells the back-offs that withheld something how long the wait was without it.
    #[inline]
    pub(super) fn sit_out(&self, wait_nanos: u64) {
        if self.grant == Grant::Withheld {
            let reach = match self.is_lone() {
                true => self.park_price() / PARK_CPU_DIVISOR,
                // Twice, because the signal may have had to wait for a wake-up itself.
                false => 2 * self.threshold(),
            };
            (self.site.backoff).sat_out(wait_nanos / u64::from(self.chances) <= reach);
        }
        if self.yields_withheld && wait_nanos <= os_yield::reach() {
            // A probe of yields costs a whole park's price, so it takes many such waits to earn one.
            self.site.yield_backoff.sat_out(false);
        }
    }
}
