//! Puts the config in force, and keeps it in step with the file.

use std::io::{Cursor, Write};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use spinpark_core::{Site, control};

use crate::config::{Action, Config, Watch};
use crate::report::ConfigStatus;

/// How long a rule has for a site to turn up before it is reported.
const GRACE: Duration = Duration::from_secs(5);

/// The most unmatched rules that one config logs by name.
const MAX_NAMED: usize = 20;

/// The config for new sites. It outlives the tuner.
static IN_FORCE: RwLock<Option<Arc<Config>>> = RwLock::new(None);

/// Gives a new site its rule. This runs on a waiting thread, perhaps inside an allocator, so it
/// neither blocks nor allocates. A site that it has to skip gets its rule at the tuner's next tick.
fn on_new_site(site: &'static Site) {
    let Ok(in_force) = IN_FORCE.try_read() else {
        return;
    };
    let Some(config) = in_force.as_ref().filter(|it| !it.rules.is_empty()) else {
        return;
    };
    let mut buffer = Cursor::new([0; 1024]);
    if write!(buffer, "{}", site.label()).is_ok()
        && let Ok(label) = str::from_utf8(&buffer.get_ref()[..buffer.position() as usize])
    {
        set_rule(config, site, label);
    }
}

fn set_rule(config: &Config, site: &Site, label: &str) {
    let mut rule = spinpark_core::Rule::default();
    match config.rule_for(label, site.kind()).map(|it| it.action) {
        Some(Action::Spin(spin)) => rule.spin = Some(spin),
        Some(Action::Mode(mode)) => rule.mode = Some(mode),
        None => {}
    }
    site.set_rule(rule);
}

pub(super) struct Settings {
    pub config: Arc<Config>,
    watch: Option<Watch>,
    status: ConfigStatus,
    /// The rules that have matched no site, by their place in the config.
    unmatched: Vec<usize>,
    report_at: Option<Duration>,
}

impl Settings {
    pub fn new(config: Config, watch: Option<Watch>) -> Self {
        let mut settings = Self {
            config: Arc::default(),
            watch,
            status: ConfigStatus::default(),
            unmatched: Vec::new(),
            report_at: None,
        };
        control::set_site_hook(on_new_site);
        settings.enforce(Duration::ZERO, config);
        settings
    }

    /// Follows the file.
    pub fn poll(&mut self, now: Duration) {
        match self.watch.as_mut().and_then(Watch::poll) {
            Some(Ok(config)) => {
                self.enforce(now, config);
                self.status.reloads += 1;
                self.status.rejected = false;
            }
            Some(Err(error)) => {
                tracing::error!(%error, "config rejected; the previous one stays in force");
                self.status.failed_reloads += 1;
                self.status.rejected = true;
            }
            None => {}
        }
        if self.report_at.take_if(|at| now >= *at).is_some() {
            self.report_unmatched();
        }
    }

    /// Gives a site its rule.
    pub fn apply_to(&mut self, site: &Site) {
        let (label, rules) = (site.label().to_string(), &self.config.rules);
        set_rule(&self.config, site, &label);
        self.unmatched
            .retain(|&rule| !rules[rule].matches(&label, site.kind()));
    }

    pub fn status(&self) -> ConfigStatus {
        ConfigStatus {
            unmatched_rules: self.unmatched.len(),
            ..self.status
        }
    }

    fn enforce(&mut self, now: Duration, config: Config) {
        self.config = Arc::new(config);
        // The write waits for hooks that hold the old config, so none of them overwrites what the
        // loop below sets. `_old` is freed after the lock is released.
        let _old = IN_FORCE
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .replace(self.config.clone());
        control::set_mode(self.config.mode);
        control::set_max_spin(self.config.limits.max_spin);
        self.unmatched = (0..self.config.rules.len()).collect();
        self.report_at = Some(now + GRACE);
        spinpark_core::sites().for_each(|site| self.apply_to(site));
        tracing::info!(
            mode = %control::mode(),
            max_spin = ?self.config.limits.max_spin,
            rules = self.config.rules.len(),
            "config in force",
        );
        for warning in self.config.warnings().iter().take(MAX_NAMED) {
            tracing::warn!(warning, "a rule cannot work as written");
        }
    }

    fn report_unmatched(&self) {
        for &index in self.unmatched.iter().take(MAX_NAMED) {
            let (rule, pattern) = (index + 1, self.config.rules[index].pattern.as_str());
            tracing::warn!(rule, pattern, "this rule has matched no site so far");
        }
        if let Some(count @ 1..) = self.unmatched.len().checked_sub(MAX_NAMED) {
            tracing::warn!(count, "further rules have matched no site so far");
        }
    }
}
