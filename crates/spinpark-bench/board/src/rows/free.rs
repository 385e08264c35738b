//! Rows on a free machine, where spinpark has to win.

use crate::field::DOTNET;
use crate::inputs::Span::{self, Mixed, Shifting, Sleep, Work};
use crate::row::{Metric, Primitive, Row, Shape};

const MIXED: Span = Mixed {
    short: 1_000,
    long: 100_000,
};
const SHIFTING: Span = Shifting {
    short: 1_000,
    long: 100_000,
};

pub(super) fn pool(cpus: usize) -> Vec<Row> {
    let row = |name: &str, about: &str| Row::new(format!("pool.{name}"), Primitive::Pool, about);
    let jobs = |name, about, job| row(name, about).spans(job, Span::None);
    vec![
        row("empty.1w", "Empty job, one at a time, 1 worker").beats_peers(10.0),
        row("empty.nw", "Empty job, one at a time, a worker per CPU")
            .workers(cpus)
            .beats_peers(5.0),
        jobs("3us", "3 µs job, one at a time", Work(3_000)).beats_peers(2.5),
        row("batch.empty.1w", "Empty jobs, 16 at a time, 1 worker")
            .width(16)
            .beats_peers(1.5),
        row(
            "batch.empty.nw",
            "Empty jobs, 16 at a time, a worker per CPU",
        )
        .width(16)
        .workers(cpus)
        .beats_peers(1.5),
        jobs("batch.7us", "7 µs jobs, 16 at a time", Work(7_000))
            .width(16)
            .beats_peers(1.0),
        jobs("mixed", "Jobs of 1 and 100 µs, mixed", MIXED).beats_peers(1.0),
        jobs(
            "shifting",
            "Jobs of 1 µs, then of 100 µs, by turns",
            SHIFTING,
        )
        .stretch(2)
        .beats_peers(1.0),
        Row::new("fs.metadata", Primitive::Fs, "fs::metadata, one at a time").beats_peers(3.0),
    ]
}

pub(super) fn locks(cpus: usize) -> Vec<Row> {
    let mutex = |name: &str, about: &str| {
        Row::new(format!("mutex.{name}"), Primitive::Mutex, about).threads(cpus)
    };
    let rwlock = |name: &str, about: &str| {
        Row::new(format!("rwlock.{name}"), Primitive::RwLock, about).threads(cpus)
    };
    let mut rows = vec![
        mutex("uncontended", "Mutex, uncontended")
            .threads(1)
            .beats_peers(1.5),
        mutex("empty.x1", "Mutex, empty section, a thread per CPU").beats_peers(2.0),
        mutex("empty.x4", "Mutex, empty section, 4 threads per CPU")
            .threads(4 * cpus)
            .stretch(8)
            .beats_peers(2.0),
        mutex("50ns", "Mutex, 50 ns held, 50 ns free")
            .spans(Work(50), Work(50))
            .beats_peers(1.3),
        mutex("50ns.alone", "The same on one thread")
            .threads(1)
            .spans(Work(50), Work(50)),
    ];
    for micros in [1, 10] {
        for (per_cpu, stretch) in [(1, 1), (4, 4), (16, 4)] {
            let about = format!(
                "Mutex, {micros} µs held, {micros} µs free, {} threads",
                per_cpu * cpus
            );
            let span = Work(micros * 1_000);
            let row = mutex(&format!("{micros}us.x{per_cpu}"), &about);
            rows.push(
                row.threads(per_cpu * cpus)
                    .spans(span, span)
                    .stretch(stretch)
                    .beats_peers(0.95),
            );
        }
    }
    let (short, long) = (200, 50_000);
    rows.extend([
        mutex("mixed", "Mutex, held 0.2 or 50 µs, mixed")
            .spans(Mixed { short, long }, Work(short))
            .beats_peers(0.95),
        mutex("shifting", "Mutex, held 0.2 µs, then 50 µs, by turns")
            .spans(Shifting { short, long }, Work(short))
            .beats_peers(0.95),
        Row::new(
            "fair-mutex.50ns",
            Primitive::FairMutex,
            "Fair mutex, 50 ns held, 50 ns free",
        )
        .threads(cpus)
        .spans(Work(50), Work(50))
        .beats_peers(0.95),
        rwlock("reads.alone", "RwLock, reads only, 1 thread")
            .threads(1)
            .beats_peers(0.95),
        rwlock("1in1000", "RwLock, 1 write in 1,000")
            .rare_one_in(1_000)
            .beats_peers(1.0)
            .beats("parking_lot", 6.0),
        rwlock("1in20", "RwLock, 1 write in 20")
            .rare_one_in(20)
            .beats_peers(1.5),
    ]);
    rows
}

