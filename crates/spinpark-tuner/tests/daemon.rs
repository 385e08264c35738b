//! The running daemon, fed with waits of chosen lengths, so that no test depends on the scheduler.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use metrics_exporter_prometheus::PrometheusBuilder;
use spinpark_core::{Caller, Kind, Reason, Suspension, Wait, control};
use spinpark_tuner::{SiteReport, Tuner};
use tempfile::NamedTempFile;

static LOG: Mutex<String> = Mutex::new(String::new());

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        *LOG.lock().unwrap() += str::from_utf8(line).unwrap();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn logged(text: &str) -> usize {
    LOG.lock().unwrap().matches(text).count()
}

/// A tuner with a config file and an empty log. A process has one, so the tests take turns.
struct Running {
    tuner: Tuner,
    file: NamedTempFile,
    _turn: MutexGuard<'static, ()>,
}

fn start(config: &str) -> Running {
    static TURN: Mutex<()> = Mutex::new(());
    static SUBSCRIBE: Once = Once::new();
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    SUBSCRIBE.call_once(|| tracing_subscriber::fmt().with_writer(|| Log).init());
    LOG.lock().unwrap().clear();
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, config).unwrap();
    let tuner = Tuner::builder().config_file(file.path()).start().unwrap();
    Running { tuner, file, _turn }
}

impl Running {
    fn report(&self, caller: Caller) -> SiteReport {
        let label = caller.site().label().to_string();
        let mut sites = self.tuner.sites().into_iter();
        sites.find(|site| site.label == label).unwrap()
    }
}

#[track_caller]
fn until(mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "{}", LOG.lock().unwrap());
        thread::sleep(Duration::from_millis(2));
    }
}

/// Records a wait that parks at once and is signalled after `nanos`.
fn parked_wait(caller: Caller, nanos: u64) {
    let mut wait = Wait::begin(caller);
    wait.park();
    wait.signalled_at(spinpark_core::sys::now() + nanos);
    wait.finish();
}

#[test]
fn a_budget_follows_its_waits_and_goes_with_the_tuner() {
    let running = start("");
    let caller = Caller::here(Kind::MutexLock);
    for (nanos, spins) in [(1_000_000, false), (100, true), (1_000_000, false)] {
        until(|| {
            parked_wait(caller, nanos);
            running.report(caller).budget.is_zero() != spins
        });
    }
    until(|| running.report(caller).budget_changes >= 3);
    assert!(logged("budget changed") >= 1);

    drop(running.tuner);
    assert_eq!(caller.site().threshold(), control::park_cost());
}

#[test]
fn a_rule_applies_to_a_new_site_at_once_even_after_the_tuner_is_dropped() {
    let running = start("[[site]]\nmatch = '*/daemon.rs:*'\nkind = 'event_wait'\nspin = '7us'");
    let pin = |caller: Caller| caller.site().rule().spin.map(|spin| spin.as_micros());
    assert_eq!(pin(Caller::here(Kind::EventWait)), Some(7));
    drop(running.tuner);
    assert_eq!(pin(Caller::here(Kind::EventWait)), Some(7));
    assert_eq!(pin(Caller::here(Kind::BarrierWait)), None);
}

#[test]
fn a_wasteful_site_is_stopped_alone_until_its_mode_exempts_it() {
    let running = start("limits.max_waste = '0%'");
    let wasteful = Caller::here(Kind::ChannelRecv);
    let innocent = Caller::here(Kind::ChannelRecv);
    until(|| {
        let mut wait = Wait::begin(wasteful);
        // Each reading of the clock counts as polling, whether or not the host allows a spin.
        (0..1_000).for_each(|_| wait.catch_up_spinning());
        wait.time_out();
        parked_wait(innocent, 1_000);
        logged("over max_waste") > 0
    });
    // The host's own reason, if it has one, comes first.
    let reason = running.report(wasteful).reason;
    assert!(matches!(reason, Reason::Suspended(_)), "{reason:?}");

    fs::write(&running.file, "limits.max_waste = '0%'\nmode = 'latency'").unwrap();
    let site = wasteful.site().label();
    until(|| logged(&format!("may spin again site=\"{site}\"")) > 0);
    assert_eq!(logged("over max_waste"), 1);
    let reason = running.report(wasteful).reason;
    assert_ne!(reason, Reason::Suspended(Suspension::Wasteful));
}

