//! The tuner, as a service starts it and an operator steers it.

mod tuner_support;

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
#[cfg(unix)]
use std::time::{Duration, Instant};
use std::{fs, thread};

use spinpark::{Mutex, Tuner, TunerError};
use spinpark_testkit::{HANG, eventually};
use tempfile::NamedTempFile;
use tuner_support::{await_ticks, await_value, turn, value, wait_here};

const ANY_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 0);

fn with_config(text: &str) -> (Result<Tuner, TunerError>, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    (Tuner::builder().config_file(file.path()).start(), file)
}

fn scrape(address: SocketAddr) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(HANG)).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn a_start_that_fails_says_why_and_leaves_room_for_the_next() {
    let _turn = turn();
    let error = with_config("\n[limits]\nmax_spin = 50").0.unwrap_err();
    assert!(error.to_string().contains("line 3: `max_spin`"), "{error}");

    let taken = TcpListener::bind(SocketAddr::from(ANY_PORT)).unwrap();
    let address = taken.local_addr().unwrap();
    let error = Tuner::builder().listen(address).start().unwrap_err();
    assert!(error.to_string().contains(&address.to_string()), "{error}");
    assert_eq!(io::Error::from(error).kind(), io::ErrorKind::AddrInUse);

    let _running = Tuner::builder().start().unwrap();
    let second = Tuner::builder().start();
    assert!(matches!(second, Err(TunerError::AlreadyRunning)));
}

#[test]
fn it_starts_and_stops_inside_a_runtime_and_frees_its_port() {
    let _turn = turn();
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        let mut address = ANY_PORT.into();
        for _ in 0..3 {
            let tuner = Tuner::builder().listen(address).start().unwrap();
            address = tuner.local_addr().unwrap();
            assert!(value(&scrape(address), "spinpark_pause_seconds", &[]) > Some(0.0));
        }
    });
}

#[test]
fn a_scraper_that_stalls_blocks_neither_the_tuner_nor_other_scrapes() {
    let _turn = turn();
    let tuner = Tuner::builder().listen(ANY_PORT.into()).start().unwrap();
    let address = tuner.local_addr().unwrap();
    let mut stalled = TcpStream::connect(address).unwrap();
    stalled.write_all(b"GET /metr").unwrap();
    await_ticks(&tuner, 1);
    assert!(value(&scrape(address), "spinpark_tuner_ticks_total", &[]) >= Some(1.0));
}

#[test]
fn edits_pin_a_budget_and_then_stop_spinning_while_waits_are_still_counted() {
    let _turn = turn();
    let (tuner, file) = with_config("");
    let tuner = tuner.unwrap();
    let wait = || wait_here();
    let site = wait();
    let site = [site.as_str()];

    let rule = "[[site]]\nmatch = '*tuner.rs:*'\nspin = '80us'";
    fs::write(&file, format!("limits.max_spin = '70us'\n{rule}")).unwrap();
    await_value(&tuner, "spinpark_spin_budget_seconds", &site, 70e-6);

    fs::write(&file, format!("mode = 'off'\n{rule}")).unwrap();
    await_value(&tuner, "spinpark_site_reason", &[site[0], "off"], 1.0);
    let yields = || value(&tuner.render(), "spinpark_spin_yields_total", &site);
    let before = yields();
    wait();
    assert_eq!(yields(), before);
    assert_eq!(
        value(&tuner.render(), "spinpark_waits_total", &site),
        Some(2.0)
    );
}

#[test]
fn the_environment_beats_the_file_but_for_off_and_must_be_valid() {
    let _turn = turn();
    let set = |mode: &str| {
        // SAFETY: the other tests are waiting for their turn, and no tuner is running.
        unsafe { std::env::set_var("SPINPARK_MODE", mode) }
    };
    for (variable, file, in_force) in [
        ("Latency", "balanced", "latency"),
        ("latency", "off", "off"),
        ("off", "latency", "off"),
    ] {
        set(variable);
        let scrape = with_config(&format!("mode = '{file}'")).0.unwrap().render();
        assert_eq!(value(&scrape, "spinpark_mode", &[in_force]), Some(1.0));
    }
    set("fast");
    let started = Tuner::builder().start();
    set("");
    assert!(matches!(started, Err(TunerError::EnvMode(_))));
}

