//! Running the command, and the files and servers that it reads.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::{fs, thread};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

pub const BEFORE: &str = include_str!("../data/before.prom");
pub const AFTER: &str = include_str!("../data/after.prom");

/// A site label that is special in the scrape, in PromQL, in a glob, in TOML and on a terminal.
pub const ODD_SITE: &str = "C:\\a \"b\",c={d}[e]*\n\u{1b}[2Jé.rs:10";

/// `scrape` with its lock site renamed to [`ODD_SITE`].
pub fn with_odd_site(scrape: &str) -> String {
    let escaped = ODD_SITE.replace('\\', r"\\").replace('"', "\\\"");
    scrape.replace("src/cache.rs:10", &escaped.replace('\n', r"\n"))
}

pub fn spinpark(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spinpark"));
    command.args(args).env_remove("SPINPARK_MODE");
    command
}

/// The output of a run that must succeed.
#[track_caller]
pub fn stdout(args: &[&str]) -> String {
    stdout_and_stderr(args).0
}

/// The output and the warnings of a run that must succeed.
#[track_caller]
pub fn stdout_and_stderr(args: &[&str]) -> (String, String) {
    let output = spinpark(args).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{args:?}: {errors}");
    (String::from_utf8(output.stdout).unwrap(), errors.into())
}

/// The output of a run with `--json`.
#[track_caller]
pub fn json(args: &[&str]) -> Value {
    serde_json::from_str(&stdout(&[args, &["--json"]].concat())).unwrap()
}

/// Checks that a run fails with one line that holds `cause`, and returns that line.
#[track_caller]
pub fn refusal(args: &[&str], cause: &str) -> String {
    let output = spinpark(args).output().unwrap();
    let line = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{args:?}: {line}");
    assert!(output.stdout.is_empty());
    assert!(line.contains(cause) && line.lines().count() == 1, "{line}");
    line
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64) {
    let error = (value.as_f64().expect("a number") - expected).abs();
    assert!(
        error <= expected.abs() * 1e-6 + 1e-12,
        "{value} is not {expected}"
    );
}

/// Files that last as long as a test.
pub struct Files(pub TempDir);

impl Files {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Writes a new file, and returns its path.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> String {
        let (_, path) = NamedTempFile::new_in(&self.0).unwrap().keep().unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    }
}

/// Starts a server on loopback, and returns its URL. `answer` maps the head of each request to a
/// status and a body.
pub fn serve(mut answer: impl FnMut(&str) -> (u16, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = answer(&head.join("\n"));
            let length = body.len();
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n{body}"
            );
        }
    });
    url
}
