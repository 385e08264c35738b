//! The modes, and the reasons why a site spins as it does.

use std::fmt;

/// How much CPU a wait may spend to save time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Spin for about what parking would cost.
    #[default]
    Balanced,
    /// Spend CPU for speed, within the limits.
    Latency,
    /// Park at once, and keep measuring.
    Off,
}

impl Mode {
    /// Every mode, in the order of its discriminant.
    pub const ALL: [Mode; 3] = [Mode::Balanced, Mode::Latency, Mode::Off];

    /// The name used in the config file, in `SPINPARK_MODE` and in metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Mode::Balanced => "balanced",
            Mode::Latency => "latency",
            Mode::Off => "off",
        }
    }

    /// The mode called `name`, whatever its case and the white space around it.
    pub fn from_name(name: &str) -> Option<Mode> {
        let name = name.trim();
        Mode::ALL
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(name))
    }

    /// Packs an optional mode for an atomic byte, with `None` as zero.
    pub(crate) fn pack(mode: Option<Mode>) -> u8 {
        mode.map_or(0, |mode| mode as u8 + 1)
    }

    #[inline]
    pub(crate) fn unpack(byte: u8) -> Option<Mode> {
        // Every wait comes here, and a match needs no table in memory.
        match byte {
            1 => Some(Mode::Balanced),
            2 => Some(Mode::Latency),
            3 => Some(Mode::Off),
            _ => None,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A state of the host that stops spinning, at pinned sites too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suspension {
    /// The process may use one CPU only, so whoever we wait for cannot be running.
    OneCpu,
    /// The process is running into its CPU quota. Hand-offs go on spinning while that takes less CPU
    /// than their parks would.
    Throttled,
    /// Runnable threads are queueing for a CPU.
    Crowded,
    /// Spins that ended in a park anyway have used up their allowance.
    Wasteful,
}

impl Suspension {
    /// Every suspension, in the order of its discriminant.
    pub const ALL: [Suspension; 4] = [
        Suspension::OneCpu,
        Suspension::Throttled,
        Suspension::Crowded,
        Suspension::Wasteful,
    ];

    /// The name used in metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Suspension::OneCpu => "one_cpu",
            Suspension::Throttled => "throttled",
            Suspension::Crowded => "crowded",
            Suspension::Wasteful => "wasteful",
        }
    }
}

/// What decides how long a site spins at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The site's own waits.
    Learned,
    /// A rule in the config.
    Pinned,
    /// Mode `off`.
    Off,
    /// The host.
    Suspended(Suspension),
}

impl Reason {
    /// Every reason.
    pub const ALL: [Reason; 7] = [
        Reason::Learned,
        Reason::Pinned,
        Reason::Off,
        Reason::Suspended(Suspension::OneCpu),
        Reason::Suspended(Suspension::Throttled),
        Reason::Suspended(Suspension::Crowded),
        Reason::Suspended(Suspension::Wasteful),
    ];

    /// The name used in metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Reason::Learned => "learned",
            Reason::Pinned => "pinned",
            Reason::Off => "off",
            Reason::Suspended(suspension) => suspension.name(),
        }
    }
}
