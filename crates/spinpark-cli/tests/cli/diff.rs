//! `spinpark diff`.

use serde_json::Value;

use crate::support::*;

fn diff(before: &str, after: &str, options: &[&str]) -> Value {
    let files = Files::new();
    json(
        &[
            &["diff", &files.write(before), &files.write(after)],
            options,
        ]
        .concat(),
    )
}

fn restarted(scrape: &str) -> String {
    scrape.replace("1700000000", "1700000099")
}

#[test]
fn one_process_is_compared_with_the_time_between_the_scrapes() {
    let diff = diff(BEFORE, AFTER, &[]);
    assert_eq!(diff["comparison"], "same_process");
    assert_eq!([&diff["all"]["sites"], &diff["changed"]["sites"]], [3, 2]);
    assert_near(&diff["all"]["lost_seconds"]["before"], 0.601);
    assert_near(&diff["changed"]["lost_seconds"]["after"], 0.55);
    assert_eq!(diff["helped"][0]["site"], "src/cache.rs:10");
    assert_near(&diff["helped"][0]["lost_seconds"]["percent"], -75.0);
    assert_eq!(diff["hurt"][0]["site"], "src/db.rs:20");
    assert_near(&diff["hurt"][0]["lost_seconds"]["percent"], 25.0);
}

#[test]
fn a_restart_is_seen_though_every_counter_rose() {
    let diff = diff(BEFORE, &restarted(AFTER), &[]);
    assert_eq!(diff["comparison"], "restart");
    assert_near(&diff["helped"][0]["lost_seconds"]["percent"], -50.0);
}

#[test]
fn without_the_tuners_clock_figures_are_per_wait_and_a_fall_is_a_restart() {
    let bare = |scrape: &str| scrape.replace("\nspinpark_tuner_", "\n# ");
    let diff = diff(&bare(AFTER), &bare(BEFORE), &[]);
    assert_eq!(diff["comparison"], "restart");
    assert!(diff["seconds"].is_null());
    assert_near(&diff["hurt"][0]["lost_seconds"]["after"], 2.0 / 10_000.0);
}

#[test]
fn by_file_pairs_a_site_whose_line_has_moved() {
    let moved = restarted(BEFORE).replace("cache.rs:10", "cache.rs:12");
    let by_line = diff(BEFORE, &moved, &[]);
    assert_near(&by_line["helped"][0]["lost_seconds"]["percent"], -100.0);
    assert!(by_line["hurt"][0]["lost_seconds"]["percent"].is_null());
    assert_eq!(diff(BEFORE, &moved, &["--by-file"])["changed"]["sites"], 0);
}

#[test]
fn the_same_scrape_twice_shows_no_change_and_the_wrong_order_is_refused() {
    assert_eq!(diff(BEFORE, BEFORE, &[])["changed"]["sites"], 0);
    let files = Files::new();
    refusal(&["diff", &files.write(AFTER), &files.write(BEFORE)], "swap");
}

#[test]
fn the_text_names_the_comparison_and_keeps_labels_harmless() {
    let files = Files::new();
    let [before, after] = [BEFORE, AFTER].map(|scrape| files.write(with_odd_site(scrape)));
    let text = stdout(&["diff", &before, &after]);
    assert!(
        text.starts_with("Same process") && !text.contains('\u{1b}'),
        "{text}"
    );
    let helped = text
        .lines()
        .skip_while(|line| !line.starts_with("Most helped"))
        .nth(1);
    assert!(helped.unwrap().ends_with("-75.0%"), "{text}");
}

#[test]
fn a_scrape_that_lacks_a_series_is_refused_in_whatever_order_it_was_written() {
    let files = Files::new();
    let before = files.write(BEFORE);
    for series in [
        r#"spinpark_spin_seconds_total{site="src/db.rs:20",kind="pool_join",outcome="parked"}"#,
        r#"spinpark_oldest_wait_seconds{site="src/db.rs:20""#,
        "spinpark_park_cost_seconds",
    ] {
        let cut = files.write(AFTER.replace(series, "#"));
        let line = refusal(&["diff", &before, &cut], "cut short");
        assert!(line.contains(series.split('{').next().unwrap()), "{line}");
    }
}

#[test]
fn a_rise_from_next_to_nothing_is_not_spelt_out() {
    let files = Files::new();
    let after = files.write(AFTER.replace("13.97", "1397000"));
    let text = stdout(&["diff", &files.write(BEFORE), &after]);
    assert!(text.trim_end().ends_with(" >+999%"), "{text}");
}

#[test]
fn the_threshold_may_have_a_percent_sign_and_a_fraction() {
    for (threshold, changed) in [("24.5%", 2), ("25.5 %", 1), ("80", 0)] {
        let diff = diff(BEFORE, AFTER, &["--threshold", threshold]);
        assert_eq!(diff["changed"]["sites"], changed, "{threshold}");
    }
    for refused in ["--threshold=-1", "--threshold=NaN", "--threshold=%"] {
        let output = spinpark(&["diff", "a", "b", refused]).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{refused}");
    }
}
