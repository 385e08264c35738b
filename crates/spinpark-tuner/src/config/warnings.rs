//! Rules that are valid, but cannot do what their author meant.

use spinpark_core::Label;

use super::error::quote;
use super::units::Spin;
use super::{Action, Config, Limits, Rule};

pub(super) fn of(config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    for (number, rule) in (1..).zip(&config.rules) {
        let glob = rule.pattern.as_str();
        for fault in glob_faults(glob)
            .into_iter()
            .chain(spin_fault(rule, &config.limits))
        {
            warnings.push(format!("rule {number}, for {}: {fault}", quote(glob)));
        }
    }
    warnings
}

fn glob_faults(typed: &str) -> Vec<String> {
    let mut faults = Vec::new();
    let glob = typed.replace('\\', "/");
    if glob != typed {
        faults.push("no label has a backslash; write / on every system".to_owned());
    }
    if glob.starts_with('/') || glob.starts_with("./") {
        faults.push("no label starts with / or ./; start with *src/ or the like".to_owned());
    }
    if glob.contains('{') && glob.contains('}') {
        faults.push("braces match only braces; write one rule for each choice".to_owned());
    }
    if !may_end_in_a_line(&glob) && glob != Label::OVERFLOW {
        let fix = match glob.rsplit_once(".rs") {
            Some((stem, _)) => format!("{stem}.rs:*"),
            None => format!("{glob}*"),
        };
        faults.push(format!(
            "it can match no site, as a label ends in :LINE; write {fix:?}"
        ));
    }
    faults
}

/// Whether the glob's end could match a colon and a line number. A wildcard is taken to.
fn may_end_in_a_line(glob: &str) -> bool {
    let head = glob.trim_end_matches(|c: char| c.is_ascii_digit());
    match head.strip_suffix(':') {
        // A compiler's or a panic's `file:line:column` has one number too many.
        Some(file) => head != glob && !file.contains(".rs:"),
        None => head.ends_with(['*', '?', ']']),
    }
}

fn spin_fault(rule: &Rule, limits: &Limits) -> Option<String> {
    match rule.action {
        Action::Spin(spin) if spin > limits.max_spin => Some(format!(
            "`spin` is {}, but no wait spins for over {}; lower it, or raise `max_spin` under [limits]",
            Spin(spin),
            Spin(limits.max_spin)
        )),
        _ => None,
    }
}
