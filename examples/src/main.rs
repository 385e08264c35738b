//! The command line of the example services and their load generator.

use std::num::{NonZeroU8, NonZeroU32};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Parser};
use spinpark_examples::compare;
use spinpark_examples::load::{self, Plan};
use spinpark_examples::server::{self, Service};

/// Two services that run on stock tokio or on spinpark, and a load generator
#[derive(Parser)]
enum Command {
    /// Run a service on loopback
    Serve {
        #[command(flatten)]
        options: server::Options,
        #[arg(long, hide = true)]
        supervised: bool,
    },
    /// Send requests to a running service. For `notes`, this overwrites notes 0 to 999
    Load {
        #[command(flatten)]
        load: Load,
        /// The service's port on 127.0.0.1
        #[arg(long, default_value_t = 3000)]
        port: u16,
    },
    /// Start a service both ways, and measure each under the same load
    Compare {
        #[command(flatten)]
        load: Load,
        /// The number of tokio workers [default: one for each CPU]
        #[arg(long)]
        workers: Option<NonZeroU8>,
        /// How many processes to measure on each side; the median is shown
        #[arg(long, default_value = "5")]
        rounds: NonZeroU8,
    },
}

#[derive(Args)]
struct Load {
    /// The service to ask
    service: Service,
    /// Requests a second [default: each as soon as the one before is answered]
    #[arg(long)]
    rate: Option<NonZeroU32>,
    /// How many connections share the requests
    #[arg(long, default_value = "16")]
    connections: NonZeroU8,
    /// How long to send for, up to 600
    #[arg(long, default_value = "2", value_parser = seconds)]
    seconds: Duration,
}

impl Load {
    fn plan(&self) -> Plan {
        Plan {
            service: self.service,
            rate: self.rate,
            connections: self.connections,
            length: self.seconds,
        }
    }
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    let seconds: f64 = text.parse()?;
    anyhow::ensure!(
        seconds > 0.0 && seconds <= 600.0,
        "it must be above 0 and at most 600"
    );
    Ok(Duration::from_secs_f64(seconds))
}

fn main() -> ExitCode {
    if let Err(error) = run(Command::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve {
            options,
            supervised: true,
        } => server::run(&options, compare::be_supervised),
        Command::Serve { options, .. } => {
            server::run(&options, |port| println!("listening on 127.0.0.1:{port}"))
        }
        Command::Load { load, port } => {
            load::prepare(load.service, port)?;
            let report = load::run(load.plan(), port)?;
            let latencies = report.percentile(50).zip(report.percentile(99));
            let (p50, p99) = latencies.context("no request fell due: raise --rate or --seconds")?;
            println!(
                "{} requests, p50 {p50:.1?}, p99 {p99:.1?}",
                report.requests()
            );
            Ok(())
        }
        Command::Compare {
            load,
            workers,
            rounds,
        } => {
            let medians = compare::run(&std::env::current_exe()?, load.plan(), workers, rounds)?;
            print_row("", compare::COLUMNS);
            print_row("stock", medians.stock.map(|it| format!("{it:.1}")));
            print_row("spinpark", medians.spinpark.map(|it| format!("{it:.1}")));
            print_row("ratio", medians.ratio.map(|it| format!("{it:.2}")));
            Ok(())
        }
    }
}

fn print_row(name: &str, [a, b, c, d]: [impl std::fmt::Display; 4]) {
    println!("{name:8} {a:>12} {b:>10} {c:>10} {d:>16}");
}
