//! A site's counters, and the figures derived from them.

use spinpark_core::Class;

use super::Buckets;

/// What happened at a site over some time. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// Waits that ended while spinning.
    pub spun: f64,
    /// Waits that ended after a park.
    pub parked: f64,
    /// Waits that gave up.
    pub timed_out: f64,
    /// The total length of the waits, each up to its signal.
    pub waited: f64,
    /// Spin time of the waits that ended while spinning.
    pub useful_spin: f64,
    /// Spin time of the others.
    pub wasted_spin: f64,
    /// The waits by length.
    pub buckets: Buckets,
}

impl Counts {
    /// The number of waits.
    pub fn waits(&self) -> f64 {
        self.spun + self.parked + self.timed_out
    }

    /// The time that waiting took from useful work: the waits, and a wake-up after each park.
    /// An idle thread had no work until its signal, so it loses only the wake-ups.
    pub fn lost(&self, class: Class, park_cost: f64) -> f64 {
        let wake_ups = self.parked * park_cost;
        match class {
            Class::Idle => wake_ups,
            Class::Lock | Class::Work => wake_ups + self.waited,
        }
    }

    /// What has been counted after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let gain = |field: fn(&Self) -> f64| (field(self) - field(earlier)).max(0.0);
        Self {
            spun: gain(|counts| counts.spun),
            parked: gain(|counts| counts.parked),
            timed_out: gain(|counts| counts.timed_out),
            waited: gain(|counts| counts.waited),
            useful_spin: gain(|counts| counts.useful_spin),
            wasted_spin: gain(|counts| counts.wasted_spin),
            buckets: self.buckets.since(&earlier.buckets),
        }
    }
}
