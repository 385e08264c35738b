//! The service on tokio and parking_lot.

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

#[path = "routes.rs"]
mod routes;

pub use routes::router;
