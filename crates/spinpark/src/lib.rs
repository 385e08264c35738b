//! Locks, channels and a blocking pool that spin, then park, and tune themselves for each call site.

#[doc(inline)]
pub use spinpark_channel as channel;
pub use spinpark_core::{SpinWait, yield_normalized};
pub use spinpark_sync::*;
#[cfg(feature = "tuner")]
pub use spinpark_tuner::{SiteReport, Tuner, TunerBuilder, TunerError};

/// Faster counterparts of tokio's blocking pool, async locks and `fs`, under tokio's own paths.
#[cfg(feature = "tokio")]
pub mod tokio {
    pub use spinpark_tokio::*;
}
