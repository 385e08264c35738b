//! Processes that run for the length of a test.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use prometheus_parse::{Scrape, Value};

use crate::support::{Files, spinpark};

/// Long enough that only a hang reaches it.
const HANG_GUARD: Duration = Duration::from_secs(60);

/// Polls `probe` until it has an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe() {
            println!("{what}: after {:.2?}", start.elapsed());
            return answer;
        }
        assert!(start.elapsed() < HANG_GUARD, "never happened: {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// The body of a successful GET, made without a proxy.
pub fn get(url: &str, query: &[(&str, &str)]) -> Result<String, ureq::Error> {
    let request = ureq::get(url).query_pairs(query.iter().copied());
    let config = request
        .config()
        .proxy(None)
        .timeout_global(Some(HANG_GUARD));
    config.build().call()?.body_mut().read_to_string()
}

/// A child that is killed when the test ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `spinpark demo --serve` on a free port, with a config file.
pub struct Demo {
    #[cfg_attr(not(unix), expect(dead_code, reason = "held for its drop"))]
    pub process: Process,
    pub url: String,
    pub config: String,
    pub files: Files,
}

impl Demo {
    pub fn start() -> Self {
        let files = Files::new();
        let config = files.write("mode = 'balanced'");
        let mut command = spinpark(&["demo", "--serve", "--listen=127.0.0.1:0", "--seconds=300"]);
        command.args(["--config", &config]).stdout(Stdio::piped());
        let mut process = Process(command.spawn().unwrap());
        let line = BufReader::new(process.0.stdout.take().unwrap())
            .lines()
            .next();
        let url = line
            .expect("the demo starts")
            .unwrap()
            .replace("Serving ", "");
        Self {
            process,
            url,
            config,
            files,
        }
    }

    pub fn configure(&self, text: &str) {
        fs::write(&self.config, text).unwrap();
    }

    pub fn scrape(&self) -> String {
        get(&self.url, &[]).unwrap()
    }

    /// The sum of a metric's series that have these labels.
    pub fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let scrape = Scrape::parse(self.scrape().lines().map(|line| Ok(line.to_owned())));
        let samples = scrape.unwrap().samples.into_iter().filter(|sample| {
            let has = |&(name, value): &(&str, &str)| sample.labels.get(name) == Some(value);
            sample.metric == metric && labels.iter().all(has)
        });
        let values = samples.map(|sample| match sample.value {
            Value::Counter(value) | Value::Gauge(value) => value,
            other => panic!("{metric} is {other:?}"),
        });
        values.sum()
    }

    /// Waits until the cache's lock has been contended.
    pub fn await_contention(&self) {
        let waits = || self.sum("spinpark_waits_total", &[("kind", "mutex_lock")]);
        eventually("a contended lock", || (waits() > 0.0).then_some(()));
    }
}
