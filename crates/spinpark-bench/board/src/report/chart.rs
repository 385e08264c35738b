//! A bar chart of spinpark's ratio to the best peer, on a logarithmic scale.

use anyhow::ensure;
use svg::Document;
use svg::node::element::{Group, Line, Rectangle, Text};

use super::units::{duration, number};
use crate::run::{RowResult, Run};
use crate::stats::Estimate;

const WIDTH: f64 = 900.0;
const TOP: f64 = 62.0;
const ROW_HEIGHT: f64 = 24.0;
/// The left and right edges of the plot, which lies between the labels and the figures.
const PLOT: (f64, f64) = (380.0, 620.0);
const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";

struct Bar<'a> {
    row: &'a RowResult,
    ratio: Estimate,
    figures: String,
}

impl<'a> Bar<'a> {
    fn of(row: &'a RowResult) -> Option<Self> {
        let (ours, (peer, theirs)) = (row.spinpark()?.estimate(row.metric)?, row.best_peer()?);
        Some(Self {
            row,
            ratio: row.ratio(row.spinpark()?)?,
            figures: format!(
                "{}; {} {}",
                duration(ours.value),
                peer.name,
                duration(theirs.value)
            ),
        })
    }
}

/// The plot runs from 2 to the power `low` to 2 to the power `high`.
struct Scale {
    low: i32,
    high: i32,
}

impl Scale {
    fn x(&self, ratio: f64) -> f64 {
        let part = (ratio.log2() - f64::from(self.low)) / f64::from(self.high - self.low);
        (PLOT.0 + part.clamp(0.0, 1.0) * (PLOT.1 - PLOT.0)).round()
    }
}

pub(crate) fn svg(run: &Run) -> anyhow::Result<String> {
    let bars: Vec<_> = run.rows.iter().filter_map(Bar::of).collect();
    ensure!(
        !bars.is_empty(),
        "nothing to draw: no row has figures for both spinpark and a peer"
    );
    let powers = || bars.iter().map(|bar| bar.ratio.value.log2());
    let scale = Scale {
        low: powers().fold(-1.0, f64::min).floor() as i32,
        high: powers().fold(1.0, f64::max).ceil() as i32,
    };
    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;
    let height = bottom + 28.0;
    let hardware = format!(
        "{}, {} CPUs. Medians; the whiskers are two standard errors.",
        run.setup.cpu, run.setup.cpus
    );

    let mut chart = Document::new()
        .set("viewBox", (0, 0, WIDTH, height))
        .set("width", WIDTH)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("font-size", 12)
        .set("fill", INK)
        .add(
            Rectangle::new()
                .set("width", WIDTH)
                .set("height", height)
                .set("fill", "white"),
        )
        .add(
            text(
                "spinpark against the best peer on each row (right is better)",
                16.0,
                26.0,
            )
            .set("font-size", 16)
            .set("font-weight", "bold"),
        )
        .add(text(&hardware, 16.0, 45.0).set("fill", FAINT_INK));
    let stride = (scale.high - scale.low + 7) / 8;
    for power in (scale.low..=scale.high).filter(|power| power % stride == 0) {
        let ratio = 2f64.powi(power);
        let x = scale.x(ratio);
        let label = if power < 0 {
            format!("1/{}", ratio.recip())
        } else {
            format!("{ratio}x")
        };
        chart = chart
            .add(line(
                (x, TOP),
                (x, bottom),
                if power == 0 { INK } else { "#d1d9e0" },
            ))
            .add(
                text(&label, x, bottom + 16.0)
                    .set("text-anchor", "middle")
                    .set("fill", FAINT_INK),
            );
    }
    for (index, bar) in bars.iter().enumerate() {
        chart = chart.add(draw(bar, &scale, TOP + ROW_HEIGHT * (index as f64 + 0.5)));
    }
    Ok(chart.to_string())
}

fn draw(bar: &Bar<'_>, scale: &Scale, y: f64) -> Group {
    let (level, end) = (scale.x(1.0), scale.x(bar.ratio.value));
    let (low, high) = bar.ratio.bounds();
    let colour = if bar.ratio.value >= 1.0 {
        "#2f81d6"
    } else {
        "#e0822b"
    };
    Group::new()
        .add(text(&bar.row.about, PLOT.0 - 10.0, y + 4.0).set("text-anchor", "end"))
        .add(
            Rectangle::new()
                .set("x", level.min(end))
                .set("y", y - 8.0)
                .set("width", (end - level).abs().max(1.0))
                .set("height", 16)
                .set("fill", colour),
        )
        .add(line((scale.x(low), y), (scale.x(high), y), INK))
        .add(
            text(
                &format!("{}x", number(bar.ratio.value)),
                PLOT.1 + 48.0,
                y + 4.0,
            )
            .set("text-anchor", "end")
            .set("font-weight", "bold"),
        )
        .add(text(&bar.figures, PLOT.1 + 60.0, y + 4.0).set("fill", FAINT_INK))
}

fn text(content: &str, x: f64, y: f64) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

fn line(from: (f64, f64), to: (f64, f64), colour: &str) -> Line {
    Line::new()
        .set("x1", from.0)
        .set("y1", from.1)
        .set("x2", to.0)
        .set("y2", to.1)
        .set("stroke", colour)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Role;
    use crate::row::Goal;
    use crate::run::fixtures::{entry, row, run, spinpark};

    #[test]
    fn bars_are_logarithmic_and_text_stays_text() {
        let row = |name, ns| {
            row(
                name,
                Goal::BestPeer(1.0),
                vec![entry("std", Role::Peer, 100.0, 0.0), spinpark(ns, 0.0)],
            )
        };
        let chart = svg(&run("<script>", vec![row("win", 25.0), row("loss", 200.0)])).unwrap();
        // From 1/2 to 4x, each doubling is 80 wide, and 1x is at 460.
        assert!(
            chart.contains(r#"width="160" x="460""#) && chart.contains(r#"width="80" x="380""#),
            "{chart}"
        );
        assert!(chart.contains("&lt;script&gt;") && !chart.contains("<script>"));
        assert!(svg(&run("cpu", Vec::new())).is_err());
    }
}
