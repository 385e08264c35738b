//! `spinpark recommend`, against a stand-in for the Prometheus API.

use std::time::Duration;

use serde_json::{Value, json};
use spinpark_core::Kind;
use spinpark_tuner::config::{Action, Config};

use crate::support::*;

/// Each site's label, the bucket that holds its waits, and their number.
const SITES: [(&str, &str, u32); 6] = [
    ("src/fast.rs:1", "2e-06", 1000),
    ("src/fast.rs:2", "2e-06", 3000),
    ("src/mixed.rs:1", "2e-06", 1000),
    ("src/mixed.rs:2", "0.002048", 1000),
    ("src/rare.rs:1", "2e-06", 5),
    (ODD_SITE, "2e-06", 500),
];

fn success(result: Vec<Value>, warnings: &[&str]) -> (u16, String) {
    let data = json!({"resultType": "vector", "result": result});
    let mut answer = json!({"status": "success", "data": data});
    if !warnings.is_empty() {
        answer["warnings"] = json!(warnings);
    }
    (200, answer.to_string())
}

fn prometheus() -> String {
    prometheus_warning_of(&[])
}

fn prometheus_warning_of(warnings: &'static [&str]) -> String {
    serve(move |head| {
        assert!(head.starts_with("GET /api/v1/query?"), "{head}");
        let series = SITES.iter().map(|&(site, le, waits)| {
            let value = match head {
                _ if head.contains("bucket") => waits.to_string(),
                _ if head.contains("park_cost") => "1e-5".to_owned(),
                _ => "1e-6".to_owned(),
            };
            json!({"metric": {"site": site, "kind": "mutex_lock", "le": le}, "value": [1.0, value]})
        });
        success(series.collect(), warnings)
    })
}

fn action(config: &str, site: &str) -> Option<Action> {
    let config = Config::parse(config).unwrap();
    Some(config.rule_for(site, Kind::MutexLock)?.action)
}

fn pin(micros: u64) -> Option<Action> {
    Some(Action::Spin(Duration::from_micros(micros)))
}

#[test]
fn rules_follow_the_waits_and_name_lines_only_where_they_must() {
    let config = stdout(&["recommend", "--prometheus", &(prometheus() + "/graph")]);
    assert_eq!(action(&config, "src/fast.rs:99"), pin(10));
    assert_eq!(action(&config, "src/mixed.rs:1"), pin(10));
    assert_eq!(action(&config, "src/mixed.rs:2"), pin(0));
    assert_eq!(action(&config, "src/rare.rs:1"), None);
    assert_eq!(action(&config, ODD_SITE), pin(10));
    assert_eq!(action(&config, &ODD_SITE.replace('*', "x")), None);
    assert!(!config.contains('\u{1b}'));
    assert!(
        config.contains("4.00k waits. Expected saving: 85.0% (0.034s)"),
        "{config}"
    );
}

#[test]
fn savings_are_against_parking_and_against_the_current_budget() {
    let rule = &json(&["recommend", "--prometheus", &prometheus()])["rules"][0];
    assert_eq!(rule["match"], "src/fast.rs:*");
    assert_near(&rule["saving_against_parking"]["seconds"], 4000.0 * 8.5e-6);
    assert_near(&rule["saving_against_current"]["seconds"], 4000.0 * 9.5e-6);
}

#[test]
fn an_existing_config_keeps_its_mode_limits_and_rules() {
    let files = Files::new();
    let base = "mode='off'\n[limits]\nmax_spin='4us'\n[[site]]\nmatch='*fast.rs:1'\nspin='1us'";
    let config = stdout(&[
        "recommend",
        "--prometheus",
        &prometheus(),
        "--config",
        &files.write(base),
    ]);
    assert!(config.contains("mode = \"off\""));
    assert_eq!(action(&config, "src/fast.rs:1"), pin(1));
    assert_eq!(action(&config, "src/fast.rs:2"), pin(4));
}

#[test]
fn a_bad_answer_is_refused_with_its_cause() {
    let error = json!({"status": "error", "error": "too many\nsamples"}).to_string();
    for (answer, cause) in [
        (success(Vec::new(), &[]), "no spinpark waits in the last 1h"),
        ((422, error), r"too many\nsamples"),
        ((502, "<html>".to_owned()), "502"),
        ((200, BEFORE.to_owned()), "not from the Prometheus API"),
    ] {
        refusal(
            &["recommend", "--prometheus", &serve(move |_| answer.clone())],
            cause,
        );
    }
    refusal(
        &[
            "recommend",
            "--prometheus",
            &prometheus(),
            "--min-waits=9999",
        ],
        "9999 waits",
    );
}

#[test]
fn a_warning_from_prometheus_is_passed_on_once_and_marks_the_file() {
    let url = prometheus_warning_of(&["store b\nis down"]);
    let (config, warnings) = stdout_and_stderr(&["recommend", "--prometheus", &url]);
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert!(warnings.contains("partial") && warnings.contains(r"store b\nis down"));
    assert!(config.starts_with("# WARNING"), "{config}");
    assert_eq!(json(&["recommend", "--prometheus", &url])["partial"], true);

    let (config, warnings) = stdout_and_stderr(&["recommend", "--prometheus", &prometheus()]);
    assert!(warnings.is_empty() && !config.contains("WARNING"));
}

#[test]
fn labels_that_find_nothing_are_shown_as_they_were_read() {
    let url = serve(|_| success(Vec::new(), &[]));
    refusal(
        &[
            "recommend",
            "--prometheus",
            &url,
            "--label=job=~api.*",
            "--label=a=b,c",
        ],
        r#"for {job=~"api.*",a="b,c"}"#,
    );
}
