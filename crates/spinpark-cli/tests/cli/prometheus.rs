//! A real Prometheus scraping the demo.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::dashboards::{dashboards, in_repository};
use crate::live::{Demo, Process, eventually, get};
use crate::support::{ODD_SITE, json, refusal, stdout};

struct Prometheus {
    url: String,
    _process: Process,
}

impl Prometheus {
    fn scraping(demo: &Demo) -> Self {
        let target = demo.url.split('/').nth(2).unwrap();
        let targets = json!([{"targets": [target], "labels": {"odd": ODD_SITE}}]);
        let config = json!({
            "global": {"scrape_interval": "250ms"},
            "scrape_configs": [{"job_name": "demo", "static_configs": targets}],
        });
        let log = demo.files.write("");
        let mut command = Command::new("prometheus");
        command.args(["--config.file", &demo.files.write(config.to_string())]);
        command
            .arg("--storage.tsdb.path")
            .arg(demo.files.0.path().join("data"));
        command.arg("--web.listen-address=127.0.0.1:0");
        let process = Process(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let address = eventually("Prometheus listens", || {
            let log = fs::read_to_string(&log).unwrap();
            let (_, rest) = log.split_once("\"Listening on\" address=")?;
            Some(rest.split_once(char::is_whitespace)?.0.to_owned())
        });
        Self {
            url: format!("http://{address}"),
            _process: process,
        }
    }

    /// Waits until a query returns at least one number, and returns them all.
    #[track_caller]
    fn numbers(&self, promql: &str) -> Vec<f64> {
        eventually(promql, || {
            let url = format!("{}/api/v1/query", self.url);
            let body = match get(&url, &[("query", promql)]) {
                Err(ureq::Error::StatusCode(503)) => return None,
                answer => answer.expect(promql),
            };
            let answer: Value = serde_json::from_str(&body).unwrap();
            let series = answer["data"]["result"].as_array().unwrap().iter();
            let values = series.map(|series| series["value"][1].as_str().unwrap().parse().unwrap());
            let numbers: Vec<f64> = values.filter(|value: &f64| value.is_finite()).collect();
            (!numbers.is_empty()).then_some(numbers)
        })
    }
}

/// The queries of a dashboard's panels and variables, with each variable on "All".
fn queries(dashboard: &Value) -> Vec<String> {
    let variables = dashboard["templating"]["list"].as_array().unwrap();
    let expand = |query: &str| {
        let query = query
            .replace("$__rate_interval", "1m")
            .replace("$__range", "30m");
        variables.iter().fold(query, |query, variable| {
            let value = variable.get("allValue").unwrap_or(&variable["query"]);
            let name = format!("${}", variable["name"].as_str().unwrap());
            query.replace(&name, value.as_str().unwrap())
        })
    };
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels
        .filter_map(|panel| panel["targets"].as_array())
        .flatten();
    let of_panels = targets.map(|target| expand(target["expr"].as_str().unwrap()));
    let of_variables = variables.iter().filter_map(|variable| {
        let arguments = variable["query"].as_str()?.strip_prefix("label_values(")?;
        let (series, label) = arguments.strip_suffix(')')?.rsplit_once(", ")?;
        Some(expand(&format!(
            r#"count by ({label}) ({series}) unless on ({label}) vector(1)"#
        )))
    });
    of_panels.chain(of_variables).collect()
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_scrape() {
    let demo = Demo::start();
    demo.await_contention();
    let scrape = File::open(demo.files.write(demo.scrape())).unwrap();
    let status = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(scrape)
        .status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "needs prometheus"]
fn every_query_of_the_dashboards_and_every_metric_of_the_alerts_has_data() {
    let demo = Demo::start();
    let prometheus = Prometheus::scraping(&demo);

    prometheus.numbers(r#"sum by (site) (spinpark_waits_total{site=~".*service.rs:.*"}) > 0"#);
    prometheus.numbers("spinpark_spin_yields_total");
    prometheus.numbers(r#"spinpark_context_switches_total{type="voluntary"} > 0"#);
    let cores = json(&["calibrate"])["cores"].as_array().unwrap().len();
    prometheus.numbers(&format!("count(spinpark_pause_seconds > 0) == {cores}"));

    for dashboard in dashboards() {
        let queries = queries(&dashboard);
        assert!(queries.len() > 3);
        for query in queries {
            prometheus.numbers(&query);
        }
    }

    let alerts = fs::read_to_string(in_repository("dashboards/alerts.yml")).unwrap();
    let words = alerts.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("spinpark_")) {
        prometheus.numbers(metric);
    }
}

#[test]
#[ignore = "needs prometheus"]
fn a_recommendation_applies_to_the_demo_that_it_came_from() {
    let demo = Demo::start();
    let prometheus = Prometheus::scraping(&demo);
    prometheus.numbers(r#"increase(spinpark_wait_seconds_count{kind="pool_join"}[1h]) > 1000"#);

    let recommend = ["recommend", "--prometheus", &prometheus.url, "--label"];
    refusal(
        &[&recommend[..], &[r#"odd="} or {job="demo"#]].concat(),
        "no spinpark waits",
    );
    let plan = json(&[&recommend[..], &[&format!("odd={ODD_SITE}")]].concat());
    demo.configure(plan["config"].as_str().unwrap());
    stdout(&["config", "check", &demo.config]);

    let rules = plan["rules"].as_array().unwrap();
    let rule = rules
        .iter()
        .find(|rule| rule["kind"] == "pool_join")
        .unwrap();
    prometheus.numbers(r#"spinpark_config_reloads_total{result="ok"} > 0"#);
    prometheus.numbers("spinpark_config_unmatched_rules == 0");
    prometheus.numbers(&format!(
        r#"abs(spinpark_spin_budget_seconds{{kind="pool_join"}} - {}) < 1e-12
           unless on (site, kind) spinpark_site_reason{{reason="learned"}} == 1"#,
        rule["spin_seconds"]
    ));
}
