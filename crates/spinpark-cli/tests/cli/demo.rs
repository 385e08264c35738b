//! `spinpark demo` and `spinpark calibrate`.

use std::net::TcpListener;

use crate::live::{Demo, eventually};
use crate::support::*;

#[test]
fn the_comparison_measures_both_builds_in_every_phase() {
    let report = json(&["demo", "--seconds=0.6"]);
    let phases = report["phases"].as_array().unwrap();
    assert_eq!(phases.len(), 3);
    for build in ["stock", "spinpark"] {
        let figure = |phase: usize, name: &str| phases[phase][build][name].as_f64().unwrap();
        for phase in 0..phases.len() {
            assert!(figure(phase, "requests_per_second") > 0.0);
            assert!(figure(phase, "p99_seconds") >= figure(phase, "p50_seconds"));
        }
        // Every request makes eight reads of a millisecond, and a sleep never ends early.
        assert!(figure(2, "p50_seconds") >= 8e-3);
    }
    let sites = phases[2]["sites"].as_array().unwrap();
    let offload = sites
        .iter()
        .find(|site| site["kind"] == "pool_join")
        .unwrap();
    assert!(offload["site"].as_str().unwrap().contains("service.rs:"));
}

#[test]
fn editing_the_config_pins_a_budget_and_then_stops_all_spinning() {
    let demo = Demo::start();
    let offload = [("kind", "pool_join")];
    demo.configure("[[site]]\nmatch = '*service.rs:*'\nspin = '7us'");
    eventually("the pin", || {
        let budget = demo.sum("spinpark_spin_budget_seconds", &offload);
        ((budget - 7e-6).abs() < 1e-12).then_some(())
    });

    demo.configure("mode = 'off'");
    eventually("mode off", || {
        (demo.sum("spinpark_mode", &[("mode", "off")]) == 1.0).then_some(())
    });
    let await_more_waits = || {
        let waits = || demo.sum("spinpark_waits_total", &offload);
        let goal = waits() + 200.0;
        eventually("more waits", || (waits() >= goal).then_some(()));
    };
    // Waits that began before the switch count their spins when they end.
    eventually("waits without spins", || {
        let spins = demo.sum("spinpark_spin_yields_total", &[]);
        await_more_waits();
        (demo.sum("spinpark_spin_yields_total", &[]) == spins).then_some(())
    });
}

#[cfg(unix)]
#[test]
fn serving_ends_cleanly_on_a_signal() {
    use nix::sys::signal::{Signal, kill};

    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let mut demo = Demo::start();
        let child = &mut demo.process.0;
        kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
        assert!(eventually("the exit", || child.try_wait().unwrap()).success());
    }
}

#[test]
fn serving_ends_on_time_and_does_not_start_on_a_bad_port_or_config() {
    let serve = ["demo", "--serve", "--seconds=0.1", "--listen"];
    assert!(stdout(&[&serve[..], &["localhost:0"]].concat()).starts_with("Serving http://"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    refusal(&[&serve[..], &[&address]].concat(), &address);

    let files = Files::new();
    let config = files.write("\nmode = 'fast'");
    refusal(
        &[&serve[..], &["127.0.0.1:0", "--config", &config]].concat(),
        "line 2",
    );
}

#[test]
fn a_bad_mode_in_the_environment_is_quoted_as_text() {
    let long = "x".repeat(500);
    for (mode, quoted) in [
        ("fäst\u{1b}\n", r#"not "fäst\u{1b}\n""#),
        (&long, "xx\"..."),
    ] {
        let mut demo = spinpark(&["demo", "--serve", "--seconds=0.1", "--listen=127.0.0.1:0"]);
        let output = demo.env("SPINPARK_MODE", mode).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(errors.contains(&format!("{quoted}\n")), "{errors}");
    }
}
