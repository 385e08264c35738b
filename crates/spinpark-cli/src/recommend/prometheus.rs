//! Instant queries against the Prometheus HTTP API.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::http::{self, Endpoint};
use crate::text;

/// A Prometheus server, or one that speaks its API.
pub struct Prometheus {
    endpoint: Endpoint,
    /// The warnings that have been passed on.
    warnings: BTreeSet<String>,
}

/// One series of a query's result.
pub struct Series {
    labels: HashMap<String, String>,
    /// Its value now.
    pub value: f64,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Answer {
    Success {
        data: Data,
        warnings: Option<Vec<String>>,
    },
    Error {
        error: String,
    },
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
        Ok(Self {
            endpoint: Endpoint::new(url, api, options)?,
            warnings: BTreeSet::new(),
        })
    }

    /// Whether an answer came with a warning, as when one of several stores did not reply.
    pub fn has_warned(&self) -> bool {
        !self.warnings.is_empty()
    }

    /// Evaluates `promql` now. Series whose value is not a finite number are left out.
    pub fn query(&mut self, promql: &str) -> Result<Vec<Series>> {
        let samples = self.samples(promql).with_context(|| self.endpoint.name())?;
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

    fn samples(&mut self, promql: &str) -> Result<Vec<Sample>> {
        let reply = self.endpoint.get(&[("query", promql)])?;
        match serde_json::from_slice(&reply.body) {
            Ok(Answer::Success { data, warnings }) => {
                for warning in warnings.iter().flatten().map(|it| text::excerpt(it)) {
                    if self.warnings.insert(warning.clone()) {
                        text::warn(&format!(
                            "the data may be partial; Prometheus says: {warning}"
                        ));
                    }
                }
                Ok(data.result)
            }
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
