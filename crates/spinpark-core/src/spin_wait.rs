//! Spinning in a caller's own loop.

use std::cell::RefCell;
use std::time::Duration;

use crate::pause::MAX_ROUND_YIELDS;
use crate::{Caller, Kind, Wait, sys};

/// From this round on, every other one offers the CPU to the OS, where that pays.
const FIRST_YIELDING_ROUND: u32 = 10;

/// Sleeps start short, since the OS adds some 50 µs of its own, and double up to the longest.
const FIRST_SLEEP: Duration = Duration::from_micros(16);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// Paces a loop that polls for a condition of your own.
///
/// Choose it when no lock, event or channel can express what you wait for. The line that calls
/// [`SpinWait::new`] is a site, with metrics and a budget, and it obeys the config.
///
/// The first rounds are short and grow to about 270 ns. Later ones alternate with yielding to the
/// OS, as long as that is measured to come back quickly. Once the budget is spent,
/// [`should_park`](SpinWait::should_park) turns true. If you have nothing to park on, keep calling
/// [`spin`](SpinWait::spin): it then sleeps, for up to a millisecond at a time.
///
/// ```
/// # use spinpark_core::SpinWait;
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// let ready = AtomicBool::new(false);
/// std::thread::scope(|scope| {
///     scope.spawn(|| ready.store(true, Ordering::Release));
///     let mut spinner = SpinWait::new();
///     while !ready.load(Ordering::Acquire) {
///         spinner.spin();
///     }
/// });
/// ```
#[derive(Debug)]
pub struct SpinWait {
    caller: Caller,
    /// Begun at the first question or round, and recorded at a reset or drop.
    wait: RefCell<Option<Progress>>,
    round: u32,
    sleep_from: u32,
}

#[derive(Debug)]
struct Progress {
    wait: Wait,
    /// The next sleep, once spinning is over.
    sleep: Option<Duration>,
}

impl SpinWait {
    /// A spinner for the caller's line. It costs nothing until it is used.
    #[inline]
    #[track_caller]
    pub const fn new() -> SpinWait {
        SpinWait::at(Caller::here(Kind::SpinWait))
    }

    /// A spinner whose waits count towards another primitive's site.
    #[doc(hidden)]
    #[inline]
    pub const fn at(caller: Caller) -> SpinWait {
        SpinWait {
            caller,
            wait: RefCell::new(None),
            round: 0,
            sleep_from: u32::MAX,
        }
    }

    /// Makes sleeping begin after `rounds` rounds, unless the budget is spent before.
    #[must_use]
    pub const fn sleep_after(mut self, rounds: u32) -> SpinWait {
        self.sleep_from = rounds;
        self
    }

    /// The rounds since the last reset.
    pub fn rounds(&self) -> u32 {
        self.round
    }

    /// Whether spinning is over, so that the caller should block on something if it can.
    pub fn should_park(&self) -> bool {
        self.advance(&mut self.wait.borrow_mut()).sleep.is_some()
    }

    /// Waits for one round.
    pub fn spin(&mut self) {
        let round = self.round;
        let mut progress = self.wait.borrow_mut();
        let Progress { wait, sleep } = self.advance(&mut progress);
        if let Some(sleep) = sleep {
            std::thread::sleep(*sleep);
            *sleep = LONGEST_SLEEP.min(*sleep * 2);
        } else if round < FIRST_YIELDING_ROUND || round % 2 == 1 || !wait.os_yield() {
            wait.pause(2_u32.saturating_pow(round).min(MAX_ROUND_YIELDS));
        }
        self.round = round.saturating_add(1);
    }

    /// Ends this wait, so that the next round starts a new one.
    #[inline]
    pub fn reset(&mut self) {
        self.round = 0;
        if let Some(Progress { mut wait, sleep }) = self.wait.get_mut().take() {
            if sleep.is_some() {
                wait.signalled_at(sys::now());
            }
            wait.finish();
        }
    }

    /// Begins the wait, or ends its spinning, if it is time to.
    fn advance<'a>(&self, progress: &'a mut Option<Progress>) -> &'a mut Progress {
        let begin = || Progress {
            wait: Wait::begin(self.caller),
            sleep: None,
        };
        let progress = progress.get_or_insert_with(begin);
        let spent = self.round >= self.sleep_from || progress.wait.budget_left().is_zero();
        if spent && progress.sleep.is_none() {
            progress.wait.park();
            progress.sleep = Some(FIRST_SLEEP);
        }
        progress
    }
}

impl Default for SpinWait {
    #[track_caller]
    fn default() -> SpinWait {
        SpinWait::new()
    }
}

impl Drop for SpinWait {
    #[inline]
    fn drop(&mut self) {
        self.reset();
    }
}
