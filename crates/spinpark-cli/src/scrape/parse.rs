//! From Prometheus text to a [`Scrape`].

use std::collections::{BTreeMap, HashMap};
use std::iter;

use anyhow::{Context, Result, bail, ensure};
use prometheus_parse::{Labels, Value};

use super::{Scrape, Site, SiteId};
use crate::text;

/// The labels that tell apart the series of one process. Others, such as a host's global labels,
/// are ignored.
const IDENTITY: [&str; 6] = ["site", "kind", "outcome", "le", "reason", "mode"];

/// What a whole scrape says of the process. The tuner writes these after the sites.
const OF_THE_PROCESS: [&str; 5] = [
    "spinpark_mode",
    "spinpark_suspended",
    "spinpark_park_cost_seconds",
    "spinpark_config_valid",
    "spinpark_config_unmatched_rules",
];

/// What a whole scrape says of each site that has waited, beside its waits and its spin time.
const OF_A_SITE: [&str; 5] = [
    "spinpark_wait_seconds_bucket",
    "spinpark_wait_seconds_sum",
    "spinpark_spin_budget_seconds",
    "spinpark_oldest_wait_seconds",
    "spinpark_site_reason",
];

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
            !reader.given.is_empty(),
            "not a scrape of a spinpark service: it has no spinpark metrics"
        );
        if let Some(missing) = reader.missing() {
            bail!("{missing} is missing; was the scrape cut short?");
        }
        Ok(reader.scrape)
    }
}

#[derive(Default)]
struct Reader {
    scrape: Scrape,
    /// The line on which each series stood.
    seen: HashMap<String, usize>,
    /// How many series each metric had, for each site and for the process.
    given: BTreeMap<(Option<SiteId>, String), usize>,
}

impl Reader {
    /// Names a metric that a whole scrape would have. The format has no end mark, so a file cut
    /// between two lines would otherwise pass for one in which the rest was zero.
    fn missing(&self) -> Option<String> {
        let count = |id: Option<&SiteId>, name: &str| {
            let key = (id.cloned(), name.to_owned());
            self.given.get(&key).copied().unwrap_or(0)
        };
        let sites = self.scrape.sites.iter();
        for (id, _) in sites.filter(|(_, site)| site.counts.waits() > 0.0) {
            let outcomes = count(Some(id), "spinpark_waits_total");
            let spin_time = ("spinpark_spin_seconds_total", outcomes);
            for (name, wanted) in iter::once(spin_time).chain(OF_A_SITE.map(|name| (name, 1))) {
                if count(Some(id), name) < wanted {
                    return Some(format!("{name} of {}", text::excerpt(&id.site)));
                }
            }
        }
        let mut names = OF_THE_PROCESS.into_iter();
        names.find(|name| count(None, name) == 0).map(str::to_owned)
    }

    fn read(&mut self, number: usize, line: &str) -> Result<()> {
        // One line at a time, because the parser drops a malformed line without a word.
        let mut parsed = prometheus_parse::Scrape::parse(iter::once(Ok(line.to_owned())))?;
        let sample = parsed.samples.pop();
        let Some((Value::Untyped(value), sample)) = sample.as_ref().map(|s| (&s.value, s)) else {
            bail!("not a whole Prometheus sample: {}", text::excerpt(line));
        };
        let (name, labels) = (&sample.metric, &sample.labels);
        let key = (site_id(name, labels).ok(), name.clone());
        *self.given.entry(key).or_default() += 1;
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
        let label = |key| label(name, labels, key);
        let id = || site_id(name, labels);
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
            "spinpark_wait_seconds_sum" => scrape.site(id()?).counts.waited = value,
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
            "spinpark_config_unmatched_rules" => scrape.unmatched_rules = value as u64,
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

fn label<'a>(metric: &str, labels: &'a Labels, key: &str) -> Result<&'a str> {
    let found = labels.get(key);
    found.with_context(|| format!("{metric} has no `{key}` label"))
}

fn site_id(metric: &str, labels: &Labels) -> Result<SiteId> {
    Ok(SiteId {
        site: label(metric, labels, "site")?.to_owned(),
        kind: label(metric, labels, "kind")?.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_real_scrape_cut_at_any_line_is_refused_or_has_lost_nothing() {
        let tuner = spinpark::Tuner::builder().start().unwrap();
        let lock = spinpark::Mutex::new(());
        let _held = lock.lock();
        assert!(lock.try_lock_for(Duration::from_millis(20)).is_none());
        let text = tuner.render();
        let whole = Scrape::parse(&text).unwrap();
        assert!(!whole.sites.is_empty());
        for (end, _) in text.match_indices("\nspinpark_").skip(1) {
            match Scrape::parse(&text[..=end]) {
                Ok(cut) => assert_eq!(cut, whole),
                Err(error) => assert!(error.to_string().contains("cut short"), "{error}"),
            }
        }
    }
}