pub(super) fn handoffs(cpus: usize) -> Vec<Row> {
    use Primitive::{Barrier, BlockOn, Channel, Condvar, Countdown, Event, Semaphore};
    let pair = |name, primitive, about| Row::new(name, primitive, about).threads(2);
    let stream = |name, about| {
        Row::new(name, Channel, about)
            .shape(Shape::Stream)
            .width(1_024)
    };
    vec![
        pair("condvar.handoff", Condvar, "Condvar, there and back")
            .beats_peers(2.0)
            .beats("parking_lot", 30.0),
        pair("semaphore.handoff", Semaphore, "Semaphore, there and back")
            .beats_peers(2.0)
            .beats(DOTNET, 2.0),
        pair("event.handoff", Event, "Event, there and back")
            .beats_peers(2.0)
            .beats(DOTNET, 1.3),
        pair("countdown.handoff", Countdown, "Countdown, there and back").beats_peers(2.0),
        pair("block-on.handoff", BlockOn, "block_on, there and back").beats_peers(2.0),
        Row::new("barrier.x1", Barrier, "Barrier, a thread per CPU")
            .threads(cpus)
            .beats_peers(1.0)
            .beats(DOTNET, 1.0),
        Row::new(
            "barrier.surplus",
            Barrier,
            format!("Barrier, {} threads", 2 * cpus + 1),
        )
        .threads(2 * cpus + 1)
        .beats_peers(0.95),
        pair("channel.handoff", Channel, "Channel, request and reply").beats_peers(1.5),
        pair(
            "channel.4us",
            Channel,
            "Channel, request and reply, 4 µs of work on each side",
        )
        .spans(Work(4_000), Work(4_000))
        .beats_peers(1.0),
        pair(
            "channel.mixed",
            Channel,
            "Channel, replies after 1 or 100 µs, mixed",
        )
        .spans(MIXED, Span::None)
        .beats_peers(0.95),
        pair(
            "channel.shifting",
            Channel,
            "Channel, replies after 1 µs, then 100 µs, by turns",
        )
        .spans(SHIFTING, Span::None)
        .beats_peers(0.95),
        stream("channel.stream.1", "Channel, streaming, 1 sender").beats_peers(1.0),
        stream("channel.stream.4", "Channel, streaming, 4 senders")
            .threads(4)
            .stretch(2)
            .beats_peers(1.0),
    ]
}

pub(super) fn tasks(cpus: usize) -> Vec<Row> {
    use Primitive::{AsyncMutex, AsyncRwLock, AsyncSemaphore, Runtime};
    let locking = |name, primitive, about| {
        Row::new(name, primitive, about)
            .threads(4 * cpus)
            .workers(cpus)
    };
    let echo = |name, about| {
        Row::new(name, Runtime, about)
            .shape(Shape::Echo)
            .metric(Metric::P50)
            .stretch(2)
    };
    let at_rate = |name, about, every| {
        echo(name, about)
            .shape(Shape::EchoAtRate)
            .spans(Span::None, Sleep(every))
            .stretch(3)
    };
    vec![
        Row::new(
            "runtime.ask.1w",
            Runtime,
            "Thread asks a task and waits, 1 worker",
        )
        .beats_peers(3.0),
        Row::new(
            "runtime.ask.nw",
            Runtime,
            "Thread asks a task and waits, a worker per CPU",
        )
        .workers(cpus)
        .beats_peers(3.0),
        locking(
            "async-mutex.short",
            AsyncMutex,
            "Async mutex, short section",
        )
        .beats_peers(0.95)
        .beats("tokio", 6.0),
        locking(
            "async-mutex.short.alone",
            AsyncMutex,
            "The same with one task",
        )
        .threads(1),
        locking(
            "async-mutex.awaits",
            AsyncMutex,
            "Async mutex, held over an await 1 time in 16",
        )
        .rare_one_in(16)
        .beats_peers(1.2),
        locking(
            "async-mutex.awaits.alone",
            AsyncMutex,
            "The same with one task",
        )
        .threads(1)
        .rare_one_in(16),
        locking(
            "async-rwlock.1in20",
            AsyncRwLock,
            "Async RwLock, 1 write in 20",
        )
        .rare_one_in(20)
        .beats_peers(0.95),
        locking(
            "async-semaphore.3",
            AsyncSemaphore,
            "Async semaphore, 3 permits, held over an await 1 time in 16",
        )
        .width(3)
        .rare_one_in(16)
        .beats_peers(1.2),
        echo("runtime.echo.1w", "Loopback TCP echo, 1 worker").beats_peers(1.25),
        echo("runtime.echo.nw", "Loopback TCP echo, a worker per CPU")
            .workers(cpus)
            .beats_peers(1.0),
        at_rate(
            "runtime.echo.2k",
            "TCP echo at 2,000 requests a second, from when each was due",
            500_000,
        )
        .beats_peers(0.9),
        at_rate(
            "runtime.echo.20k",
            "TCP echo at 20,000 requests a second, from when each was due",
            50_000,
        )
        .beats_peers(0.9),
    ]
}
