//! The scoreboard's command, as its users run it. Nothing here depends on a figure.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::{Command, Output};

/// Every workload once: each primitive, and each shape but the walk, whose tree is slow to make.
const ROWS: &str = "pool.3us pool.beside fs.metadata mutex.50ns mutex.hog mutex.first-wait \
    rwlock.1in20 condvar.handoff event.one-cpu semaphore.long countdown.handoff block-on.handoff \
    barrier.x1 channel.handoff channel.stream.4 runtime.ask.1w runtime.echo.2k runtime.burst \
    async-mutex.awaits async-rwlock.1in20 async-semaphore.3 broadcast.x1 permits.x1 \
    spinlock.crowded calibration.4ns";

fn bench(folder: &Path, args: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_spinpark-bench"))
        .args(args.split_whitespace())
        .current_dir(folder)
        // Without a PATH there is no dotnet to build with.
        .env("PATH", "")
        .output()
        .unwrap()
}

fn succeed(folder: &Path, args: &str) -> String {
    let output = bench(folder, args);
    assert!(output.status.success(), "{args}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_workload_runs_and_a_saved_run_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let succeed = |args: &str| succeed(folder.path(), args);
    let live = succeed(&format!(
        "{ROWS} --effort smoke --seed 7 --patience 60 --save run.json"
    ));
    for trouble in ["hung", "panicked", "died", "answered", "skipped"] {
        assert!(!live.contains(trouble), "{live}");
    }
    for row in ROWS.split_whitespace() {
        assert!(live.contains(row), "{row} is missing from {live}");
    }
    assert!(live.contains("seed 7"), "{live}");

    assert_eq!(succeed("show run.json"), live);
    assert!(succeed("show run.json --markdown").contains("| pool.3us | 3 µs job"));
    assert!(succeed("compare run.json run.json").contains("\n0 of "));
    assert!(succeed("chart run.json pool.3us").contains("3 µs job"));
}

#[test]
fn spinpark_enters_every_row() {
    let rows = |args| succeed(Path::new("."), args).lines().count();
    assert_eq!(rows("list --entrants spinpark"), rows("list"));
}

#[test]
fn spinpark_runs_under_every_setting() {
    let args = "condvar.handoff --entrants all --effort smoke --patience 60";
    let text = succeed(Path::new("."), args);
    for setting in ["spinpark", "untuned", "off", "fixed-1us", "fixed-50us"] {
        let has_figures = |line: &str| line.trim().starts_with(setting) && line.ends_with('%');
        assert!(text.lines().any(has_figures), "{setting} in {text}");
    }
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("other.json"), "{}").unwrap();
    for (args, cause) in [
        ("mutx", "no row has \"mutx\""),
        ("mutex --skip mutex", "no row left"),
        ("mutex --entrants kanal", "entrant \"kanal\""),
        ("event.handoff --entrants dotnet", "not on the PATH"),
        (
            "mutex --save absent/run.json",
            "cannot write absent/run.json",
        ),
        ("show absent.json", "cannot read absent.json"),
        ("chart other.json", "other.json is not a saved run"),
    ] {
        let output = bench(folder.path(), args);
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(2), 0),
            "{args}"
        );
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause),
            "{args}: {output:?}"
        );
    }
}

#[test]
#[ignore = "needs a writable cgroup with the cpu controller"]
fn a_quota_throttles_and_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let groups = || {
        let mut find = Command::new("find");
        find.args(["/sys/fs/cgroup", "-name", "spinpark-bench-*"])
            .output()
            .unwrap()
            .stdout
    };
    let before = groups();
    succeed(
        folder.path(),
        "spinlock.quota --entrants spin --effort quick --save run.json",
    );
    let run: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("run.json")).unwrap()).unwrap();
    let processes = run["rows"][0]["entries"][0]["processes"]
        .as_array()
        .expect("the row was skipped");
    let mut samples = processes
        .iter()
        .flat_map(|samples| samples.as_array().unwrap());
    assert!(
        samples.any(|sample| sample["throttled"].as_f64() > Some(0.0)),
        "{run}"
    );
    assert_eq!(groups(), before);
}

#[test]
#[ignore = "needs the .NET SDK"]
fn dotnet_runs_each_of_its_scenarios() {
    let output = Command::new(env!("CARGO_BIN_EXE_spinpark-bench"))
        .args([
            "dotnet",
            "--skip",
            "x1,x16",
            "--entrants",
            "dotnet",
            "--effort",
            "smoke",
        ])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let figures = text
        .lines()
        .filter(|line| line.starts_with(" dotnet ") && line.ends_with('%'));
    assert_eq!(figures.count(), 8, "{output:?}");
}
