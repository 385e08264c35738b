//! The one wait loop: try, spin within a budget, park.

mod condition;
mod manners;
mod meter;
mod os_yield;
mod patience;
mod seat;
mod task;
mod thread;

pub use condition::{Arm, Condition, Place};
pub use meter::Wait;
pub use seat::Seat;
pub use task::Waiting;
use thread::leaves_time_for;
pub use thread::{deadline_after, wait};
