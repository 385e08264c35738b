//! Whether the host is in a state in which spinning should stop.

use std::time::Duration;

use spinpark_core::Suspension;

use super::latch::Latch;
use crate::host::Signals;

/// A quota squeezes when the process is throttled, or is about to be.
struct Squeeze {
    /// Throttled for more than this share of the time, or
    throttled_share: f64,
    /// using more than this share of the quota.
    quota_share: f64,
}

const SQUEEZE_BEGINS: Squeeze = Squeeze {
    throttled_share: 0.005,
    quota_share: 0.9,
};
const SQUEEZE_LASTS: Squeeze = Squeeze {
    throttled_share: 0.0,
    quota_share: 0.8,
};

/// Run-queue delay below this share of the time is too little to judge by.
const LEAST_DELAY: f64 = 0.005;

/// A crowd needs both queueing and no CPU to spare. Delay alone proves nothing: the kernel counts
/// the latency of every wake-up as delay, so threads that park a lot show plenty on an empty machine.
struct Crowd {
    /// At least this much run-queue delay for each second of CPU time.
    delay_per_cpu_second: f64,
    /// Less than this share of the usable CPUs idle.
    idle_share: f64,
}

const CROWD_FORMS: Crowd = Crowd {
    delay_per_cpu_second: 0.25,
    idle_share: 0.1,
};
const CROWD_LASTS: Crowd = Crowd {
    delay_per_cpu_second: 0.1,
    idle_share: 0.2,
};

/// A process that has this share of its CPUs is its own crowd. If its threads are taking turns at
/// locks, and spinning there saves this many seconds of parking a second, stopping would only leave a
/// CPU idle at each turn.
const OWN_CROWD_SHARE: f64 = 0.75;
const OWN_CROWD_SAVING: f64 = 0.25;

#[derive(Debug, Default)]
pub(crate) struct Pressure {
    last: Option<(Duration, Signals)>,
    throttled: Latch,
    crowded: Latch,
    queueing: bool,
}

impl Pressure {
    /// `saved` is the time that spinning at locks and barriers has saved since the last look.
    pub fn observe(&mut self, now: Duration, signals: &Signals, saved: Duration) {
        let Some((then, before)) = self.last.replace((now, signals.clone())) else {
            return;
        };
        let rate = |after: Duration, before: Duration| {
            after.saturating_sub(before).div_duration_f64(now - then)
        };
        let cores_used = rate(signals.cpu_time, before.cpu_time);
        let throttled = rate(signals.throttled, before.throttled);
        let delay = rate(signals.run_queue, before.run_queue);

        if (signals.quota, &signals.cpus) != (before.quota, &before.cpus) {
            self.throttled.forgive();
            self.crowded.forgive();
        }

        let squeeze = match self.throttled.is_on() {
            true => SQUEEZE_LASTS,
            false => SQUEEZE_BEGINS,
        };
        // A quota that covers every usable CPU cannot run out.
        let binding = signals.quota.filter(|&it| it < signals.cpus.len() as f64);
        let near = binding.is_some_and(|quota| cores_used > squeeze.quota_share * quota);
        self.throttled
            .update(now, near || throttled > squeeze.throttled_share);

        let crowd = match self.crowded.is_on() {
            true => CROWD_LASTS,
            false => CROWD_FORMS,
        };
        self.queueing = delay > LEAST_DELAY.max(crowd.delay_per_cpu_second * cores_used);
        let full = signals.idle_share.is_some_and(|it| it < crowd.idle_share);
        let own = cores_used > OWN_CROWD_SHARE * signals.cpus.len() as f64;
        let pays = own && rate(saved, Duration::ZERO) > OWN_CROWD_SAVING;
        self.crowded.update(now, self.queueing && full && !pays);
    }

    /// Whether the next look at the host should include the idle share.
    pub fn wants_idle_share(&self) -> bool {
        self.queueing || self.crowded.is_on()
    }

