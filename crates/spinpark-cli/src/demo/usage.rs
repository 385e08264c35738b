//! What the process has used so far.

/// Totals over all threads, living or not.
#[derive(Clone, Copy)]
pub struct Usage {
    /// User and system time.
    pub cpu_seconds: f64,
    /// Voluntary and involuntary.
    pub context_switches: f64,
}

impl Usage {
    /// Asks the system.
    #[cfg(unix)]
    pub fn now() -> Option<Self> {
        use nix::sys::resource::{UsageWho, getrusage};
        use nix::sys::time::TimeValLike;

        let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
        let switches = usage.voluntary_context_switches() + usage.involuntary_context_switches();
        Some(Self {
            cpu_seconds: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
            context_switches: switches as f64,
        })
    }

    /// This system does not say.
    #[cfg(not(unix))]
    pub fn now() -> Option<Self> {
        None
    }
}
