//! Figures as people read them.

use crate::stats::Estimate;

/// Three significant digits.
pub(crate) fn number(value: f64) -> String {
    let decimals = match value {
        99.95.. => 0,
        9.995.. => 1,
        0.095.. => 2,
        0.0005.. => 3,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

pub(crate) fn duration(ns: f64) -> String {
    let (scale, unit) = match ns {
        999.5e6.. => (1e9, "s"),
        999.5e3.. => (1e6, "ms"),
        999.5.. => (1e3, "µs"),
        _ => (1.0, "ns"),
    };
    format!("{} {unit}", number(ns / scale))
}

/// The upper arm of the error bar.
pub(crate) fn error(estimate: Estimate) -> String {
    match 100.0 * estimate.error.exp_m1() {
        percent @ ..1000.0 => format!("±{percent:.0}%"),
        _ => "±?".to_owned(),
    }
}

pub(crate) fn time(estimate: Estimate) -> String {
    format!("{} {}", duration(estimate.value), error(estimate))
}

pub(crate) fn ratio(estimate: Estimate) -> String {
    format!("{}x {}", number(estimate.value), error(estimate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits() {
        let shown = [0.0, 8.123, 99.96, 999.6, 15_400.0, 2.5e6, 3e9].map(duration);
        assert_eq!(
            shown,
            [
                "0 ns", "8.12 ns", "100 ns", "1.00 µs", "15.4 µs", "2.50 ms", "3.00 s"
            ]
        );
    }
}
