//! Figures, tables and other people's text, made fit for a terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use comfy_table::{CellAlignment, Row, Table, presets};
use serde::Serialize;

/// Stands in a cell that has no figure.
pub const NONE: &str = "-";

/// Prints a report for people, or as JSON.
pub fn print_report(report: &(impl Display + Serialize), json: bool) -> Result<()> {
    if json {
        print(serde_json::to_string_pretty(report)?)
    } else {
        print(report)
    }
}

/// Prints `text` and one line end. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", text.to_string().trim_end())?)
}

/// Prints one line on stderr about something that does not stop the command.
pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "spinpark: warning: {}", printable(message));
}

/// Spells out the characters that would move the cursor, end the line or reorder it.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// An error and its causes, on one line.
pub fn error_line(error: &anyhow::Error) -> String {
    printable(&format!("{error:#}"))
}

/// The start of a text that may be long, for a message.
pub fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A time such as `4.20µs`.
pub fn seconds(value: f64) -> String {
    scaled(value * 1e9, &["ns", "µs", "ms", "s"])
}

/// A count or a rate such as `12.3k`.
pub fn count(value: f64) -> String {
    if value < 1e3 && value.fract() == 0.0 {
        return format!("{value}");
    }
    scaled(value, &["", "k", "M", "G"])
}

/// A share of one such as `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// Formats a figure that may be missing.
pub fn optional(value: Option<f64>, format: fn(f64) -> String) -> String {
    value.map_or_else(|| NONE.to_owned(), format)
}

/// Three significant digits in the first of `units`, each 1000 times the last, that needs no more.
fn scaled(mut value: f64, units: &[&str]) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1e3;
        unit += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{}", units[unit])
}

/// A plain table whose first `text_columns` columns hold text, and the rest figures.
pub fn table(
    header: &[&str],
    text_columns: usize,
    rows: impl IntoIterator<Item = impl Into<Row>>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= text_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Reads an argument such as `500ms` or `2h`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    let allowed = Duration::from_millis(10)..=Duration::from_hours(24 * 366);
    if allowed.contains(&duration) {
        Ok(duration)
    } else {
        Err("must be between 10 milliseconds and a year".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_units() {
        let times = [0.0, 250e-9, 999.6e-9, 9.996e-6, 0.0123, 4000.0].map(seconds);
        assert_eq!(times, ["0", "250ns", "1.00µs", "10.0µs", "12.3ms", "4000s"]);
        let counts = [0.0, 7.0, 0.25, 1234.0, 2.5e6].map(count);
        assert_eq!(counts, ["0", "7", "0.25", "1.23k", "2.50M"]);
    }

    #[test]
    fn only_control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}"), r"a\u{1b}[2J\n\u{202e}");
        assert_eq!(printable(r#"src\é "x".rs"#), r#"src\é "x".rs"#);
    }

    #[test]
    fn durations_are_bounded() {
        assert_eq!(parse_duration("0.5"), Ok(Duration::from_millis(500)));
        assert_eq!(parse_duration("1h 30m"), Ok(Duration::from_mins(90)));
        for refused in ["0", "-1", "NaN", "1e30", "100years", "soon"] {
            assert!(parse_duration(refused).is_err(), "{refused}");
        }
    }
}
