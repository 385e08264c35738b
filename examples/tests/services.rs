//! Both services, both ways, as processes on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Output};
use std::thread;
use std::time::Duration;

use spinpark_examples::compare::Server;
use spinpark_examples::load::{self, Client, Plan};
use spinpark_examples::server::Service;
use spinpark_testkit::{eventually, guarded};

const PROGRAM: &str = env!("CARGO_BIN_EXE_spinpark-examples");
const BOTH_WAYS: [&[&str]; 2] = [&["--stock"], &[]];

fn start(service: Service, arguments: &[&str]) -> Server {
    Server::start(Path::new(PROGRAM), service, arguments).unwrap()
}

fn command(arguments: &[&str]) -> Output {
    Command::new(PROGRAM).args(arguments).output().unwrap()
}

fn plan(service: Service, rate: u32) -> Plan {
    Plan {
        service,
        rate: rate.try_into().ok(),
        connections: 3.try_into().unwrap(),
        length: Duration::from_millis(100),
    }
}

#[test]
fn notes_are_stored_replaced_and_kept_across_a_restart() {
    for way in BOTH_WAYS {
        let folder = tempfile::tempdir().unwrap();
        let file = format!("--database={}", folder.path().join("notes.db").display());
        let arguments = [way, &[&file]].concat();
        let text = "'); DROP TABLE notes; -- é\n".repeat(1_000);

        let server = start(Service::Notes, &arguments);
        let mut client = Client::connect(server.port).unwrap();
        assert_eq!(client.http("GET", "/notes/7", "").unwrap().0, 404);
        assert_eq!(client.http("GET", "/notes/seven", "").unwrap().0, 400);
        assert_eq!(client.http("PUT", "/notes/7", "first").unwrap().0, 200);
        assert_eq!(client.http("PUT", "/notes/7", &text).unwrap().0, 200);
        drop(server);

        let server = start(Service::Notes, &arguments);
        let mut client = Client::connect(server.port).unwrap();
        assert_eq!(client.http("GET", "/notes/7", "").unwrap(), (200, text));
    }
}

#[test]
fn the_router_serves_the_metrics_of_its_own_lines_and_runtime() {
    let server = start(Service::Notes, &[]);
    let mut client = Client::connect(server.port).unwrap();
    eventually(|| {
        client.http("GET", "/notes/1", "").unwrap();
        let (status, text) = client.http("GET", "/metrics", "").unwrap();
        assert_eq!(status, 200);
        let is_join = |line: &str| line.contains("notes/routes.rs:") && line.contains("pool_join");
        text.lines().any(is_join) && text.contains(r#"worker_parks_total{runtime="service"}"#)
    });
}

#[test]
fn echo_returns_a_long_stream_and_then_closes() {
    guarded(|| {
        for way in BOTH_WAYS {
            let server = start(Service::Echo, way);
            let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port)).unwrap();
            let (mut sent, mut echoed) = (vec![0; 1 << 20], Vec::new());
            fastrand::Rng::with_seed(1).fill(&mut sent);
            thread::scope(|scope| {
                scope.spawn(|| {
                    (&socket).write_all(&sent).unwrap();
                    socket.shutdown(Shutdown::Write).unwrap();
                });
                (&socket).read_to_end(&mut echoed).unwrap();
            });
            assert!(echoed == sent);
        }
    });
}

#[test]
fn a_load_ends_on_time_at_any_rate() {
    guarded(|| {
        for service in [Service::Notes, Service::Echo] {
            let server = start(service, &["--workers=2"]);
            load::prepare(service, server.port).unwrap();
            for rate in [0, 1_000, u32::MAX] {
                eventually(|| {
                    load::run(plan(service, rate), server.port)
                        .unwrap()
                        .requests()
                        > 0
                });
            }
        }
    });
}

#[test]
fn a_stall_counts_against_each_request_that_fell_due_during_it() {
    const STALL: Duration = Duration::from_millis(200);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::sleep(STALL);
            socket.set_nodelay(true).unwrap();
            std::io::copy(&mut &socket, &mut &socket).unwrap();
        }
    });
    let plan = Plan {
        connections: 1.try_into().unwrap(),
        length: 2 * STALL,
        ..plan(Service::Echo, 500)
    };
    // Timed from its sending, only one request in 200 would be slow.
    eventually(|| {
        let report = load::run(plan, port).unwrap();
        report.requests() > 50 && report.percentile(90) > Some(STALL / 2)
    });
}

#[test]
fn a_wrong_answer_fails_the_load() {
    let server = start(Service::Notes, &[]);
    eventually(|| {
        let unprepared = load::run(plan(Service::Notes, 0), server.port);
        unprepared.is_err_and(|error| error.to_string().contains("answered 404"))
    });
}

#[test]
fn compare_prints_both_sides() {
    let output = command(&[
        "compare",
        "echo",
        "--seconds=0.5",
        "--rounds=1",
        "--connections=2",
    ]);
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let rows: Vec<Vec<&str>> = (text.lines().skip(1))
        .map(|row| row.split_whitespace().collect())
        .collect();
    let names: Vec<&str> = rows.iter().map(|row| row[0]).collect();
    assert_eq!(names, ["stock", "spinpark", "ratio"]);
    let mut figures = rows[..2].iter().flat_map(|row| &row[1..5]);
    assert!(figures.all(|figure| figure.parse::<f64>().unwrap() > 0.0));
}

#[test]
fn mistakes_are_named() {
    let server = start(Service::Echo, &[]);
    let taken = format!("--port={}", server.port);
    for (arguments, cause) in [
        (["serve", "echo", &taken], "cannot listen on port"),
        (["compare", "echo", "--rate=0"], "--rate"),
        (["compare", "echo", "--seconds=nan"], "at most 600"),
    ] {
        let output = command(&arguments);
        assert!(!output.status.success());
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
