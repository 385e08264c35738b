//! The service on spinpark.

use spinpark::Mutex;
use spinpark::tokio::task::spawn_blocking;

#[path = "routes.rs"]
mod routes;

pub use routes::router;

/// Serves the tuner's metrics at `/metrics`, and keeps it running. Merge it into [`router`].
pub fn metrics(tuner: spinpark::Tuner) -> axum::Router {
    let tuner = std::sync::Arc::new(tuner);
    let render = async move || tuner.render();
    axum::Router::new().route("/metrics", axum::routing::get(render))
}
