//! Turns runs into text, Markdown and SVG.

pub(crate) mod chart;
pub(crate) mod compare;
pub(crate) mod markdown;
pub(crate) mod terminal;
pub(crate) mod units;

use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};

use crate::run::{RowResult, Setup};
use crate::verdict::{Verdict, verdict};

/// The hardware and settings of a run, with a warning if its figures cannot be trusted.
pub(crate) fn describe(setup: &Setup) -> String {
    let Setup {
        cpu,
        cpus,
        kernel,
        commit,
        seed,
        ..
    } = setup;
    let effort = setup
        .effort
        .to_possible_value()
        .expect("every effort has a name");
    let mut text = format!(
        "{cpu}, {cpus} CPUs, Linux {kernel}; commit {commit}, effort {}, seed {seed}",
        effort.get_name()
    );
    if setup.stretch != 1 {
        text += &format!(", rounds stretched {} times", setup.stretch);
    }
    if let Some(mode) = &setup.mode {
        text += &format!(", SPINPARK_MODE={mode}");
    }
    if !setup.optimised {
        text += ". WARNING: an unoptimised build";
    }
    if !(1.8..=2.2).contains(&setup.work.doubling) {
        text += &format!(
            ". WARNING: twice the work took {:.2} times as long",
            setup.work.doubling
        );
    }
    text
}

/// How many rows got each verdict.
pub(crate) fn tally(rows: &[RowResult]) -> String {
    let verdicts: Vec<_> = rows.iter().map(verdict).collect();
    let kinds = Verdict::ALL.into_iter().map(Some).chain([None]);
    let counts = kinds.map(|kind| {
        (
            verdicts.iter().filter(|verdict| **verdict == kind).count(),
            kind.map_or("not judged", Verdict::name),
        )
    });
    let counts: Vec<_> = counts
        .filter(|&(count, _)| count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    format!("Rows: {}", counts.join(", "))
}

/// A borderless table whose columns in `figures` are aligned right.
pub(crate) fn columns(header: &[&str], figures: std::ops::Range<usize>) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    for column in table
        .column_iter_mut()
        .take(figures.end)
        .skip(figures.start)
    {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

/// Text from a saved run or a panic message, made safe for a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{FFFD}")
}
