//! What the tuner's tests share.

// Each test binary uses a part of it.
#![allow(dead_code)]

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

/// A process has one tuner, so tests take turns.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The sum of the series of `name` whose labels hold every one of `labels`, if there are any.
pub fn value(scrape: &str, name: &str, labels: &[&str]) -> Option<f64> {
    let values = scrape.lines().filter_map(|line| {
        let (series, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let named = series.is_empty() || series.starts_with('{');
        (named && labels.iter().all(|it| series.contains(it)))
            .then(|| value.parse::<f64>().unwrap())
    });
    values.reduce(|sum, value| sum + value)
}

/// Waits for the tuner to export `expected`.
#[track_caller]
pub fn await_value(tuner: &spinpark::Tuner, name: &str, labels: &[&str], expected: f64) {
    spinpark_testkit::eventually(|| {
        thread::sleep(Duration::from_millis(10));
        value(&tuner.render(), name, labels) == Some(expected)
    });
}

/// Waits until the tuner has made `ticks` more ticks.
pub fn await_ticks(tuner: &spinpark::Tuner, ticks: u32) {
    let count = || value(&tuner.render(), "spinpark_tuner_ticks_total", &[]).unwrap();
    let target = count() + f64::from(ticks);
    spinpark_testkit::eventually(|| {
        thread::sleep(Duration::from_millis(10));
        count() >= target
    });
}

/// Makes one wait at the caller's line, which ends in a timeout. Gives the end of its site label.
#[track_caller]
pub fn wait_here() -> String {
    let mutex = spinpark::Mutex::new(());
    let _held = mutex.lock();
    assert!(mutex.try_lock_for(Duration::from_millis(1)).is_none());
    let here = std::panic::Location::caller();
    format!(".rs:{}\"", here.line())
}
