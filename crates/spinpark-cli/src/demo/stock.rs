//! The service on tokio and parking_lot.

use parking_lot::{Condvar, Mutex};
use tokio::task::spawn_blocking;

#[path = "service.rs"]
mod service;

pub use service::Catalog;
