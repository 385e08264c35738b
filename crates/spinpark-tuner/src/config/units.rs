//! Numbers with units: spins and percentages.

use std::fmt;
use std::time::Duration;

use super::MAX_SPIN;
use super::error::quote;

/// Reads a spin such as `30us`, `30 µs` or `0.5ms`, to the nearest nanosecond.
pub(super) fn spin(text: &str) -> Result<Duration, String> {
    let (number, unit) = split(text, "\"30us\"")?;
    let nanos_per_unit = match unit.to_lowercase().as_str() {
        "ns" | "nsec" | "nanos" | "nanosecond" | "nanoseconds" => 1.0,
        // The micro sign and the Greek letter look the same, and keyboards give either.
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "micros" | "microsecond" | "microseconds" => 1e3,
        "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => 1e6,
        "s" | "sec" | "second" | "seconds" => 1e9,
        _ => return Err(format!("unknown unit {}; use ns, us or ms", quote(unit))),
    };
    let spin = Duration::from_nanos((number * nanos_per_unit).round() as u64);
    if spin > MAX_SPIN {
        let (text, limit) = (quote(text), Spin(MAX_SPIN));
        return Err(format!("{text} is above the limit of {limit} for a spin"));
    }
    Ok(spin)
}

/// Reads a percentage such as `2%` or `0.5 %`.
pub(super) fn percent(text: &str) -> Result<f64, String> {
    match split(text, "\"2%\"")? {
        (percent, "%") if percent <= 100.0 => Ok(percent),
        (_, "%") => Err(format!("{} is above the limit of 100%", quote(text))),
        (_, unit) => Err(format!("unknown unit {}; use %", quote(unit))),
    }
}

/// Splits a number that is not negative from the unit that must follow it.
fn split<'a>(text: &'a str, example: &str) -> Result<(f64, &'a str), String> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.,_".contains(c));
    let number = text[..text.len() - unit.len()].replace('_', "");
    let fault = match number.parse::<f64>() {
        Ok(number) if number.is_sign_negative() => "is negative",
        Ok(_) if unit.is_empty() => "has no unit",
        Ok(number) => return Ok((number, unit.trim_start())),
        Err(_) if number.contains(',') => "has a comma, which could mark decimals or thousands",
        Err(_) => "does not start with a number",
    };
    Err(format!("{} {fault}; write it like {example}", quote(text)))
}

/// Displays a spin exactly, in the largest unit that needs no fraction.
pub(super) struct Spin(pub Duration);

impl fmt::Display for Spin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_nanos() {
            nanos if nanos % 1_000 != 0 => write!(f, "{nanos}ns"),
            nanos if nanos % 1_000_000 != 0 || nanos == 0 => write!(f, "{}us", nanos / 1_000),
            nanos => write!(f, "{}ms", nanos / 1_000_000),
        }
    }
}
