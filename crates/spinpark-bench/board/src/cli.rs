//! The command line.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Parser, Subcommand};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::driver::{self, Driver, Effort, dotnet};
use crate::field::{DOTNET, Entrant, Field, Role, SPINPARK};
use crate::report::{self, chart, compare, markdown, terminal};
use crate::row::Row;
use crate::run::{Run, Setup};
use crate::verdict::{Verdict, describe_all, verdict};

/// The scoreboard: spinpark beside its peers. With no subcommand, runs it.
#[derive(Parser)]
#[command(name = "spinpark-bench", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// List rows with their goals, and estimate how long they take
    List(Selection),
    /// Print a saved run
    Show {
        run: PathBuf,
        #[command(flatten)]
        filter: Filter,
        /// Print one line for each row
        #[arg(short, long)]
        brief: bool,
        /// Print Markdown tables
        #[arg(long, conflicts_with = "brief")]
        markdown: bool,
    },
    /// Compare two saved runs, and mark the differences that exceed the noise
    Compare {
        before: PathBuf,
        after: PathBuf,
        #[command(flatten)]
        filter: Filter,
        /// Print only the marked lines
        #[arg(short, long)]
        brief: bool,
    },
    /// Print a saved run as an SVG chart
    Chart {
        run: PathBuf,
        #[command(flatten)]
        filter: Filter,
    },
    /// Be one of a row's processes
    #[command(hide = true)]
    Entrant { row: String, name: String },
}

#[derive(Args)]
struct Filter {
    /// Rows whose names hold these words, such as `mutex`, `crowded` or `pool.empty.1w` [default: all]
    rows: Vec<String>,
    /// Leave out rows whose names hold these words
    #[arg(short = 'x', long, value_delimiter = ',', value_name = "ROWS")]
    skip: Vec<String>,
}

#[derive(Args)]
struct Selection {
    #[command(flatten)]
    filter: Filter,
    /// Who runs: `spinpark`, `peers`, a peer's name, `off`, `untuned`, `fixed` or `all`
    /// [default: spinpark, peers, and any that a goal names]
    #[arg(short, long, value_delimiter = ',', value_name = "NAMES")]
    entrants: Vec<String>,
    /// How much machine time to spend
    #[arg(long, value_enum, default_value_t = Effort::Standard)]
    effort: Effort,
    /// Make every round this many times as long, to see the tuner under a sustained load
    #[arg(long, value_name = "TIMES", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    stretch: u32,
}

#[derive(Args)]
struct Options {
    /// Draw the inputs from this seed [default: a new one]
    #[arg(long)]
    seed: Option<u32>,
    /// Save every sample to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print one line for each row
    #[arg(short, long)]
    brief: bool,
    /// Exit with 1 if a goal is missed by more than the noise
    #[arg(long)]
    strict: bool,
    /// Give up on an entrant this long after its round should have ended
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    patience: u16,
}

impl Filter {
    /// Keeps the chosen `items`. Words that match none of them are an error.
    fn apply<T>(&self, mut items: Vec<T>, name: fn(&T) -> &str) -> anyhow::Result<Vec<T>> {
        for words in self.rows.iter().chain(&self.skip) {
            ensure!(
                items.iter().any(|item| has_words(name(item), words)),
                "no row has {words:?} in its name; `list` shows them"
            );
        }
        let any =
            |item: &T, choices: &[String]| choices.iter().any(|words| has_words(name(item), words));
        items.retain(|item| {
            (self.rows.is_empty() || any(item, &self.rows)) && !any(item, &self.skip)
        });
        ensure!(!items.is_empty(), "there is no row left");
        Ok(items)
    }

    fn load(&self, path: &Path) -> anyhow::Result<Run> {
        let run = Run::load(path)?;
        Ok(Run {
            rows: self
                .apply(run.rows, |row| &row.name)
                .with_context(|| path.display().to_string())?,
            ..run
        })
    }
}

/// Whether `words` are whole, adjacent words of a row's name: `mutex` is not in `async-mutex.short`.
fn has_words(name: &str, words: &str) -> bool {
    format!(".{name}.").contains(&format!(".{}.", words.trim().trim_matches('.')))
}

impl Selection {
    /// The chosen rows that have a chosen entrant, each with those entrants.
    fn resolve<'a>(
        &self,
        field: &'a Field,
        cpus: usize,
    ) -> anyhow::Result<Vec<(Row, Vec<&'a Entrant>)>> {
        let rows = self.filter.apply(crate::rows::all(cpus), |row| &row.name)?;
        let chosen = |row: &Row, entrant: &Entrant| match self.entrants.as_slice() {
            [] => {
                entrant.name == SPINPARK
                    || entrant.answers_to("peers")
                    || row.has_goal_against(&entrant.name)
            }
            words => words.iter().any(|word| entrant.answers_to(word.trim())),
        };
        let with_entrants = |mut row: Row| {
            row.stretch *= self.stretch;
            let entrants: Vec<_> = field
                .entrants_of(&row)
                .filter(|entrant| chosen(&row, entrant))
                .collect();
            (!entrants.is_empty()).then_some((row, entrants))
        };
        let rows: Vec<_> = rows.into_iter().filter_map(with_entrants).collect();
        for word in &self.entrants {
            ensure!(
                rows.iter()
                    .flat_map(|(_, entrants)| entrants)
                    .any(|entrant| entrant.answers_to(word.trim())),
                "none of these rows has an entrant {word:?}; `list` shows them"
            );
        }
        Ok(rows)
    }
}