    pub fn suspension(&self) -> Option<Suspension> {
        let (_, signals) = self.last.as_ref()?;
        if signals.cpus.len() == 1 {
            Some(Suspension::OneCpu)
        } else if self.throttled.is_on() {
            Some(Suspension::Throttled)
        } else {
            self.crowded.is_on().then_some(Suspension::Crowded)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::{TICK, TICKS_PER_LOOK};

    /// Half a second of a host with two CPUs: CPU time, run-queue delay and throttled time in
    /// milliseconds, and the idle share.
    type Look = (u64, u64, u64, f64);

    const QUIET: Look = (1, 0, 0, 0.99);
    const SPINNING: Look = (990, 6, 0, 0.0);
    const PARKING: Look = (400, 190, 0, 0.55);
    const CROWDED: Look = (480, 510, 0, 0.0);
    const THROTTLED: Look = (250, 740, 740, 0.75);

    struct Replay {
        now: Duration,
        signals: Signals,
        pressure: Pressure,
        saved: Duration,
    }

    impl Replay {
        fn new(quota: Option<f64>) -> Self {
            let signals = Signals {
                cpus: vec![0, 1],
                quota,
                ..Signals::default()
            };
            let (now, mut pressure) = (Duration::ZERO, Pressure::default());
            pressure.observe(now, &signals, Duration::ZERO);
            Self {
                now,
                signals,
                pressure,
                saved: Duration::ZERO,
            }
        }

        /// Plays the same look `times` times, and gives the suspension at the end.
        fn play(&mut self, look: Look, times: usize) -> Option<Suspension> {
            let (cpu_time, run_queue, throttled, idle) = look;
            for _ in 0..times {
                self.now += TICK * TICKS_PER_LOOK;
                self.signals.cpu_time += Duration::from_millis(cpu_time);
                self.signals.run_queue += Duration::from_millis(run_queue);
                self.signals.throttled += Duration::from_millis(throttled);
                self.signals.idle_share = self.pressure.wants_idle_share().then_some(idle);
                self.pressure.observe(self.now, &self.signals, self.saved);
            }
            self.pressure.suspension()
        }
    }

    #[test]
    fn a_busy_process_on_a_free_machine_is_left_alone() {
        let mut host = Replay::new(None);
        for look in [QUIET, SPINNING, PARKING, SPINNING] {
            for _ in 0..10 {
                assert_eq!(host.play(look, 1), None);
            }
        }
    }

    #[test]
    fn queueing_is_judged_against_cpu_time_and_only_then_is_idle_time_read() {
        let queues = |look: Look| {
            let mut host = Replay::new(None);
            host.play(look, 1);
            host.pressure.wants_idle_share()
        };
        assert!(queues((100, 30, 0, 0.0)) && queues((990, 300, 0, 0.0)));
        assert!(!queues((100, 20, 0, 0.0)) && !queues((990, 200, 0, 0.0)));
        assert!(!queues((1, 1, 0, 0.0)));
    }

    #[test]
    fn a_crowd_is_followed_both_ways_although_parking_shows_delay() {
        let mut host = Replay::new(None);
        assert_eq!(host.play(CROWDED, 2), Some(Suspension::Crowded));
        assert_eq!(host.play(PARKING, 1), Some(Suspension::Crowded));
        assert_eq!(host.play(CROWDED, 1), Some(Suspension::Crowded));
        assert_eq!(host.play(PARKING, 2), None);
    }

    #[test]
    fn a_process_is_its_own_crowd_only_if_spinning_at_its_locks_saves_little() {
        let oversubscribed = (980, 2_900, 0, 0.0);
        assert_eq!(
            Replay::new(None).play(oversubscribed, 2),
            Some(Suspension::Crowded)
        );
        let mut host = Replay::new(None);
        host.saved = Duration::from_secs(1);
        assert_eq!(host.play(oversubscribed, 10), None);
        assert_eq!(host.play(CROWDED, 1), Some(Suspension::Crowded));
    }

    #[test]
    fn throttling_is_followed_both_ways() {
        let mut host = Replay::new(Some(0.5));
        assert_eq!(host.play((200, 0, 0, 0.8), 4), None);
        assert_eq!(host.play(THROTTLED, 1), Some(Suspension::Throttled));
        let just_fits = (240, 0, 0, 0.76);
        assert_eq!(host.play(just_fits, 20), Some(Suspension::Throttled));
        host.signals.quota = Some(1.5);
        assert_eq!(host.play(just_fits, 2), None);
    }

    #[test]
    fn a_quota_that_is_about_to_run_out_counts_unless_it_cannot() {
        let nearly = Replay::new(Some(0.5)).play((235, 0, 0, 0.76), 1);
        assert_eq!(nearly, Some(Suspension::Throttled));
        assert_eq!(Replay::new(Some(2.0)).play(SPINNING, 10), None);
    }

    #[test]
    fn throttling_that_spinning_itself_causes_does_not_flap() {
        let mut host = Replay::new(Some(0.5));
        let mut throttled_looks = 0;
        for _ in 0..600 {
            let spinning = host.pressure.suspension().is_none();
            host.play(if spinning { THROTTLED } else { QUIET }, 1);
            throttled_looks += usize::from(spinning);
        }
        assert!((8..=16).contains(&throttled_looks), "{throttled_looks}");

        host.signals.quota = None;
        assert_eq!(host.play(QUIET, 2), None);
    }

    #[test]
    fn one_cpu_comes_first_and_goes_at_once() {
        let mut host = Replay::new(None);
        host.signals.cpus = vec![3];
        assert_eq!(host.play(QUIET, 1), Some(Suspension::OneCpu));
        host.signals.cpus = vec![3, 4];
        assert_eq!(host.play(QUIET, 1), None);
        host.signals.cpus = vec![4];
        assert_eq!(host.play(THROTTLED, 1), Some(Suspension::OneCpu));
    }
}
