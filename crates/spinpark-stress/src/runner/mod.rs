//! The command line, and the series of phases.

mod actor;
mod disturb;
mod evidence;
mod growth;
mod os;
mod scenarios;
mod stage;
mod watchdog;

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};
use fastrand::Rng;

use disturb::{Disturbance, Disturber};
use growth::{History, Usage};
use scenarios::Entry;
use stage::Stage;

const PHASE: Duration = Duration::from_millis(200);

/// Stresses spinpark's primitives, and fails on a broken exclusion, a lost permit or message, a
/// hang, or growth in memory, threads or open files. Time in which the process is stopped does not count.
#[derive(Parser)]
#[command(name = "spinpark-stress")]
struct Options {
    /// How long to run. It goes on until each scenario has been played.
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    /// The seed of an earlier run [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Play only these scenarios
    #[arg(long, value_delimiter = ',', value_name = "SCENARIOS",
          value_parser = PossibleValuesParser::new(scenarios::ALL.iter().map(|entry| entry.name)))]
    only: Vec<String>,
    /// Leave out these disturbances
    #[arg(long, value_delimiter = ',', value_name = "DISTURBANCES")]
    without: Vec<Disturbance>,
    /// Seconds without progress that count as a hang
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    hang: u32,
    /// Seconds between lines of progress
    #[arg(long, default_value_t = 10)]
    every: u32,
    /// Lose a wake-up on purpose, to show what a failure looks like
    #[arg(long, conflicts_with = "only")]
    drill: bool,
    /// This is the child that does the work
    #[arg(long, hide = true)]
    child: bool,
}

pub fn main() {
    let options = Options::parse();
    if options.child {
        os::end_with_parent();
    } else if !options.without.contains(&Disturbance::Stops) {
        // A shell would take a stop of its own child for Ctrl-Z.
        os::run_as_child("--child");
    }
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..));
    println!("seed {seed}");
    watchdog::start(seed, seconds(options.hang));
    run(&options, Rng::with_seed(seed));
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

fn run(options: &Options, mut rng: Rng) {
    let chosen = |entry: &&Entry| options.only.iter().any(|name| name == entry.name);
    let offered = if options.drill {
        scenarios::DRILL
    } else {
        scenarios::ALL
    };
    let mut entries: Vec<&Entry> = offered
        .iter()
        .filter(|entry| options.only.is_empty() || chosen(entry))
        .collect();
    let mut allowed = Disturbance::value_variants().to_vec();
    allowed.retain(|kind| !options.without.contains(kind));

    let mut disturber = Disturber::new(allowed);
    let mut history = History::default();
    let mut steps: BTreeMap<&str, u64> = entries.iter().map(|entry| (entry.name, 0)).collect();
    let mut next_report = seconds(options.every);
    loop {
        for (name, taken) in phase(&entries, &mut disturber, rng.fork()) {
            *steps.entry(name).or_default() += taken;
        }
        let left = spinpark_core::oldest_waits();
        assert!(left.is_empty(), "a waiter outlived its episode");
        let usage = Usage::now();
        history.record(usage);
        if let Some(growth) = history.growth() {
            panic!("{growth}");
        }

        let now = watchdog::clock();
        if now >= seconds(options.seconds) {
            entries.retain(|entry| steps[entry.name] == 0);
        }
        let done = entries.is_empty();
        if done || now >= next_report {
            let (elapsed, operations) = (now.as_secs(), watchdog::steps());
            println!("{elapsed:>6} s {operations:>12} operations; at rest: {usage}");
            next_report = now + seconds(options.every);
        }
        if done {
            break;
        }
    }
    println!("operations: {steps:?}");
    println!("disturbances: {:?}", disturber.counts());
    println!("waits: {:?}", waits());
    match history.quarters() {
        Some(quarters) => (2..).zip(quarters).for_each(|(quarter, floor)| {
            println!("lowest in quarter {quarter}: {floor}");
        }),
        None => println!("too short a run to judge growth"),
    }
    println!("passed");
}

/// Plays one phase, and returns the name and the number of steps of each episode.
fn phase(entries: &[&Entry], disturber: &mut Disturber, mut rng: Rng) -> Vec<(&'static str, u64)> {
    let (lanes, most_actors) = match rng.u8(..4) {
        // Few enough to race in parallel, even on two cores.
        0 => (1, 2),
        1 => (1, 4),
        2 => (rng.usize(2..=3), 6),
        _ => (rng.usize(4..=6), 16),
    };
    let end = watchdog::clock() + PHASE;
    thread::scope(|scope| {
        let lanes: Vec<_> = (0..lanes)
            .map(|_| {
                let rng = rng.fork();
                scope.spawn(move || lane(entries, most_actors, end, rng))
            })
            .collect();
        disturber.disturb_until(end, &mut rng);
        lanes
            .into_iter()
            .flat_map(|lane| lane.join().unwrap())
            .collect()
    })
}

fn lane(
    entries: &[&Entry],
    most_actors: usize,
    end: Duration,
    mut rng: Rng,
) -> Vec<(&'static str, u64)> {
    let (runtime, flavour) = stage::runtime(&mut rng);
    let mut played = Vec::new();
    while played.is_empty() || watchdog::clock() < end {
        let entry = entries[rng.usize(..entries.len())];
        let title = format!("{}, on {flavour}", entry.name);
        let mut stage = Stage::new(title, &runtime, most_actors, rng.fork());
        (entry.play)(&mut stage);
        played.push((entry.name, (stage.actors * stage.steps) as u64));
    }
    played
}

/// How many waits ended in each way, which shows that the run reached the slow paths.
fn waits() -> BTreeMap<&'static str, u64> {
    let total = |outcome| {
        spinpark_core::sites()
            .map(|site| site.stats().of(outcome).waits)
            .sum()
    };
    spinpark_core::Outcome::ALL
        .into_iter()
        .map(|outcome| (outcome.name(), total(outcome)))
        .collect()
}
