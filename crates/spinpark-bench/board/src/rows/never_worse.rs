//! Rows where spinning cannot win, and spinpark must not lose.

use crate::inputs::Span::{self, Sleep, Work};
use crate::row::{Goal, Host, Metric, Primitive, Row, Shape};

/// How a primitive is kept waiting.
#[derive(Clone, Copy)]
enum Style {
    /// Threads or tasks contend, and the holder keeps the others waiting.
    Lock,
    /// One side asks and the other answers.
    Handoff,
}

/// Each primitive under a load that keeps it busy, named after itself.
fn subjects(cpus: usize) -> Vec<(Style, Row)> {
    use Primitive::*;
    let lock = |name, primitive, about| {
        Row::new(name, primitive, about)
            .threads(cpus)
            .workers(cpus)
            .spans(Work(500), Work(500))
    };
    let pair =
        |name, primitive, about| (Style::Handoff, Row::new(name, primitive, about).threads(2));
    vec![
        (Style::Handoff, Row::new("pool", Pool, "Pool")),
        (Style::Lock, lock("mutex", Mutex, "Mutex")),
        (Style::Lock, lock("rwlock", RwLock, "RwLock").rare_one_in(2)),
        (Style::Lock, lock("spinlock", SpinLock, "Spin lock")),
        pair("condvar", Condvar, "Condvar"),
        pair("semaphore", Semaphore, "Semaphore"),
        pair("event", Event, "Event"),
        pair("countdown", Countdown, "Countdown"),
        pair("barrier", Barrier, "Barrier"),
        pair("channel", Channel, "Channel"),
        pair("block-on", BlockOn, "block_on"),
        (
            Style::Handoff,
            Row::new("runtime", Runtime, "Thread asks a task").workers(cpus),
        ),
        (Style::Lock, lock("async-mutex", AsyncMutex, "Async mutex")),
        (
            Style::Lock,
            lock("async-rwlock", AsyncRwLock, "Async RwLock").rare_one_in(2),
        ),
        (
            Style::Lock,
            lock("async-semaphore", AsyncSemaphore, "Async semaphore"),
        ),
    ]
}

pub(super) fn every_primitive(cpus: usize) -> Vec<Row> {
    let rows = subjects(cpus).into_iter().flat_map(|(style, subject)| {
        let row = |name, about| Row {
            name: format!("{}.{name}", subject.name),
            about: format!("{}, {about}", subject.about),
            ..subject.clone()
        };
        let quiet = row("quiet", "one event a millisecond");
        let long = row("long", "waits of 200 µs");
        let (quiet, long) = match style {
            Style::Lock => (
                quiet.threads(2).spans(Sleep(1_000_000), Sleep(200_000)),
                long.spans(Work(200_000), Work(20_000)),
            ),
            Style::Handoff => (
                quiet.spans(Span::None, Sleep(1_000_000)),
                long.spans(Work(200_000), Span::None),
            ),
        };
        [
            row("crowded", "beside a busy thread on each CPU")
                .host(Host::Crowded)
                .stretch(4)
                .beats_peers(0.9),
            row("one-cpu", "pinned to one CPU")
                .host(Host::OneCpu)
                .beats_peers(0.9),
            row("quota", "under a quota of half a CPU")
                .host(Host::Quota)
                .beats_peers(0.9),
            quiet.metric(Metric::Cpu).stretch(2).beats_peers(0.9),
            long.beats_peers(0.95),
        ]
    });
    rows.collect()
}

/// Situations from bug reports against libraries that spin.
pub(super) fn hard_cases(cpus: usize) -> Vec<Row> {
    use Primitive::{Channel, Condvar, Fs, Mutex, Pool, Runtime, RwLock};
    let narrowed = |name, primitive, about| {
        Row::new(name, primitive, about)
            .threads(2)
            .host(Host::Narrowed)
            .beats_peers(0.9)
            .beats("off", 0.9)
    };
    // A request every 100 µs or so fits in the quota, unless the waits between are spun away.
    let lowered = |name, about, metric| {
        Row::new(name, Channel, about)
            .threads(2)
            .spans(Work(10_000), Sleep(50_000))
            .host(Host::QuotaLowered)
            .metric(metric)
    };
    let submitters = |tasks: usize| {
        Row::new(
            format!("pool.tasks.{tasks}"),
            Pool,
            format!("{tasks} tasks submit empty jobs"),
        )
        .threads(tasks)
        .workers(cpus)
        .beats_peers(1.0)
    };
    let beside = |name, about, shape| {
        Row::new(name, Pool, about)
            .shape(shape)
            .metric(Metric::P99)
            .stretch(4)
            .beats("tokio", 0.9)
    };
    let burst = |name, about, shape| {
        Row::new(name, Runtime, about)
            .shape(shape)
            .workers(cpus)
            .width(2)
            .spans(Work(50_000), Sleep(100_000))
            .metric(Metric::P50)
            .stretch(2)
            .beats_peers(0.9)
    };
    let hog = |name, primitive, about| {
        Row::new(name, primitive, about)
            .shape(Shape::Hog)
            .spans(Work(100_000), Sleep(200_000))
            .metric(Metric::Longest)
            .stretch(3)
            .goal(Goal::Under(5e6))
    };
    vec![
        narrowed(
            "condvar.narrowed",
            Condvar,
            "Condvar, narrowed to one CPU while running",
        ),
        narrowed(
            "channel.narrowed",
            Channel,
            "Channel, narrowed to one CPU while running",
        ),
        lowered(
            "channel.lowered.p99",
            "Channel, quota lowered to half a CPU while running",
            Metric::P99,
        )
        .beats("std", 0.9),
        lowered(
            "channel.lowered.throttling",
            "The same, time throttled",
            Metric::Throttled,
        )
        .beats("std", 0.9),
        Row::new("pool.sparse", Pool, "Two tiny jobs every 5 ms")
            .width(2)
            .spans(Span::None, Sleep(5_000_000))
            .metric(Metric::Cpu)
            .stretch(6)
            .beats("off", 0.9),
        submitters(2),
        submitters(4),
        submitters(16),
        beside(
            "pool.beside.timer",
            "Lateness of a 1 ms timer beside a tight offload loop",
            Shape::TimerBeside,
        ),
        beside(
            "pool.beside.socket",
            "TCP echo beside a tight offload loop",
            Shape::SocketBeside,
        )
        .spans(Span::None, Sleep(100_000)),
        Row::new("fs.walk", Fs, "A walk that stats 50,000 cached files")
            .shape(Shape::Walk)
            .stretch(2)
            .beats("tokio", 3.0),
        burst(
            "runtime.burst.thread",
            "A thread spawns two 50 µs tasks while a worker is warm",
            Shape::BurstFromThread,
        ),
        burst(
            "runtime.burst.task",
            "A task spawns two 50 µs tasks while a worker is warm",
            Shape::BurstFromTask,
        ),
        Row::new(
            "mutex.first-wait",
            Mutex,
            "The first contended lock of a process, held 2 µs",
        )
        .shape(Shape::FirstWait)
        .spans(Work(2_000), Span::None)
        .metric(Metric::Longest)
        .goal(Goal::Under(100e3)),
        hog(
            "mutex.hog",
            Mutex,
            "Wait behind a thread that holds for 100 µs and relocks at once",
        )
        .threads(2),
        hog(
            "rwlock.hog",
            RwLock,
            "A writer's wait behind two overlapping readers",
        )
        .threads(3),
    ]
}