#[test]
fn a_stalled_lock_is_logged_once_with_its_site_and_an_idle_waiter_never() {
    static LOCK: spinpark_sync::Mutex<()> = spinpark_sync::Mutex::new(());
    static WOKEN: spinpark_sync::Mutex<bool> = spinpark_sync::Mutex::new(false);
    static WAKE: spinpark_sync::Condvar = spinpark_sync::Condvar::new();

    let running = start("");
    let held = LOCK.lock();
    let idle = thread::spawn(|| WAKE.wait_while(&mut WOKEN.lock(), |woken| !*woken));
    let (stalled, line) = (thread::spawn(|| drop(LOCK.lock())), line!());
    until(|| {
        let sites = running.tuner.sites().into_iter();
        let long = sites.filter(|site| site.oldest_wait > Duration::from_millis(2_100));
        long.count() == 2 && logged("has stalled") > 0
    });
    assert_eq!(logged("has stalled"), 1);
    let named = format!("has stalled site=\"{}:{line}\"", file!().replace('\\', "/"));
    assert_eq!(logged(&named), 1);

    drop(held);
    *WOKEN.lock() = true;
    WAKE.notify_one();
    stalled.join().unwrap();
    idle.join().unwrap();
}

#[test]
fn a_bad_file_and_an_unmatched_rule_are_each_logged_once() {
    Caller::here(Kind::OnceWait).site();
    let rules = "[[site]]\nmatch = 'nowhere.rs:*'\nmode = 'off'\n\
                 [[site]]\nmatch = '*daemon.rs:*'\nmode = 'off'\n";
    let running = start(rules);
    fs::write(&running.file, "\nmode = 'fast'").unwrap();
    until(|| logged("line 2: `mode`") > 0 && logged("nowhere.rs") > 0);
    assert_eq!(logged("config rejected"), 1);
    assert_eq!(logged("has matched no site"), 1);
}

#[test]
fn a_recorder_installed_after_the_start_gets_every_series() {
    let running = start("");
    let caller = Caller::here(Kind::RwLockRead);
    parked_wait(caller, 5_000_000);
    until(|| running.report(caller).waits() == 1);
    let recorder = PrometheusBuilder::new().install_recorder().unwrap();
    parked_wait(caller, 5_000_000);

    let site = format!("site=\"{}\",kind=\"rwlock_read\"", caller.site().label());
    let expected = [
        format!("spinpark_waits_total{{{site},outcome=\"parked\"}} 2\n"),
        format!("spinpark_wait_seconds_bucket{{{site},le=\"0.002048\"}} 0\n"),
        format!("spinpark_wait_seconds_bucket{{{site},le=\"+Inf\"}} 2\n"),
        format!("spinpark_site_reason{{{site},reason=\"pinned\"}} 0\n"),
        "# HELP spinpark_park_cost_seconds".to_owned(),
    ];
    until(|| expected.iter().all(|it| recorder.render().contains(it)));
}

#[test]
fn calibration_covers_each_usable_core() {
    let calibration = spinpark_tuner::calibrate().unwrap();
    assert!(calibration.park_cost > Duration::ZERO);
    assert!(!calibration.cores.is_empty());
    for core in &calibration.cores {
        assert!((core.pause_nanos * core.pauses_per_yield - 37.0).abs() < 1.0);
    }
    if cfg!(target_os = "linux") {
        assert!(calibration.cores.len() >= thread::available_parallelism().unwrap().get());
        assert!(calibration.cores.is_sorted_by(|a, b| a.cpu < b.cpu));
    }
}
