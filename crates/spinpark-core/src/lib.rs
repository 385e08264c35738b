//! The engine beneath `spinpark`. Depend on that crate instead: only the
//! names that it re-exports are stable.
//!
//! A primitive supplies a state word and a [`Condition`]. [`wait()`] for a thread, or [`Waiting`]
//! for a task, spins on it within the budget of the caller's [`Site`], then sleeps in the
//! [`queue`], and records how it went. The tuner reads each site's [`Stats`], applies the
//! [`budget`] rule, and writes the result back to the site and to [`control`].

pub mod budget;
pub mod control;
mod hash;
pub mod histogram;
mod kind;
mod mode;
pub mod pause;
pub mod queue;
pub mod readings;
mod short_lock;
mod site;
mod spin_wait;
pub mod sys;
mod wait;

pub use histogram::Histogram;
pub use kind::{Class, Kind, Outcome};
pub use mode::{Mode, Reason, Suspension};
pub use pause::yield_normalized;
pub use queue::{nudge_stalled_tasks, oldest_waits};
pub use short_lock::{ShortGuard, ShortLock};
pub use site::{Caller, Label, MAX_SITES, Rule, Site, Stats, Tally, sites};
pub use spin_wait::SpinWait;
pub use wait::{Arm, Condition, Place, Seat, Wait, Waiting, deadline_after, wait};
