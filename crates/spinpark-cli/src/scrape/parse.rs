//! From Prometheus text to a [`Scrape`].

use std::collections::{BTreeSet, HashMap};
use std::iter;

use anyhow::{Context, Result, bail, ensure};
use prometheus_parse::{Labels, Value};

use super::{Scrape, Site, SiteId};
use crate::text;

/// The labels that tell apart the series of one process. Others, such as a host's global labels,
/// are ignored.
const IDENTITY: [&str; 6] = ["site", "kind", "outcome", "le", "reason", "mode"];

impl Scrape {
    /// Reads spinpark's metrics, and passes over everything else: a host's own metrics, comments,
    /// and the headers or the prompt that were saved with them.
    pub fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader::default();
        // A label may hold a carriage return, so that ends lines only where nothing else does.
        let line_end = if text.contains('\n') { '\n' } else { '\r' };
        for (number, line) in (1..).zip(text.split(line_end)) {
            let line = line.trim();
            if line.starts_with("spinpark_") {
                let read = reader.read(number, line);
                read.with_context(|| format!("line {number}"))?;
            }
        }
        ensure!(
            !reader.seen.is_empty(),
            "not a scrape of a spinpark service: it has no spinpark metrics"
        );
        // A file cut between two lines would otherwise pass for one in which little time was lost.
        for (id, site) in &reader.scrape.sites {
            ensure!(
                site.counts.waits() == 0.0 || reader.timed.contains(id),
                "{} has waits but no spinpark_wait_seconds_sum; was the scrape cut short?",
                id.site
            );
        }
        Ok(reader.scrape)
    }
}

#[derive(Default)]
struct Reader {
    scrape: Scrape,
    /// The line on which each series stood.
    seen: HashMap<String, usize>,
    /// The sites whose total wait was given.
    timed: BTreeSet<SiteId>,
}

impl Reader {
    fn read(&mut self, number: usize, line: &str) -> Result<()> {
        // One line at a time, because the parser drops a malformed line without a word.
        let mut parsed = prometheus_parse::Scrape::parse(iter::once(Ok(line.to_owned())))?;
        let sample = parsed.samples.pop();
        let Some((Value::Untyped(value), sample)) = sample.as_ref().map(|s| (&s.value, s)) else {
            bail!("not a whole Prometheus sample: {}", text::excerpt(line));
        };
        let (name, labels) = (&sample.metric, &sample.labels);
        if !self.store(name, labels, *value)? {
            return Ok(());
        }
        ensure!(
            value.is_finite() && *value >= 0.0,
            "{name} cannot be {value}"
        );
        let series = format!("{name}{:?}", IDENTITY.map(|label| labels.get(label)));
        if let Some(first) = self.seen.insert(series, number) {
            bail!("repeats the series on line {first}; give one scrape of one process");
        }
        Ok(())
    }

    /// Puts a sample in its place, and says whether it has one.
    fn store(&mut self, name: &str, labels: &Labels, value: f64) -> Result<bool> {
        let label = |label: &str| {
            let found = labels.get(label);
            found.with_context(|| format!("{name} has no `{label}` label"))
        };
        let id = || -> Result<SiteId> {
            Ok(SiteId {
                site: label("site")?.to_owned(),
                kind: label("kind")?.to_owned(),
            })
        };
        let scrape = &mut self.scrape;
        let is_set = value > 0.0;
        match name {
            "spinpark_waits_total" => {
                let counts = &mut scrape.site(id()?).counts;
                match label("outcome")? {
                    "spun" => counts.spun += value,
                    "parked" => counts.parked += value,
                    _ => counts.timed_out += value,
                }
            }
            "spinpark_spin_seconds_total" => {
                let counts = &mut scrape.site(id()?).counts;
                match label("outcome")? {
                    "spun" => counts.useful_spin += value,
                    _ => counts.wasted_spin += value,
                }
            }
            "spinpark_wait_seconds_sum" => {
                scrape.site(id()?).counts.waited = value;
                self.timed.insert(id()?);
            }
            "spinpark_wait_seconds_bucket" => {
                scrape.site(id()?).counts.buckets.set(label("le")?, value)?;
            }
            "spinpark_spin_budget_seconds" => scrape.site(id()?).budget = Some(value),
            "spinpark_oldest_wait_seconds" => scrape.site(id()?).oldest = value,
            "spinpark_site_reason" if is_set => {
                scrape.site(id()?).reason = Some(label("reason")?.to_owned());
            }
            "spinpark_mode" if is_set => scrape.mode = Some(label("mode")?.to_owned()),
            "spinpark_suspended" if is_set => scrape.suspended.push(label("reason")?.to_owned()),
            "spinpark_config_valid" => scrape.config_rejected = !is_set,
            "spinpark_park_cost_seconds" => scrape.park_cost = Some(value),
            "spinpark_tuner_start_time_seconds" => scrape.started = Some(value),
            "spinpark_tuner_uptime_seconds" => scrape.uptime = Some(value),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Scrape {
    fn site(&mut self, id: SiteId) -> &mut Site {
        self.sites.entry(id).or_default()
    }
}
