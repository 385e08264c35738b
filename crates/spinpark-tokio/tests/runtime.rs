//! Warm workers. A budget is pinned wherever a test needs the worker warm, or cold, for certain.
#![cfg(not(spinpark_loom))]

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use spinpark_core::readings::{self, Value};
use spinpark_core::{Caller, Kind, Mode, Outcome, Rule, Site, control};
use spinpark_testkit::{Line, eventually, guarded};
use spinpark_tokio::{BuilderExt, ParkHooks};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

const WARM: Rule = Rule {
    spin: Some(control::LONGEST_SPIN),
    mode: None,
};

const PARKS: &str = "spinpark_worker_parks_total";
const DEPTH: &str = "spinpark_worker_queue_depth";

/// With no workers, a current-thread runtime.
fn builder(workers: usize) -> Builder {
    let mut builder = if workers == 0 {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    builder.worker_threads(workers.max(1)).enable_all();
    builder
}

/// A runtime whose site is the caller's line, under `rule`.
#[track_caller]
fn adaptive(builder: &mut Builder, rule: Rule, hooks: ParkHooks) -> (Runtime, &'static Site) {
    control::set_usable_cpus(Some(2));
    control::set_max_spin(control::LONGEST_SPIN);
    let site = Caller::here(Kind::WorkerIdle).site();
    site.set_rule(rule);
    (builder.build_adaptive_with(hooks).unwrap(), site)
}

/// Runs `test` while another thread drives `runtime`, as a current-thread runtime needs.
fn driven(runtime: &Runtime, test: impl FnOnce()) {
    let (running, ended) = oneshot::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(ended));
        let _running = running;
        test();
    });
}

/// Runs a task, and waits for it without the runtime's help.
fn ask(runtime: &Runtime) {
    let (reply, replied) = mpsc::channel();
    runtime.spawn(async move { reply.send(()) });
    replied.recv().unwrap();
}

fn waits(site: &Site, outcome: Outcome) -> u64 {
    site.stats().of(outcome).waits
}

fn spin_nanos(site: &Site) -> u64 {
    let each = Outcome::ALL.map(|outcome| site.stats().of(outcome).spin_nanos);
    each.iter().sum()
}

fn reading(name: &str, runtime: &str) -> Option<Value> {
    let label = Some(("runtime", runtime.to_owned()));
    let mut all = readings::collect().into_iter();
    all.find(|reading| reading.name == name && reading.label == label)
        .map(|reading| reading.value)
}

/// Counts the calls of its hooks.
#[derive(Default)]
struct Sleeps {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Sleeps {
    fn new() -> (Arc<Sleeps>, ParkHooks) {
        let sleeps = Arc::<Sleeps>::default();
        let (before, after) = (sleeps.clone(), sleeps.clone());
        let hooks = ParkHooks::new()
            .on_thread_park(move || _ = before.begun.fetch_add(1, SeqCst))
            .on_thread_unpark(move || _ = after.ended.fetch_add(1, SeqCst));
        (sleeps, hooks)
    }

