//! `spinpark top`, and through it the reading of scrapes.

use std::fs::File;
use std::net::TcpListener;

use crate::support::*;

fn serve_in_turn(scrapes: [String; 2]) -> String {
    let mut scrapes = scrapes.into_iter().cycle();
    serve(move |head| {
        assert!(head.starts_with("GET /metrics "), "{head}");
        (200, scrapes.next().unwrap())
    })
}

#[test]
fn locks_come_first_and_an_idle_receiver_is_not_stuck() {
    let files = Files::new();
    let sites = &json(&["top", &files.write(BEFORE)])["sites"];
    let kinds = [0, 1, 2].map(|index| &sites[index]["kind"]);
    assert_eq!(kinds, ["mutex_lock", "pool_join", "channel_recv"]);
    assert_near(&sites[0]["lost_seconds_per_second"], 0.2);
    assert_near(&sites[0]["waits_per_second"], 1000.0);
    assert_near(&sites[0]["spun_share"], 0.8);
    assert_near(&sites[0]["p50_seconds"], 1.625e-6);
    assert_near(&sites[0]["wasted_cores"], 0.0008);
    assert_near(&sites[2]["lost_seconds_per_second"], 0.001);
    assert!(sites[2]["stuck_seconds"].is_null());

    let stuck =
        format!(r#"{BEFORE}spinpark_oldest_wait_seconds{{site="z",kind="rwlock_write"}} 7"#);
    assert_near(
        &json(&["top", &files.write(stuck)])["sites"][0]["stuck_seconds"],
        7.0,
    );
}

#[test]
fn a_live_service_is_shown_between_two_scrapes_or_since_its_restart() {
    let url = serve_in_turn([BEFORE.into(), AFTER.into()]);
    let bare = url.trim_start_matches("http://");
    let report = json(&["top", bare, "--interval", "10ms"]);
    assert_near(&report["interval_seconds"], 20.0);
    assert_near(&report["sites"][0]["spun_share"], 0.95);

    let url = serve_in_turn([AFTER.into(), BEFORE.replace("1700000000", "1700000099")]);
    let report = json(&["top", &url, "--interval", "10ms"]);
    assert_near(&report["sites"][0]["waits_per_second"], 1000.0);
}

#[test]
fn a_scrape_reads_the_same_however_it_was_saved() {
    let files = Files::new();
    let clean = json(&["top", &files.write(BEFORE)]);
    let windows = format!("\u{feff}{}", BEFORE.replace('\n', "\r\n"));
    let reversed: Vec<&str> = BEFORE.lines().rev().collect();
    let saved: [Vec<u8>; 6] = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
        BEFORE.replace('\n', "\r").into(),
        reversed.join("\n").into(),
        format!("$ curl -i localhost:9464\nHTTP/1.1 200 OK\n\n{BEFORE}$ ").into(),
        BEFORE
            .replace('\n', " 1700000010000 \n\n\t")
            .replace("{site", "{job=\"a\", site")
            .into(),
    ];
    for bytes in saved {
        assert_eq!(json(&["top", &files.write(bytes)]), clean);
    }
}

#[test]
fn rules_that_match_no_site_are_counted() {
    let files = Files::new();
    assert!(!stdout(&["top", &files.write(BEFORE)]).contains("NO SITE"));
    let path = files.write(BEFORE.replace("unmatched_rules 0", "unmatched_rules 2"));
    assert!(stdout(&["top", &path]).contains("2 RULES MATCH NO SITE"));
    assert_eq!(json(&["top", &path])["unmatched_rules"], 2);
}

#[cfg(feature = "https")]
#[test]
fn https_to_a_plain_endpoint_suggests_http() {
    let demo = crate::live::Demo::start();
    refusal(
        &["top", &demo.url.replace("http:", "https:")],
        "try http://",
    );
}

#[test]
fn an_odd_label_stays_text() {
    let files = Files::new();
    let path = files.write(with_odd_site(BEFORE));
    assert_eq!(json(&["top", &path])["sites"][0]["site"], ODD_SITE);
    let table = stdout(&["top", &path, "--once"]);
    assert!(
        table.contains(r#"C:\a "b",c={d}[e]*\n\u{1b}[2Jé.rs:10"#),
        "{table}"
    );
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let files = Files::new();
    let cut = &BEFORE[..BEFORE.find("outcome").unwrap()];
    for (text, cause) in [
        ("", "no spinpark metrics"),
        ("<html>Sign in</html>", "no spinpark metrics"),
        (cut, "line 13: not a whole Prometheus sample"),
        (
            &BEFORE[..BEFORE.rfind("spinpark_wait_seconds_sum").unwrap()],
            "cut short",
        ),
        (&format!("{BEFORE}{AFTER}"), "repeats the series on line 5"),
        (&BEFORE.replace(" 8000", " NaN"), "cannot be NaN"),
        ("spinpark_waits_total 1", "no `site` label"),
        (
            &BEFORE[..BEFORE.find("spinpark_waits").unwrap()],
            "no site has waited",
        ),
    ] {
        refusal(&["top", &files.write(text)], cause);
    }
    refusal(&["top", "missing.prom"], "missing.prom");
    let huge = files.write("");
    File::create(&huge).unwrap().set_len(1 << 27).unwrap();
    refusal(&["top", &huge], "over the limit of 64 MiB");
}

#[test]
fn a_server_that_fails_gives_one_line_without_the_password() {
    let failing = serve(|_| (503, "busy\nnow".into())).replace("//", "//me:secret@");
    assert!(!refusal(&["top", &failing], "503").contains("secret"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    refusal(
        &["top", &address, "--timeout", "50ms"],
        "no answer within 50ms",
    );

    // Bound, so that no other test takes the port, but not listening.
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = down.local_addr().unwrap().to_string();
    refusal(&["top", &address], &address);
}

#[test]
fn credentials_reach_the_server() {
    let files = Files::new();
    let url =
        serve(
            |head| match ["Bearer t0ken", "Basic bWU6c2VjcmV0"].map(|a| head.contains(a)) {
                [false, false] => (401, String::new()),
                _ => (200, BEFORE.into()),
            },
        );
    refusal(&["top", &url], "401");
    stdout(&[
        "top",
        &url,
        "--interval=10ms",
        "--token-file",
        &files.write("t0ken\n"),
    ]);
    stdout(&["top", &url.replace("//", "//me:secret@"), "--interval=10ms"]);
}
