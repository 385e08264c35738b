//! Two services that run on stock tokio or on spinpark, and a load generator for them.

#![forbid(unsafe_code)]

pub mod compare;
pub mod echo;
pub mod load;
pub mod notes;
pub mod server;
