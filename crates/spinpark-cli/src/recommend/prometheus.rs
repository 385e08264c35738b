//! Instant queries against the Prometheus HTTP API.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::http::{self, Endpoint};
use crate::text;

/// A Prometheus server, or one that speaks its API.
pub struct Prometheus(Endpoint);

/// One series of a query's result.
pub struct Series {
    labels: HashMap<String, String>,
    /// Its value now.
    pub value: f64,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Answer {
    Success { data: Data },
    Error { error: String },
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    metric: HashMap<String, String>,
    value: (f64, String),
}

impl Prometheus {
    /// Takes the server's base URL, or the address of its query page.
    pub fn new(url: &str, options: &http::Options) -> Result<Self> {
        let api = |path: &str| {
            let tails = ["/", "/query", "/graph", "/api/v1"];
            let base = tails.into_iter().fold(path, str::trim_end_matches);
            format!("{base}/api/v1/query")
        };
        Endpoint::new(url, api, options).map(Self)
    }

    /// Evaluates `promql` now. Series whose value is not a finite number are left out.
    pub fn query(&self, promql: &str) -> Result<Vec<Series>> {
        let samples = self.samples(promql).with_context(|| self.0.name())?;
        let series = samples.into_iter().filter_map(|sample| {
            let value = sample
                .value
                .1
                .parse()
                .ok()
                .filter(|v: &f64| v.is_finite())?;
            let labels = sample.metric;
            Some(Series { labels, value })
        });
        Ok(series.collect())
    }

    fn samples(&self, promql: &str) -> Result<Vec<Sample>> {
        let reply = self.0.get(&[("query", promql)])?;
        match serde_json::from_slice(&reply.body) {
            Ok(Answer::Success { data }) => Ok(data.result),
            Ok(Answer::Error { error }) => bail!("the query failed: {}", text::excerpt(&error)),
            Err(_) => {
                reply.into_body()?;
                bail!("the answer is not from the Prometheus API")
            }
        }
    }
}

impl Series {
    /// A label's value. As in PromQL, a missing label is empty.
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// Turns `NAME=VALUE` into a PromQL matcher for exactly that value.
pub fn matcher(argument: &str) -> Result<String, String> {
    let (name, value) = argument.split_once('=').ok_or("write it like job=api")?;
    let name = name.trim();
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        return Err("a label's name has only letters, digits and underscores".to_owned());
    }
    // Every escape in a JSON string means the same in PromQL.
    Ok(format!("{name}={}", serde_json::Value::from(value)))
}
