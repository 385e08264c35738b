//! The metrics. `series` says once what they are; `facade` and `text` are the two ways out.

mod facade;
mod families;
mod series;
#[cfg(feature = "prometheus")]
mod server;
#[cfg(feature = "prometheus")]
mod text;

pub(crate) use facade::Facade;
#[cfg(feature = "prometheus")]
pub(crate) use {
    server::{Endpoint, Server},
    text::render,
};
