//! The Prometheus text format.
//!
//! The exporter's recorder cannot take a ready-made histogram or a counter of fractional seconds,
//! so only its formatting helpers are used.

use std::fmt::Write;

use metrics_exporter_prometheus::formatting::{
    sanitize_label_value, write_help_line, write_type_line,
};

use super::families::{Family, REASON, Shape};
use super::series::{self, Number, Series};
use crate::report::{SiteReport, Status};

pub(crate) fn render(status: &Status, sites: &[SiteReport]) -> String {
    let mut text = Text::default();
    let labels =
        |site: &SiteReport| format!("site=\"{}\",kind=\"{}\"", escape(&site.label), site.kind);
    let labels: Vec<String> = sites.iter().map(labels).collect();
    for (family, of_site) in series::OF_EACH_SITE {
        let skip_zeros = family == REASON;
        for (site, labels) in sites.iter().zip(&labels) {
            of_site(site, &mut |series| {
                if !(skip_zeros && series.value == Number::Real(0.0)) {
                    text.line(family, labels, series);
                }
            });
        }
    }
    series::of_process(status, &mut |family, series| text.line(family, "", series));
    text.out
}

#[derive(Default)]
struct Text {
    out: String,
    family: &'static str,
}

impl Text {
    fn line(&mut self, family: Family, site_labels: &str, series: Series<'_>) {
        let out = &mut self.out;
        if self.family != family.name {
            self.family = family.name;
            let shape = match family.shape {
                Shape::Counter => "counter",
                Shape::Gauge => "gauge",
                Shape::Histogram => "histogram",
            };
            write_help_line(out, family.name, None, None, family.help);
            write_type_line(out, family.name, None, None, shape);
        }
        let (name, suffix) = (family.name, series.suffix);
        // Writing to a string cannot fail.
        let _ = match (site_labels, series.label) {
            ("", None) => write!(out, "{name}{suffix}"),
            ("", Some((key, value))) => {
                write!(out, "{name}{suffix}{{{key}=\"{}\"}}", escape(value))
            }
            (site, None) => write!(out, "{name}{suffix}{{{site}}}"),
            // A site's other labels are our own words, which need no escaping.
            (site, Some((key, value))) => write!(out, "{name}{suffix}{{{site},{key}=\"{value}\"}}"),
        };
        let _ = match series.value {
            Number::Count(count) => writeln!(out, " {count}"),
            Number::Real(real) => writeln!(out, " {real}"),
        };
    }
}

fn escape(value: &str) -> String {
    // The helper takes a backslash to be escaping what follows, unless it is doubled.
    sanitize_label_value(&value.replace('\\', r"\\"))
}

#[cfg(test)]
mod tests {
    use spinpark_core::Kind;

    use super::*;
    use crate::report::tests::site;

    #[test]
    fn a_label_stays_text() {
        let text = render(
            &Status::default(),
            &[site("a\\\"b\\\\c\\\n\"} 1\\", Kind::MutexLock, 3)],
        );
        let line = r#"spinpark_spin_budget_seconds{site="a\\\"b\\\\c\\\n\"} 1\\",kind="mutex_lock"} 0.000003"#;
        assert!(text.lines().any(|it| it == line), "{text}");
    }

    #[test]
    fn buckets_are_cumulative_and_end_at_the_count() {
        let mut site = site("a.rs:1", Kind::MutexLock, 3);
        site.stats.histogram.counts[2] = 4;
        site.stats.histogram.counts[17] = 1;
        site.stats.wait_nanos = 2_500_000_000;
        let text = render(&Status::default(), &[site]);
        let text = text.replace(r#"site="a.rs:1",kind="mutex_lock""#, "");
        for line in [
            r#"spinpark_wait_seconds_bucket{,le="0.0000005"} 3"#,
            r#"spinpark_wait_seconds_bucket{,le="0.000001"} 7"#,
            r#"spinpark_wait_seconds_bucket{,le="2.097152"} 7"#,
            r#"spinpark_wait_seconds_bucket{,le="+Inf"} 8"#,
            "spinpark_wait_seconds_sum{} 2.5",
            "spinpark_wait_seconds_count{} 8",
        ] {
            assert!(text.lines().any(|it| it == line), "no {line} in {text}");
        }
    }

    #[test]
    fn the_manual_lists_every_metric() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/metrics.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let text = render(&Status::default(), &[site("a.rs:1", Kind::MutexLock, 1)]);
        let names = text.lines().filter_map(|it| it.strip_prefix("# TYPE "));
        let names = names.filter_map(|it| it.split(' ').next());
        for name in names.chain(Kind::ALL.iter().map(|kind| kind.name())) {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
