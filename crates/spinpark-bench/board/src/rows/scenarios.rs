//! The scenarios that .NET's spin waits were tuned on, and what calibration buys.

use crate::field::DOTNET;
use crate::inputs::Span::{self, Sleep, UpTo, Work};
use crate::row::{Goal, Metric, Primitive, Row, Shape};
use crate::workloads::calibration::BUDGET;

pub(super) fn dotnet(cpus: usize) -> Vec<Row> {
    use Primitive::{Barrier, Countdown, Event, RwLock, Semaphore, SpinLock};
    let scenarios = [
        Row::new("event.wake", Event, "Events pass a token round"),
        Row::new(
            "event.broadcast",
            Event,
            "An event starts, and a countdown gathers,",
        )
        .shape(Shape::Broadcast),
        Row::new("semaphore.wake", Semaphore, "Semaphores pass a token round"),
        Row::new(
            "semaphore.permits",
            Semaphore,
            "A permit for every two CPUs, shared by",
        )
        .shape(Shape::Permits)
        .width(cpus / 2),
        Row::new("countdown.wake", Countdown, "Countdowns pass a token round"),
        Row::new("barrier.work", Barrier, "A barrier for"),
        Row::new("spinlock.work", SpinLock, "A spin lock shared by"),
        Row::new("rwlock.work", RwLock, "An RwLock, 1 write in 10, shared by").rare_one_in(10),
    ];
    let rows = scenarios.into_iter().flat_map(|scenario| {
        [(1, 1), (4, 1), (16, 2)].map(|(per_cpu, stretch)| {
            let threads = per_cpu * cpus;
            let name = format!("dotnet.{}.x{per_cpu}", scenario.name);
            let about = format!("{} {threads} threads", scenario.about);
            Row {
                name,
                about,
                ..scenario.clone()
            }
            .threads(threads)
            .spans(UpTo(1_000), UpTo(1_000))
            .stretch(stretch)
            .beats_peers(0.9)
            .beats(DOTNET, 0.9)
        })
    });
    rows.collect()
}

pub(super) fn calibration() -> Vec<Row> {
    let rows = [4, 13, 45].into_iter().flat_map(|pause_ns: u8| {
        let row = |name, about| {
            Row::new(
                format!("calibration.{pause_ns}ns.{name}"),
                Primitive::Pacer,
                format!("{pause_ns} ns pause: {about}"),
            )
            .pause_ns(pause_ns.into())
            .threads(2)
        };
        let budget = Goal::Near {
            ns: BUDGET.as_nanos() as f64,
            tolerance: 0.25,
        };
        [
            row("spin", "length of a 5 µs spin")
                .shape(Shape::SpinLength)
                .metric(Metric::P50)
                .goal(budget),
            row("short", "ping-pong, replies after 3 µs of work")
                .spans(Work(3_000), Span::None)
                .beats_peers(0.9),
            // No goal: where a fixed count spins too briefly, it rightly wastes less here.
            row("long", "ping-pong, replies after 100 µs asleep")
                .spans(Sleep(100_000), Span::None)
                .metric(Metric::Cpu),
        ]
    });
    rows.collect()
}