#[test]
fn one_scrape_names_the_slow_lock_among_fifty() {
    let _turn = turn();
    let tuner = Tuner::builder().start().unwrap();
    let locks: [Mutex<()>; 50] = std::array::from_fn(|_| Mutex::new(()));
    let slow_site = format!(".rs:{}\"", line!() + 1);
    let take_slow = || drop(locks[17].lock());
    let slow = |scrape: &str, name| value(scrape, name, &[&slow_site]);
    for _ in 0..5 {
        let held = locks[17].lock();
        thread::scope(|scope| {
            scope.spawn(take_slow);
            for lock in locks[..17].iter().chain(&locks[18..]) {
                drop(lock.lock());
            }
            eventually(|| slow(&tuner.render(), "spinpark_oldest_wait_seconds") >= Some(0.005));
            drop(held);
        });
    }
    let scrape = tuner.render();
    assert_eq!(slow(&scrape, "spinpark_wait_seconds_count"), Some(5.0));
    assert!(slow(&scrape, "spinpark_wait_seconds_sum") >= Some(0.025));
    assert_eq!(slow(&scrape, "spinpark_oldest_wait_seconds"), Some(0.0));
    let worst = tuner.sites().into_iter().max_by_key(|site| site.waits());
    assert!(format!("{}\"", worst.unwrap().label).ends_with(&slow_site));
}

#[test]
#[cfg(unix)]
fn a_config_map_is_followed_through_swaps_a_fault_and_a_rewrite() {
    use std::os::unix::fs::symlink;

    let _turn = turn();
    let volume = tempfile::tempdir().unwrap();
    let at = |name: &str| volume.path().join(name);
    let swap = |version: &str, text: &str| {
        fs::create_dir(at(version)).unwrap();
        fs::write(at(version).join("spinpark.toml"), text).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    let path = at("spinpark.toml");
    swap("..v1", "limits.max_spin = '1us'");
    symlink("..data/spinpark.toml", &path).unwrap();
    let tuner = Tuner::builder().config_file(&path).start().unwrap();
    let read = |name, labels: &[&str]| value(&tuner.render(), name, labels).unwrap();

    swap("..v2", "limits.max_spin = '2us'");
    await_value(&tuner, "spinpark_max_spin_seconds", &[], 2e-6);
    swap("..v3", "limits.max_spin = '3us'");
    await_value(&tuner, "spinpark_max_spin_seconds", &[], 3e-6);

    swap("..v4", "limits.max_spin = ");
    await_value(&tuner, "spinpark_config_valid", &[], 0.0);
    await_ticks(&tuner, 5);
    assert_eq!(read("spinpark_max_spin_seconds", &[]), 3e-6);

    let start = Instant::now();
    let mut truncated = fs::File::create(&path).unwrap();
    thread::sleep(Duration::from_millis(20));
    truncated.write_all(b"limits.max_spin = '5us'").unwrap();
    // On a crowded machine the file may have stood empty for long enough to be meant.
    let brief = start.elapsed() < Duration::from_millis(250);
    await_value(&tuner, "spinpark_max_spin_seconds", &[], 5e-6);
    await_value(&tuner, "spinpark_config_valid", &[], 1.0);
    assert!(!brief || read("spinpark_config_reloads_total", &["ok"]) == 3.0);
    assert_eq!(read("spinpark_config_reloads_total", &["error"]), 1.0);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_text() {
    let _turn = turn();
    let tuner = Tuner::builder().start().unwrap();
    wait_here();
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let input = promtool.stdin.take();
    input.unwrap().write_all(tuner.render().as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}