    /// Returns once that many workers have slept for a while without a break.
    fn await_asleep(&self, workers: usize) {
        let counts = || (self.begun.load(SeqCst), self.ended.load(SeqCst));
        eventually(|| {
            let (begun, ended) = counts();
            thread::sleep(3 * control::LONGEST_SPIN);
            begun == ended + workers.max(1) as u64 && counts() == (begun, ended)
        });
    }
}

#[test]
fn waits_are_counted_at_the_line_that_builds_the_runtime() {
    let line = Line::below(1);
    let runtime = builder(1).build_adaptive().unwrap();
    eventually(|| {
        ask(&runtime);
        line.waits(Kind::WorkerIdle, Outcome::Parked) > 0
    });
    let label = line.site(Kind::WorkerIdle).unwrap().label().to_string();
    assert!(matches!(reading(PARKS, &label), Some(Value::Counter(1..))));
}

#[test]
fn a_warm_worker_takes_a_threads_task_and_then_falls_asleep() {
    guarded(|| {
        for workers in [0, 1, 2, 4] {
            let (sleeps, hooks) = Sleeps::new();
            let (runtime, site) = adaptive(&mut builder(workers), WARM, hooks);
            let before = waits(site, Outcome::Spun);
            driven(&runtime, || {
                eventually(|| {
                    ask(&runtime);
                    waits(site, Outcome::Spun) > before + 10
                });
                sleeps.await_asleep(workers);
                ask(&runtime);
            });
        }
    });
}

#[test]
fn a_lone_worker_serves_sockets_and_timers_without_sleeping() {
    guarded(|| {
        for workers in [0, 1] {
            let (sleeps, hooks) = Sleeps::new();
            let (runtime, _) = adaptive(&mut builder(workers), WARM, hooks);
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (server, _) = listener.accept().unwrap();
            server.set_nonblocking(true).unwrap();
            runtime.spawn(async move {
                let mut server = tokio::net::TcpStream::from_std(server).unwrap();
                while let Ok(byte) = server.read_u8().await {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    server.write_u8(byte).await.unwrap();
                }
            });
            driven(&runtime, || {
                eventually(|| {
                    let before = sleeps.begun.load(SeqCst);
                    for _ in 0..3 {
                        client.write_all(&[7]).unwrap();
                        client.read_exact(&mut [0]).unwrap();
                    }
                    sleeps.begun.load(SeqCst) == before
                });
            });
        }
    });
}

#[test]
fn a_worker_that_io_woke_leaves_the_driver_to_nobody_and_so_stays_cold() {
    guarded(|| {
        let (sleeps, hooks) = Sleeps::new();
        let (runtime, site) = adaptive(&mut builder(2), WARM, hooks);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (server, _) = listener.accept().unwrap();
        server.set_nonblocking(true).unwrap();
        runtime.spawn(async move {
            let mut server = tokio::net::TcpStream::from_std(server).unwrap();
            while let Ok(byte) = server.read_u8().await {
                server.write_u8(byte).await.unwrap();
            }
        });
        sleeps.await_asleep(2);
        let before = waits(site, Outcome::Parked) + waits(site, Outcome::Spun);
        for _ in 0..100 {
            client.write_all(&[7]).unwrap();
            client.read_exact(&mut [0]).unwrap();
        }
        let after = waits(site, Outcome::Parked) + waits(site, Outcome::Spun);
        assert_eq!(after, before, "the wait ended, so another may have spun");
    });
}

#[test]
fn tasks_that_need_each_other_run_side_by_side() {
    guarded(|| {
        let (runtime, _) = adaptive(&mut builder(3), WARM, ParkHooks::new());
        for round in 0..60 {
            ask(&runtime);
            let (meeting, handle) = (Arc::new(Barrier::new(4)), runtime.handle().clone());
            let met = meeting.clone();
            let spawn_all = move || {
                for met in std::iter::repeat_n(met, 3) {
                    handle.spawn(async move { met.wait() });
                }
            };
            if round % 2 == 0 {
                spawn_all();
            } else {
                runtime.spawn(async { spawn_all() });
            }
            meeting.wait();
        }
    });
}

#[test]
fn mode_off_parks_at_once_and_keeps_measuring() {
    let off = Rule {
        mode: Some(Mode::Off),
        ..WARM
    };
    for workers in [0, 1, 2] {
        let (runtime, site) = adaptive(&mut builder(workers), off, ParkHooks::new());
        let before = waits(site, Outcome::Parked);
        driven(&runtime, || {
            eventually(|| {
                ask(&runtime);
                waits(site, Outcome::Parked) > before + 10
            });
        });
        assert_eq!(waits(site, Outcome::Spun), 0);
        assert_eq!(spin_nanos(site), 0);
    }
}

#[test]
fn a_quiet_runtime_stops_spinning() {
    let (runtime, site) = adaptive(&mut builder(1), Rule::default(), ParkHooks::new());
    eventually(|| {
        let (before, parked) = (spin_nanos(site), waits(site, Outcome::Parked));
        for _ in 0..10 {
            thread::sleep(Duration::from_millis(1));
            ask(&runtime);
        }
        spin_nanos(site) == before && waits(site, Outcome::Parked) >= parked + 5
    });
}

#[test]
fn paused_time_advances_by_exactly_what_is_slept() {
    guarded(|| {
        let (runtime, site) = adaptive(builder(0).start_paused(true), WARM, ParkHooks::new());
        runtime.block_on(async {
            let start = tokio::time::Instant::now();
            for _ in 0..5 {
                tokio::time::sleep(Duration::from_secs(3600)).await;
            }
            assert_eq!(start.elapsed(), Duration::from_secs(5 * 3600));
        });
        assert!(spin_nanos(site) > 0);
    });
}

#[test]
fn block_in_place_moves_a_warm_worker_to_another_thread() {
    guarded(|| {
        for workers in [1, 2] {
            let (sleeps, hooks) = Sleeps::new();
            let (runtime, _) = adaptive(&mut builder(workers), WARM, hooks);
            for _ in 0..20 {
                let (release, released) = mpsc::channel::<()>();
                runtime.spawn(async { tokio::task::block_in_place(move || released.recv()) });
                ask(&runtime);
                drop(release);
            }
            sleeps.await_asleep(workers);
        }
    });
}

#[test]
fn readings_add_up_by_name_and_a_dropped_runtime_is_freed() {
    let (sleeps, hooks) = Sleeps::new();
    let runtimes = [0, 0].map(|workers| {
        let (runtime, _) = adaptive(builder(workers).name("twins"), WARM, hooks.clone());
        driven(&runtime, || sleeps.await_asleep(workers));
        for _ in 0..3 {
            runtime.spawn(async {});
        }
        runtime
    });
    let parks = Some(Value::Counter(sleeps.begun.load(SeqCst)));
    assert_eq!(reading(PARKS, "twins"), parks);
    assert_eq!(reading(DEPTH, "twins"), Some(Value::Gauge(6.0)));

    drop((runtimes, hooks));
    assert_eq!(Arc::strong_count(&sleeps), 1, "tokio still has the hooks");
    assert_eq!(reading(PARKS, "twins"), parks);
    assert_eq!(reading(DEPTH, "twins"), Some(Value::Gauge(0.0)));
}

#[test]
fn a_runtime_shuts_down_while_warm() {
    guarded(|| {
        for workers in [1, 2] {
            let (sleeps, hooks) = Sleeps::new();
            let (runtime, _) = adaptive(&mut builder(workers), WARM, hooks);
            ask(&runtime);
            drop(runtime);
            eventually(|| Arc::strong_count(&sleeps) == 1);
        }
    });
}

#[test]
fn the_builders_next_runtime_has_the_users_hooks_alone() {
    let (sleeps, hooks) = Sleeps::new();
    let mut builder = builder(1);
    let (_first, _) = adaptive(builder.name("first"), WARM, hooks);
    sleeps.await_asleep(1);
    let parks = reading(PARKS, "first");
    let second = builder.build().unwrap();
    ask(&second);
    sleeps.await_asleep(2);
    assert_eq!(reading(PARKS, "first"), parks);
}
