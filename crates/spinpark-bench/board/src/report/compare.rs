//! Two saved runs side by side.

use super::units::{ratio, time};
use super::{columns, describe};
use crate::run::Run;
use crate::stats::Estimate;

/// Each figure that both runs have. With `changes_only`, those that differ by more than the noise.
pub(crate) fn table(before: &Run, after: &Run, changes_only: bool) -> String {
    let mut table = columns(
        &[
            "row",
            "entrant",
            "before",
            "after",
            "speed-up",
            "",
            "vs best peer",
        ],
        2..5,
    );
    let (mut compared, mut changed) = (0, 0);
    for new in &after.rows {
        let Some(old) = before
            .rows
            .iter()
            .find(|old| old.name == new.name && old.metric == new.metric)
        else {
            continue;
        };
        for is in &new.entries {
            let Some(was) = old.entries.iter().find(|was| was.name == is.name) else {
                continue;
            };
            let estimates = [was.estimate(old.metric), is.estimate(new.metric)];
            let (speed_up, mark) = match estimates {
                [Some(was), Some(is)] => (ratio(was.over(is)), mark(was.over(is))),
                [Some(_), None] => (String::new(), "now fails"),
                [None, Some(_)] => (String::new(), "now runs"),
                [None, None] => (String::new(), ""),
            };
            compared += 1;
            changed += usize::from(!mark.is_empty());
            if changes_only && mark.is_empty() {
                continue;
            }
            // Between machines every time moves, and the ratio to the best peer is what to watch.
            let is_judged = new.spinpark().is_some_and(|ours| ours.name == is.name);
            let ratios = old.ratio(was).zip(new.ratio(is)).filter(|_| is_judged);
            let ratios = ratios
                .map(|(was, is)| format!("{} to {}", ratio(was), ratio(is)))
                .unwrap_or_default();
            let [was_time, is_time] =
                estimates.map(|estimate| estimate.map_or("failed".to_owned(), time));
            table.add_row([
                new.name.clone(),
                is.name.clone(),
                was_time,
                is_time,
                speed_up,
                mark.to_owned(),
                ratios,
            ]);
        }
    }
    format!(
        "before: {}\nafter:  {}\n\n{}\n\n{changed} of {compared} figures differ by more than the noise.",
        describe(&before.setup),
        describe(&after.setup),
        table.trim_fmt()
    )
}

fn mark(speed_up: Estimate) -> &'static str {
    match speed_up.value {
        _ if !speed_up.differs_from(1.0) => "",
        1.0.. => "better",
        _ => "WORSE",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Goal;
    use crate::run::fixtures::{row, run, spinpark};

    #[test]
    fn marks_only_what_exceeds_the_noise() {
        let make = |cpu, rows: &[(&str, f64)]| {
            run(
                cpu,
                rows.iter()
                    .map(|&(name, ns)| row(name, Goal::BestPeer(1.0), vec![spinpark(ns, 0.1)]))
                    .collect(),
            )
        };
        let before = make(
            "Old CPU",
            &[
                ("up", 100.0),
                ("down", 100.0),
                ("same", 100.0),
                ("gone", 100.0),
            ],
        );
        let after = make(
            "New CPU",
            &[
                ("up", 50.0),
                ("down", 200.0),
                ("same", 105.0),
                ("new", 100.0),
            ],
        );

        let text = table(&before, &after, false);
        let last_word = |name| {
            text.lines()
                .find(|line| line.trim().starts_with(name))
                .and_then(|line| line.split_whitespace().last())
        };
        assert_eq!(
            [last_word("up"), last_word("down"), last_word("gone")],
            [Some("better"), Some("WORSE"), None]
        );
        assert!(last_word("same").unwrap().starts_with('±'), "{text}");
        assert!(
            text.contains("before: Old CPU")
                && text.contains("after:  New CPU")
                && text.contains("2 of 3"),
            "{text}"
        );
        assert!(!table(&before, &after, true).contains("same"));
    }
}
