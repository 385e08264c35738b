//! The service on spinpark.

use spinpark::tokio::task::spawn_blocking;
use spinpark::{Condvar, Mutex};

#[path = "service.rs"]
#[allow(clippy::duplicate_mod, reason = "the same source must run on both")]
mod service;

pub use service::Catalog;
