//! The name, type and meaning of each metric.

/// One metric, with all its series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Family {
    pub name: &'static str,
    pub shape: Shape,
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Counter,
    Gauge,
    Histogram,
}

macro_rules! families {
    ($($constant:ident: $shape:ident $name:literal $help:literal;)*) => {
        $(pub(super) const $constant: Family = Family {
            name: concat!("spinpark_", $name),
            shape: Shape::$shape,
            help: $help,
        };)*
    };
}

families! {
    WAITS: Counter "waits_total" "Waits that did not succeed at once, by how they ended.";
    WAIT_TIME: Histogram "wait_seconds" "Length of waits, each up to its signal.";
    SPIN_YIELDS: Counter "spin_yields_total" "Normalized yields spent spinning, by how the wait ended.";
    SPIN_TIME: Counter "spin_seconds_total" "Time spent spinning, by how the wait ended.";
    BUDGET: Gauge "spin_budget_seconds" "The site's pinned or tuned spin budget.";
    BUDGET_CHANGES: Counter "budget_changes_total" "Times that the site's budget changed.";
    OLDEST_WAIT: Gauge "oldest_wait_seconds" "Age of the site's oldest wait in progress.";
    REASON: Gauge "site_reason" "1 for what decides how long the site spins.";

    MODE: Gauge "mode" "1 for the mode in force.";
    MAX_SPIN: Gauge "max_spin_seconds" "The limit on every spin.";
    SUSPENDED: Gauge "suspended" "1 while spinning is stopped for this reason.";
    PAUSE: Gauge "pause_seconds" "Time that one pause instruction takes on this CPU.";
    PARK_COST: Gauge "park_cost_seconds" "Round trip of a sleeping hand-off between two threads.";

    USABLE_CPUS: Gauge "usable_cpus" "CPUs on which at least one thread of the service may run.";
    QUOTA: Gauge "cpu_quota_cores" "The tightest cgroup CPU quota, or 0 with none.";
    THROTTLED: Counter "throttled_seconds_total" "Time for which a CPU quota held the process back.";
    RUN_QUEUE: Counter "run_queue_seconds_total" "Time that runnable threads waited for a CPU.";
    CPU_TIME: Counter "cpu_seconds_total" "CPU time used by the process.";
    SWITCHES: Counter "context_switches_total" "Context switches of the process.";

    TICKS: Counter "tuner_ticks_total" "Rounds of tuning.";
    START_TIME: Gauge "tuner_start_time_seconds" "Unix time at which the tuner started.";
    UPTIME: Gauge "tuner_uptime_seconds" "Time since the tuner started.";
    RELOADS: Counter "config_reloads_total" "Changes of the config file, by result.";
    CONFIG_VALID: Gauge "config_valid" "0 while the config file on disk is rejected.";
    UNMATCHED: Gauge "config_unmatched_rules" "Rules in force that match no site.";
}
