//! The dashboards, alerts and deployment files, as far as they can be checked without their tools.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use spinpark_core::{Class, Kind};
use spinpark_tuner::config::Config;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

pub fn dashboards() -> Vec<Value> {
    let entries = fs::read_dir(in_repository("dashboards")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|end| end == "json"));
    let parse = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let dashboards: Vec<Value> = files.map(parse).collect();
    assert!(!dashboards.is_empty());
    dashboards
}

fn kinds_of(class: Class) -> String {
    let kinds = Kind::ALL.iter().filter(|kind| kind.class() == class);
    kinds.map(|kind| kind.name()).collect::<Vec<_>>().join("|")
}

#[test]
fn dashboards_and_alerts_class_every_kind_as_the_library_does() {
    for dashboard in dashboards() {
        let variables = dashboard["templating"]["list"].as_array().unwrap();
        let query = |name: &str| Some(&variables.iter().find(|v| v["name"] == name)?["query"]);
        assert_eq!(query("locks").unwrap(), &kinds_of(Class::Lock));
        assert!(query("idle").is_none_or(|idle| idle == &kinds_of(Class::Idle)));
    }
    let alerts = fs::read_to_string(in_repository("dashboards/alerts.yml")).unwrap();
    assert!(alerts.contains(&format!("kind=~\"{}\"", kinds_of(Class::Lock))));
}

#[test]
fn the_config_in_the_kubernetes_example_is_valid() {
    let manifest = fs::read_to_string(in_repository("deploy/kubernetes.yaml")).unwrap();
    let (_, rest) = manifest.split_once("spinpark.toml: |").unwrap();
    Config::parse(rest.split_once("---").unwrap().0).unwrap();
}
