//! The scoreboard as Markdown tables, for the docs.

use super::terminal::outcome;
use super::units::duration;
use super::{describe, tally};
use crate::field::{Role, Setting};
use crate::row::Metric;
use crate::run::{Entry, RowResult, Run};

pub(crate) fn tables(run: &Run) -> String {
    let mut text = format!(
        "{}.\n\n{}.\n",
        escape(&describe(&run.setup)),
        tally(&run.rows)
    );
    for section in run.rows.chunk_by(|a, b| a.section == b.section) {
        text += &format!("\n### {}\n\n", escape(&section[0].section));
        text += "| Row | Load | spinpark | Best peer | Ratio | Goal | Verdict | Others |\n|---|---|--:|--:|--:|---|---|---|\n";
        text.extend(section.iter().map(line));
    }
    text
}

fn line(row: &RowResult) -> String {
    let about = match row.metric {
        Metric::Time => row.about.clone(),
        metric => format!("{} ({})", row.about, metric.name()),
    };
    let best = row.best_peer().map(|(peer, _)| &peer.name);
    let is_other =
        |entry: &&Entry| entry.role != Role::Spinpark(Setting::Tuned) && Some(&entry.name) != best;
    let figure = |entry: &Entry| {
        entry
            .estimate(row.metric)
            .map_or("failed".to_owned(), |estimate| duration(estimate.value))
    };
    let others: Vec<_> = row
        .entries
        .iter()
        .filter(is_other)
        .map(|entry| format!("{} {}", entry.name, figure(entry)))
        .collect();
    let cells = [row.name.clone(), about]
        .into_iter()
        .chain(outcome(row))
        .chain([others.join(", ")]);
    format!(
        "| {} |\n",
        cells
            .map(|cell| escape(&cell))
            .collect::<Vec<_>>()
            .join(" | ")
    )
}

fn escape(text: &str) -> String {
    let escape = |c| match c {
        '\\' | '|' | '<' | '[' | '*' | '`' | '&' => format!("\\{c}"),
        '\n' => " ".to_owned(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Goal;
    use crate::run::fixtures::{entry, row, spinpark};

    #[test]
    fn a_line_shows_the_loss_and_keeps_its_columns() {
        let entries = vec![
            entry("std", Role::Peer, 100.0, 0.0),
            entry("a|b", Role::Peer, 2000.0, 0.0),
            spinpark(200.0, 0.0),
        ];
        assert_eq!(
            line(&row("m", Goal::BestPeer(2.0), entries)),
            "| m | m | 200 ns | std 100 ns | 0.50x ±0% | 2x | MISSED | a\\|b 2.00 µs |\n"
        );
    }
}
