//! A scrape of a process with more sites than the table holds.

#![cfg(feature = "prometheus")]

use std::collections::HashSet;

use spinpark_core::{Caller, Kind, MAX_SITES, Wait};
use spinpark_tuner::Tuner;

/// Waits once at the caller's line for each kind.
#[track_caller]
fn wait_in_every_way() {
    for &kind in Kind::ALL {
        Wait::begin(Caller::here(kind)).finish();
    }
}

#[test]
fn series_stay_distinct_and_under_the_stated_limit_and_no_wait_is_lost() {
    let tuner = Tuner::builder().start().unwrap();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();
    wait_in_every_way();

    let sites = tuner.sites();
    assert_eq!(sites.len(), MAX_SITES + Kind::ALL.len());
    let waits: u64 = sites.iter().map(|site| site.waits()).sum();
    assert_eq!(waits, 25 * Kind::ALL.len() as u64);

    let text = tuner.render();
    let counted = |line: &&str| !line.starts_with('#') && !line.contains("cpu=");
    let lines: Vec<&str> = text.lines().filter(counted).collect();
    let series: HashSet<_> = lines.iter().map(|it| it.split(' ').next()).collect();
    assert_eq!(series.len(), lines.len());
    assert!(series.len() < 18_000, "{}", series.len());
}
