//! The series of each metric, and their values.

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use spinpark_core::histogram::BOUNDS;
use spinpark_core::readings::{self, Value};
use spinpark_core::{Mode, Outcome, Reason, Suspension, Tally, control};

use super::families::*;
use crate::host;
use crate::report::{SiteReport, Status};

/// One series of a family, less the labels of its site.
#[derive(Clone, Copy)]
pub(super) struct Series<'a> {
    /// What a histogram adds to the family's name.
    pub suffix: &'static str,
    pub label: Option<(&'static str, &'a str)>,
    pub value: Number,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    /// A whole number that never falls.
    Count(u64),
    Real(f64),
}

impl<'a> Series<'a> {
    fn of(value: Number) -> Self {
        Self {
            suffix: "",
            label: None,
            value,
        }
    }

    fn labelled(self, name: &'static str, value: &'a str) -> Self {
        let label = Some((name, value));
        Self { label, ..self }
    }

    fn suffixed(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }
}

fn count<'a>(count: u64) -> Series<'a> {
    Series::of(Number::Count(count))
}

fn real<'a>(value: f64) -> Series<'a> {
    Series::of(Number::Real(value))
}

fn flag<'a>(on: bool) -> Series<'a> {
    real(u8::from(on).into())
}

fn nanos<'a>(nanos: u64) -> Series<'a> {
    real(nanos as f64 / 1e9)
}

fn seconds<'a>(time: Duration) -> Series<'a> {
    nanos(time.as_nanos() as u64)
}

type Emit<'e> = &'e mut dyn FnMut(Series<'_>);

/// Emits one family's series for a site: always the same ones, in the same order.
type OfSite = fn(&SiteReport, Emit<'_>);

pub(super) const OF_EACH_SITE: [(Family, OfSite); 8] = [
    (WAITS, |site, emit| {
        by_outcome(site, emit, |tally| count(tally.waits));
    }),
    (WAIT_TIME, wait_histogram),
    (SPIN_YIELDS, |site, emit| {
        by_outcome(site, emit, |tally| count(tally.spin_yields));
    }),
    (SPIN_TIME, |site, emit| {
        by_outcome(site, emit, |tally| nanos(tally.spin_nanos));
    }),
    (BUDGET, |site, emit| emit(seconds(site.budget))),
    (BUDGET_CHANGES, |site, emit| {
        emit(count(site.budget_changes));
    }),
    (OLDEST_WAIT, |site, emit| emit(seconds(site.oldest_wait))),
    (REASON, |site, emit| {
        for reason in Reason::ALL {
            emit(flag(reason == site.reason).labelled("reason", reason.name()));
        }
    }),
];

fn by_outcome(site: &SiteReport, emit: Emit<'_>, pick: fn(Tally) -> Series<'static>) {
    for outcome in Outcome::ALL {
        emit(pick(site.stats.of(outcome)).labelled("outcome", outcome.name()));
    }
}

fn wait_histogram(site: &SiteReport, emit: Emit<'_>) {
    static LE: LazyLock<Vec<String>> = LazyLock::new(|| {
        let finite = BOUNDS.iter().map(|&bound| (bound as f64 / 1e9).to_string());
        finite.chain(["+Inf".to_owned()]).collect()
    });
    let mut total = 0;
    for (waits, le) in site.stats.histogram.counts.iter().zip(&*LE) {
        total += waits;
        emit(count(total).suffixed("_bucket").labelled("le", le));
    }
    emit(nanos(site.stats.wait_nanos).suffixed("_sum"));
    emit(count(total).suffixed("_count"));
}

/// Emits the series that belong to no site, each family's together.
pub(super) fn of_process(status: &Status, emit: &mut dyn FnMut(Family, Series<'_>)) {
    for mode in Mode::ALL {
        let series = flag(mode == control::mode());
        emit(MODE, series.labelled("mode", mode.name()));
    }
    emit(MAX_SPIN, seconds(control::max_spin()));
    for reason in Suspension::ALL {
        let on = match reason {
            Suspension::Wasteful => status.any_wasteful,
            _ => status.suspension == Some(reason),
        };
        emit(SUSPENDED, flag(on).labelled("reason", reason.name()));
    }
    for core in &status.calibration.cores {
        let cpu = core.cpu.map_or("any".into(), |cpu| cpu.to_string());
        emit(PAUSE, real(core.pause_nanos / 1e9).labelled("cpu", &cpu));
    }
    emit(PARK_COST, seconds(control::park_cost()));

    emit(USABLE_CPUS, real(status.signals.cpus.len() as f64));
    emit(QUOTA, real(status.signals.quota.unwrap_or(0.0)));
    emit(THROTTLED, seconds(status.signals.throttled));
    emit(RUN_QUEUE, seconds(status.signals.run_queue));
    if let Some(usage) = host::usage() {
        emit(CPU_TIME, seconds(usage.cpu_time));
        for (name, switches) in [
            ("voluntary", usage.voluntary_switches),
            ("involuntary", usage.involuntary_switches),
        ] {
            emit(SWITCHES, count(switches).labelled("type", name));
        }
    }

    emit(TICKS, count(status.ticks));
    if let Some((instant, date)) = status.started {
        let unix_time = date.duration_since(UNIX_EPOCH).unwrap_or_default();
        emit(START_TIME, seconds(unix_time));
        emit(UPTIME, seconds(instant.elapsed()));
    }
    let config = status.config;
    for (result, reloads) in [("ok", config.reloads), ("error", config.failed_reloads)] {
        emit(RELOADS, count(reloads).labelled("result", result));
    }
    emit(CONFIG_VALID, flag(!config.rejected));
    emit(UNMATCHED, real(config.unmatched_rules as f64));

    of_other_crates(emit);
}

fn of_other_crates(emit: &mut dyn FnMut(Family, Series<'_>)) {
    let mut readings = readings::collect();
    readings.sort_by_key(|reading| reading.name);
    for reading in readings {
        let (shape, mut series) = match reading.value {
            Value::Counter(total) => (Shape::Counter, count(total)),
            Value::Gauge(level) => (Shape::Gauge, real(level)),
        };
        series.label = reading.label.as_ref().map(|(name, it)| (*name, &**it));
        let (name, help) = (reading.name, reading.help);
        emit(Family { name, shape, help }, series);
    }
}
