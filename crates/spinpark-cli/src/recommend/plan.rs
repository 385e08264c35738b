//! From a fleet's waits to rules, by the tuner's own budget rule.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use spinpark_core::budget::{self, Terms};
use spinpark_core::{Histogram, Kind, Mode};
use spinpark_tuner::config::{Action, Config, Pattern, Rule};

use crate::scrape::{Buckets, SiteId, ratio};
use crate::text;

/// What a fleet did over a window.
pub struct Fleet {
    /// Each site, summed over all processes.
    pub sites: BTreeMap<SiteId, Observed>,
    /// The length of the window.
    pub window: Duration,
    /// Whether Prometheus warned that its answers may lack some of the data.
    pub partial: bool,
    /// The median process's cost of a park.
    pub park_cost: Duration,
}

/// What one site did.
#[derive(Default)]
pub struct Observed {
    /// Its waits.
    pub buckets: Buckets,
    /// Its mean budget.
    pub budget: Option<Duration>,
}

/// The recommended rules, and the config file that holds them.
#[derive(Serialize)]
pub struct Plan {
    window_seconds: f64,
    park_cost_seconds: f64,
    partial: bool,
    rules: Vec<Advice>,
    config: String,
}

/// One rule and what it is expected to save.
#[derive(Serialize)]
struct Advice {
    #[serde(skip)]
    rule: Rule,
    r#match: String,
    kind: &'static str,
    spin_seconds: f64,
    waits: u64,
    saving_against_parking: Saving,
    saving_against_current: Option<Saving>,
}

/// Spin and park time saved over the window, and its share of what would be spent without the rule.
#[derive(Clone, Copy, Serialize)]
struct Saving {
    seconds: f64,
    share: f64,
}

/// A site with enough waits to go by.
struct Candidate<'a> {
    label: &'a str,
    waits: Histogram,
    current: Option<Duration>,
    best: Duration,
}

impl Plan {
    /// Adds rules to `base` for the sites that have at least `min_waits` waits and no rule yet.
    pub fn new(fleet: &Fleet, base: Config, min_waits: u64) -> Result<Self> {
        let terms = Terms {
            park_cost: fleet.park_cost,
            max_spin: base.limits.max_spin,
            // A fleet that is only measuring is asking what it should do once it spins.
            mode: if base.mode == Mode::Off {
                Mode::default()
            } else {
                base.mode
            },
        };
        let mut files = BTreeMap::<(SiteId, Kind), Vec<Candidate>>::new();
        for (id, site) in &fleet.sites {
            let waits = site.buckets.histogram();
            if let Some(kind) = Kind::from_name(&id.kind)
                && waits.count() >= min_waits.max(1)
                && base.rule_for(&id.site, kind).is_none()
            {
                files
                    .entry((id.whole_file(), kind))
                    .or_default()
                    .push(Candidate {
                        label: &id.site,
                        waits,
                        current: site.budget,
                        best: budget::best_for(kind, &waits, &terms),
                    });
            }
        }
        ensure!(
            !files.is_empty(),
            "no site without a rule has {min_waits} waits; try a longer --window or a lower --min-waits"
        );

        let mut rules = Vec::new();
        for ((_, kind), sites) in &files {
            let advise = |pattern, sites| Advice::new(pattern, *kind, sites, fleet.park_cost);
            // Lines move between builds, so name them only where a file's sites disagree.
            if sites.iter().all(|site| site.best == sites[0].best) {
                rules.push(advise(Pattern::whole_file(sites[0].label), sites));
            } else {
                let lines = sites.chunks(1);
                rules.extend(lines.map(|site| advise(Pattern::literal(site[0].label), site)));
            }
        }
        let saved = |advice: &Advice| advice.saving_against_parking.seconds;
        rules.sort_by(|a, b| saved(b).total_cmp(&saved(a)));

        let config = write_config(fleet, base, &rules)?;
        Config::parse(&config).context("the config would be refused; raise --min-waits")?;
        Ok(Self {
            window_seconds: fleet.window.as_secs_f64(),
            park_cost_seconds: fleet.park_cost.as_secs_f64(),
            partial: fleet.partial,
            rules,
            config,
        })
    }
}

impl Advice {
    /// One rule for `sites`, which agree on their best budget.
    fn new(pattern: Pattern, kind: Kind, sites: &[Candidate], park_cost: Duration) -> Self {
        let spin = sites[0].best;
        let cost = |site: &Candidate, budget: Duration| {
            budget::expected_cost(&site.waits, budget, park_cost) * site.waits.count() as f64
        };
        let with_rule: f64 = sites.iter().map(|site| cost(site, spin)).sum();
        let against = |without_rule: f64| Saving {
            seconds: without_rule - with_rule,
            share: ratio(without_rule - with_rule, without_rule).unwrap_or(0.0),
        };
        let parking = sites.iter().map(|site| cost(site, Duration::ZERO));
        let current = sites.iter().map(|site| Some(cost(site, site.current?)));
        Self {
            r#match: pattern.as_str().to_owned(),
            rule: Rule::new(pattern, Action::Spin(spin)).for_kind(kind),
            kind: kind.name(),
            spin_seconds: spin.as_secs_f64(),
            waits: sites
                .iter()
                .map(|site| site.waits.count())
                .fold(0, u64::saturating_add),
            saving_against_parking: against(parking.sum()),
            saving_against_current: current.sum::<Option<f64>>().map(against),
        }
    }
}

fn write_config(fleet: &Fleet, mut base: Config, rules: &[Advice]) -> Result<String, fmt::Error> {
    let own_rules = std::mem::take(&mut base.rules);
    let caveat = match fleet.partial {
        true => "# WARNING: Prometheus warned that the data behind these rules may be partial.\n",
        false => "",
    };
    let mut file = format!(
        "{caveat}# From the last {} of waits, with a park costing {:.1}us.\n\
         # A saving is of the time spent spinning and parking, over that window.\n\n{base}",
        humantime::format_duration(fleet.window),
        fleet.park_cost.as_secs_f64() * 1e6,
    );
    for advice in rules {
        let (waits, saving) = (
            text::count(advice.waits as f64),
            advice.saving_against_parking,
        );
        write!(
            file,
            "\n# {waits} waits. Expected saving: {saving} against parking at once"
        )?;
        if let Some(saving) = advice.saving_against_current {
            write!(file, ", {saving} against the current budget")?;
        }
        write!(file, ".\n{}", advice.rule)?;
    }
    // Last, so that they win over a new rule for the whole of their file.
    for rule in own_rules {
        write!(file, "\n{rule}")?;
    }
    Ok(file)
}

impl fmt::Display for Saving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // ASCII only, so that any shell's redirection saves it intact.
        write!(f, "{} ({:.3}s)", text::percent(self.share), self.seconds)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.config)
    }
}
