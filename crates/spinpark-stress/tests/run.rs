//! Short runs of the stress runner.

#![cfg(all(target_os = "linux", not(spinpark_loom)))]

use std::process::Command;

/// The exit code, and all that was printed.
fn run(arguments: &str) -> (Option<i32>, String) {
    let mut runner = Command::new(env!("CARGO_BIN_EXE_spinpark-stress"));
    let output = runner.args(arguments.split(' ')).output().unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code(), report.unwrap())
}

#[test]
fn every_scenario_survives_a_few_seconds() {
    let (code, report) = run("--seconds 5");
    assert_eq!(code, Some(0), "{report}");
    assert!(report.ends_with("passed\n"), "{report}");
}

#[test]
fn a_lost_wake_up_is_reported_with_the_seed_and_who_waits_where() {
    let (code, report) = run("--drill --hang 2 --seed 7");
    assert_eq!(code, Some(1), "{report}");
    for part in [
        "no progress for 2s",
        "with --seed 7",
        "playing drill",
        "a thread, is in step",
        "scenarios/handoff.rs:",
    ] {
        assert!(report.contains(part), "no {part:?} in {report}");
    }
}