/// Runs the command that the process's arguments give, on `field`.
pub fn main(field: &Field) -> ExitCode {
    execute(Cli::parse(), field).unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe)
        {
            eprintln!("error: {}", report::printable(&format!("{error:#}")));
        }
        ExitCode::from(2)
    })
}

fn execute(cli: Cli, field: &Field) -> anyhow::Result<ExitCode> {
    let cpus = std::thread::available_parallelism()?.get();
    match cli.command {
        None => return run(&cli.selection, &cli.options, field, cpus),
        Some(Command::List(selection)) => list(&selection, field, cpus)?,
        Some(Command::Show {
            run,
            filter,
            markdown: true,
            ..
        }) => print(markdown::tables(&filter.load(&run)?).trim_end())?,
        Some(Command::Show {
            run, filter, brief, ..
        }) => {
            let run = filter.load(&run)?;
            print(&report::describe(&run.setup))?;
            run.rows
                .iter()
                .filter(|_| !brief)
                .try_for_each(|row| print(&terminal::row(row)))?;
            print(&terminal::summary(&run.rows))?;
        }
        Some(Command::Compare {
            before,
            after,
            filter,
            brief,
        }) => print(&compare::table(
            &filter.load(&before)?,
            &filter.load(&after)?,
            brief,
        ))?,
        Some(Command::Chart { run, filter }) => print(&chart::svg(&filter.load(&run)?)?)?,
        Some(Command::Entrant { row, name }) => {
            let row = crate::rows::all(cpus)
                .into_iter()
                .find(|candidate| candidate.name == row)
                .context("no such row")?;
            driver::entrant::serve(field, &row, &name)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(selection: &Selection, field: &Field, cpus: usize) -> anyhow::Result<()> {
    let rows = selection.resolve(field, cpus)?;
    let mut table = report::columns(&["row", "load", "judged by", "goal", "entrants"], 0..0);
    let mut total = Duration::ZERO;
    for (row, entrants) in &rows {
        let names: Vec<_> = entrants
            .iter()
            .map(|entrant| entrant.name.as_str())
            .collect();
        table.add_row([
            &row.name,
            &row.about,
            row.metric.name(),
            &describe_all(&row.goals),
            &names.join(","),
        ]);
        total += driver::duration(row, selection.effort) * entrants.len() as u32;
    }
    print(&format!(
        "{}\n\nRows: {}. Their rounds take at least {total:.1?}.",
        table.trim_fmt(),
        rows.len()
    ))
}

fn run(
    selection: &Selection,
    options: &Options,
    field: &Field,
    cpus: usize,
) -> anyhow::Result<ExitCode> {
    let mut rows = selection.resolve(field, cpus)?;
    if let Some(path) = &options.save {
        // Find out now, and leave an earlier run in place until there is one to replace it.
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let wants_dotnet = rows
        .iter()
        .flat_map(|(_, entrants)| entrants)
        .any(|entrant| entrant.name == DOTNET);
    let dotnet = if wants_dotnet {
        dotnet::Program::build()?
    } else {
        None
    };
    if wants_dotnet && dotnet.is_none() {
        ensure!(
            !selection.entrants.iter().any(|word| word == DOTNET),
            "`dotnet` is not on the PATH"
        );
        eprintln!("`dotnet` is not on the PATH, so .NET does not run");
        rows.iter_mut()
            .for_each(|(_, entrants)| entrants.retain(|entrant| entrant.name != DOTNET));
    }

    let setup = Setup::here(
        cpus,
        selection.effort,
        selection.stretch,
        options.seed.unwrap_or_else(|| fastrand::u32(..)),
    );
    let driver = Driver {
        setup: &setup,
        dotnet,
        patience: Duration::from_secs(options.patience.into()),
        interrupted: Arc::default(),
    };
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&driver.interrupted))?;
    }
    print(&report::describe(&setup))?;
    let mut results = Vec::new();
    for (row, entrants) in &rows {
        let result = driver.run(row, entrants);
        if driver.is_interrupted() {
            eprintln!("Interrupted after {} of {} rows", results.len(), rows.len());
            break;
        }
        if !options.brief || result.entries.iter().any(|entry| entry.failure.is_some()) {
            print(&terminal::row(&result))?;
        }
        results.push(result);
    }

    let finished = results.len() == rows.len();
    let run = Run {
        setup,
        rows: results,
    };
    if let Some(path) = options.save.as_ref().filter(|_| !run.rows.is_empty()) {
        run.save(path)?;
    }
    if options.brief || run.rows.len() > 1 {
        print(&terminal::summary(&run.rows))?;
    }
    let failed = run
        .rows
        .iter()
        .flat_map(|row| &row.entries)
        .any(|entry| matches!(entry.role, Role::Spinpark(_)) && entry.failure.is_some());
    let missed = options.strict
        && run
            .rows
            .iter()
            .any(|row| verdict(row) >= Some(Verdict::Missed));
    Ok(if finished && !failed && !missed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", report::printable(text))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_whole_words() {
        for words in ["async-mutex", "short", "short.x1", "async-mutex.", " x1"] {
            assert!(has_words("async-mutex.short.x1", words), "{words}");
        }
        for words in ["mutex", "x", "async-mutex.x1", ""] {
            assert!(!has_words("async-mutex.short.x1", words), "{words}");
        }
    }
}
