//! The scoreboard in a terminal.

use super::units::{duration, number, ratio, time};
use super::{columns, tally};
use crate::meter::Sample;
use crate::row::Metric;
use crate::run::{Entry, RowResult, figure};
use crate::verdict::{describe_all, findings, verdict};

/// Every entrant's figures on one row, and the verdict on each goal.
pub(crate) fn row(row: &RowResult) -> String {
    let mut lines = vec![format!("\n{}: {}", row.name, row.about)];
    if let Some(reason) = &row.skipped {
        return format!("{}\n skipped: {reason}", lines[0]);
    }
    let mut table = columns(
        &[
            "",
            row.metric.name(),
            "vs best peer",
            "CPU/op",
            "switches/op",
            "p99",
            "longest",
            "slowest",
        ],
        1..8,
    );
    table.add_rows(row.entries.iter().filter_map(|entry| figures(row, entry)));
    lines.push(table.trim_fmt());
    lines.extend(
        row.entries
            .iter()
            .filter_map(|entry| Some(format!(" {} {}", entry.name, entry.failure.as_ref()?))),
    );
    lines.extend(
        findings(row)
            .iter()
            .map(|finding| format!(" {}: {}", finding.verdict.name(), finding.text)),
    );
    lines.join("\n")
}

fn figures(row: &RowResult, entry: &Entry) -> Option<[String; 8]> {
    let is_best = row
        .best_peer()
        .is_some_and(|(best, _)| best.name == entry.name);
    let longest = entry.samples().map(|sample| sample.longest_ns).max()?;
    Some([
        entry.name.clone(),
        time(entry.estimate(row.metric)?),
        if is_best {
            "best peer".to_owned()
        } else {
            row.ratio(entry).map(ratio).unwrap_or_default()
        },
        duration(entry.typical(|sample| figure(sample, Metric::Cpu))),
        number(entry.typical(|sample: &Sample| sample.switches as f64 / sample.ops.max(1) as f64)),
        duration(entry.typical(|sample| figure(sample, Metric::P99))),
        duration(longest as f64),
        format!(
            "{:.0}%",
            100.0 * entry.typical(|sample| sample.slowest_share)
        ),
    ])
}

/// One line for each row.
pub(crate) fn summary(rows: &[RowResult]) -> String {
    let mut table = columns(
        &["row", "spinpark", "best peer", "ratio", "goal", "verdict"],
        1..4,
    );
    for row in rows {
        let [ours, peer, ratio, goal, verdict] = outcome(row);
        table.add_row([row.name.clone(), ours, peer, ratio, goal, verdict]);
    }
    format!("\n{}\n\n{}", table.trim_fmt(), tally(rows))
}

/// spinpark's figure, the best peer's, their ratio, the goal and the verdict.
pub(super) fn outcome(row: &RowResult) -> [String; 5] {
    let ours = row.spinpark();
    let judged = verdict(row).map(|worst| {
        // The ratio beside it is to the best peer, so say when some other goal decides.
        let deciding = findings(row)
            .into_iter()
            .enumerate()
            .find(|(_, finding)| finding.verdict == worst);
        match deciding.filter(|&(index, _)| index > 0) {
            Some((_, finding)) => format!("{} ({})", worst.name(), finding.text),
            None => worst.name().to_owned(),
        }
    });
    [
        ours.and_then(|entry| entry.estimate(row.metric))
            .map(|ours| duration(ours.value)),
        row.best_peer()
            .map(|(peer, theirs)| format!("{} {}", peer.name, duration(theirs.value))),
        ours.and_then(|entry| row.ratio(entry)).map(ratio),
        Some(describe_all(&row.goals)),
        judged.or_else(|| row.skipped.as_ref().map(|_| "skipped".to_owned())),
    ]
    .map(Option::unwrap_or_default)
}
