//! The tuner's decisions, as state machines over plain data. None reads a clock or a file: each is
//! told the time, as the span since the tuner started.

mod latch;
mod learner;
mod pressure;
mod waste;

pub(crate) use learner::Learner;
pub(crate) use pressure::Pressure;
pub(crate) use waste::WasteLimit;
