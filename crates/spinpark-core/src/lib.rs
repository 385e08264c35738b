//! The engine beneath spinpark.

pub mod budget;
pub mod histogram;
mod kind;
mod mode;
pub mod readings;

pub use histogram::Histogram;
pub use kind::{Class, Kind, Outcome};
pub use mode::{Mode, Reason, Suspension};
