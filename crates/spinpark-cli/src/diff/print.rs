//! A [`Diff`] as text.

use std::fmt;

use super::compare::{Change, Comparison, Diff, SiteChange, Totals};
use crate::text;

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.comparison {
            Comparison::SameProcess => {
                "Same process: its life up to the first scrape, against the time between the two."
            }
            Comparison::Restart => "Restart, or two instances: the whole life of each process.",
            Comparison::Identical => "The two scrapes are identical.",
        })?;
        match self.seconds.map(|seconds| seconds.map(text::seconds)) {
            Some([before, after]) => {
                writeln!(f, "\nFigures are per second, over {before} and {after}.")
            }
            None => writeln!(
                f,
                "\nFigures are per wait: the scrapes do not give the time passed."
            ),
        }?;

        for (title, totals) in [("All sites", &self.all), ("Changed sites", &self.changed)] {
            let title = format!("{title} ({})", totals.sites);
            match totals.sites {
                0 => writeln!(f, "\n{title}"),
                _ => writeln!(f, "\n{}", totals_table(&title, totals)),
            }?;
        }
        for (title, sites) in [("Most helped", &self.helped), ("Most hurt", &self.hurt)] {
            if !sites.is_empty() {
                let header = [title, "kind", "lost before", "lost after", "change"];
                writeln!(
                    f,
                    "\n{}",
                    text::table(&header, 2, sites.iter().map(site_row))
                )?;
            }
        }
        Ok(())
    }
}

fn totals_table(title: &str, totals: &Totals) -> String {
    let rows = [
        row(&["time lost"], totals.lost_seconds, text::seconds),
        row(&["waits"], totals.waits, text::count),
        row(&["parks"], totals.parks, text::count),
        row(&["spin time"], totals.spin_seconds, text::seconds),
        row(
            &["wasted spin time"],
            totals.wasted_spin_seconds,
            text::seconds,
        ),
    ];
    text::table(&[title, "before", "after", "change"], 1, rows)
}

fn site_row(site: &SiteChange) -> Vec<String> {
    row(
        &[&site.id.site, &site.id.kind],
        site.lost_seconds,
        text::seconds,
    )
}

fn row(names: &[&str], change: Change, format: fn(f64) -> String) -> Vec<String> {
    let percent = match change.percent {
        None => "new".to_owned(),
        // Such a rise is from next to nothing, and its digits are noise.
        Some(percent) if percent > 999.0 => ">+999%".to_owned(),
        Some(percent) => format!("{percent:+.1}%"),
    };
    let figures = [format(change.before), format(change.after), percent];
    names
        .iter()
        .map(|name| text::printable(name))
        .chain(figures)
        .collect()
}
