//! The `spinpark` command, run as its users run it.

mod dashboards;
mod demo;
mod diff;
mod live;
mod prometheus;
mod recommend;
mod support;
mod terminal;
mod top;

use support::{Files, refusal, stdout};

#[test]
fn every_command_has_help_with_an_example() {
    for command in [
        "demo",
        "calibrate",
        "top",
        "diff",
        "recommend",
        "config check",
    ] {
        let args: Vec<&str> = command.split(' ').chain(["--help"]).collect();
        let help = stdout(&args);
        let (_, example) = help.split_once("Example").expect(command);
        assert!(example.contains(&format!("spinpark {command}")), "{help}");
    }
}

#[test]
fn config_check_prints_the_canonical_form_or_the_line_at_fault() {
    let files = Files::new();
    let typed = files.write("\u{feff}mode = 'Latency'\r\n[limits]\r\nmax_spin = '30 µs'\r\n");
    let canonical = stdout(&["config", "check", &typed]);
    assert!(canonical.contains("mode = \"latency\"") && canonical.contains("max_spin = \"30us\""));
    assert_eq!(
        stdout(&["config", "check", &files.write(&canonical)]),
        canonical
    );
    refusal(
        &["config", "check", &files.write("\nmood = 'off'")],
        "line 2",
    );
}
