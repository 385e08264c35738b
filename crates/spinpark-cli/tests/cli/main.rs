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

use support::{Files, refusal, stdout, stdout_and_stderr};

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

#[test]
fn config_check_warns_of_a_rule_that_cannot_work_and_still_accepts_it() {
    let files = Files::new();
    let text = "[[site]]\nmatch = 'src/main.rs'\nspin = '5us'";
    let (settings, warnings) = stdout_and_stderr(&["config", "check", &files.write(text)]);
    assert_eq!(
        settings,
        spinpark_tuner::config::Config::parse(text)
            .unwrap()
            .to_string()
    );
    assert!(
        warnings.contains("warning") && warnings.contains("src/main.rs:*"),
        "{warnings}"
    );

    let mended = files.write(text.replace(".rs", ".rs:*"));
    assert_eq!(stdout_and_stderr(&["config", "check", &mended]).1, "");
}
