//! One load against a service on stock tokio and on spinpark, each in fresh processes, in turn.

use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroU8;
use std::path::Path;
use std::process::{self, Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{array, thread};

use anyhow::Context;
use clap::ValueEnum;
use cpu_time::ProcessTime;

use crate::load::{self, Plan};
use crate::server::Service;

/// A service in a child process, which ends when this is dropped or this process dies.
#[derive(Debug)]
pub struct Server {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    /// Where it listens.
    pub port: u16,
}

impl Server {
    /// Starts `program serve` on a free port, with more `arguments`.
    pub fn start(program: &Path, service: Service, arguments: &[&str]) -> anyhow::Result<Server> {
        let name = service.to_possible_value().expect("no service is hidden");
        let mut child = Command::new(program)
            .args(["serve", name.get_name(), "--supervised", "--port=0"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut server = Server {
            questions: child.stdin.take().expect("it is piped"),
            answers: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
            port: 0,
        };
        server.port = server.answer()?.try_into()?;
        Ok(server)
    }

    fn answer(&mut self) -> anyhow::Result<u64> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        line.trim().parse().ok().context("the service has ended")
    }

    /// The CPU time that all its threads have used, the tuner's included.
    fn cpu_time(&mut self) -> anyhow::Result<Duration> {
        writeln!(self.questions)?;
        self.answer().map(Duration::from_nanos)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child's side of a [`Server`]: prints the port, then its CPU time for each line of input, and
/// ends the process when the input ends.
pub fn be_supervised(port: u16) {
    println!("{port}");
    thread::spawn(|| {
        for _ in io::stdin().lines().map_while(Result::ok) {
            println!("{}", ProcessTime::now().as_duration().as_nanos());
        }
        process::exit(0)
    });
}

/// What [`Figures`] hold, in order.
pub const COLUMNS: [&str; 4] = ["answered/s", "p50 µs", "p99 µs", "CPU µs/request"];

/// The [`COLUMNS`] of one side.
pub type Figures = [f64; COLUMNS.len()];

/// Medians over the rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// On tokio and parking_lot.
    pub stock: Figures,
    /// On spinpark.
    pub spinpark: Figures,
    /// spinpark's over stock's, taken within each round, since a machine's speed drifts.
    pub ratio: Figures,
}

impl Comparison {
    /// Each round holds stock's figures and then spinpark's.
    fn of(rounds: &[[Figures; 2]]) -> Comparison {
        let medians = |pick: fn(f64, f64) -> f64| {
            array::from_fn(|column| {
                let each = rounds.iter().map(|[a, b]| pick(a[column], b[column]));
                let mut each: Vec<f64> = each.collect();
                each.sort_by(f64::total_cmp);
                each[each.len() / 2]
            })
        };
        Comparison {
            stock: medians(|stock, _| stock),
            spinpark: medians(|_, spinpark| spinpark),
            ratio: medians(|stock, spinpark| spinpark / stock),
        }
    }
}

/// Measures `program serve` both ways, `rounds` times.
pub fn run(
    program: &Path,
    plan: Plan,
    workers: Option<NonZeroU8>,
    rounds: NonZeroU8,
) -> anyhow::Result<Comparison> {
    let workers = workers.map(|workers| format!("--workers={workers}"));
    let side = |flag: Option<&str>| {
        let arguments: Vec<&str> = flag.into_iter().chain(workers.as_deref()).collect();
        measure(Server::start(program, plan.service, &arguments)?, plan)
    };
    let rounds = (0..rounds.get()).map(|_| Ok([side(Some("--stock"))?, side(None)?]));
    Ok(Comparison::of(&rounds.collect::<anyhow::Result<Vec<_>>>()?))
}

fn measure(mut server: Server, plan: Plan) -> anyhow::Result<Figures> {
    load::prepare(plan.service, server.port)?;
    // Unmeasured, while threads start and sites learn.
    let length = plan.length / 4;
    load::run(Plan { length, ..plan }, server.port)?;

    let before = server.cpu_time()?;
    let report = load::run(plan, server.port)?;
    let cpu = server.cpu_time()? - before;
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let percentile = |percent: usize| {
        let latency = report.percentile(percent).map(micros);
        latency.context("no request fell due: raise --rate or --seconds")
    };
    let requests = report.requests() as f64;
    Ok([
        requests / plan.length.as_secs_f64(),
        percentile(50)?,
        percentile(99)?,
        micros(cpu) / requests,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_the_median_of_each_rounds_own() {
        let rounds = [[10.0, 5.0], [40.0, 20.0], [20.0, 30.0]];
        let comparison = Comparison::of(&rounds.map(|round| round.map(|figure| [figure; 4])));
        let expected = Comparison {
            stock: [20.0; 4],
            spinpark: [20.0; 4],
            ratio: [0.5; 4],
        };
        assert_eq!(comparison, expected);
    }
}
