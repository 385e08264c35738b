//! Counters and gauges that other spinpark crates offer to the tuner, which they cannot import.

use std::sync::{Mutex, PoisonError};

/// The value of a [`Reading`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A total that never falls.
    Counter(u64),
    /// A level.
    Gauge(f64),
}

/// One sample of one series.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The metric's full name.
    pub name: &'static str,
    /// One sentence on what it means.
    pub help: &'static str,
    /// The name and value of its label, if it has one.
    pub label: Option<(&'static str, String)>,
    /// Its value now.
    pub value: Value,
}

/// Reports a crate's readings. It is called at each export, from any thread.
pub type Source = fn() -> Vec<Reading>;

static SOURCES: Mutex<Vec<Source>> = Mutex::new(Vec::new());

/// Adds `source` to every later [`collect`]. Call this once for each source.
pub fn register(source: Source) {
    SOURCES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(source);
}

/// The readings of all sources.
pub fn collect() -> Vec<Reading> {
    let sources = SOURCES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    sources.into_iter().flat_map(|source| source()).collect()
}
