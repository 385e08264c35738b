//! A switch that turns on at once and off after a calm, without flapping.

use std::time::Duration;

/// The calm that ends a suspension: two looks at the host, less their jitter.
const HOLD: Duration = Duration::from_millis(900);

/// Pressure that returns this soon after a release was probably caused by the release.
const RELAPSE: Duration = Duration::from_secs(2);

/// The hold doubles at most this many times, to about half a minute.
const MAX_DOUBLINGS: u32 = 5;

/// Stopping spinning can itself remove the pressure that called for it. So when releases keep
/// bringing the pressure back, each next release waits twice as long.
#[derive(Debug, Default)]
pub(super) struct Latch {
    /// The latest time of pressure, while the latch is on.
    pressed: Option<Duration>,
    released: Option<Duration>,
    relapses: u32,
}

impl Latch {
    pub fn is_on(&self) -> bool {
        self.pressed.is_some()
    }

    pub fn update(&mut self, now: Duration, pressure: bool) {
        match (self.pressed, pressure) {
            (Some(_), true) => self.pressed = Some(now),
            (None, true) => {
                let relapse = self.released.is_some_and(|at| now - at < RELAPSE);
                self.relapses = if relapse { self.relapses + 1 } else { 0 };
                self.pressed = Some(now);
            }
            (Some(at), false) if now - at >= self.hold() => {
                self.pressed = None;
                self.released = Some(now);
            }
            (_, false) => {}
        }
    }

    /// Forgets past relapses, because the terms under which they happened have changed.
    pub fn forgive(&mut self) {
        self.released = None;
        self.relapses = 0;
    }

    fn hold(&self) -> Duration {
        // One relapse may be chance.
        HOLD * (1 << self.relapses.saturating_sub(1).min(MAX_DOUBLINGS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(100);

    /// Presses once, `after` the last release. Gives the time until the next, in holds.
    fn press(latch: &mut Latch, now: &mut Duration, after: Duration) -> f64 {
        *now += after;
        let pressed = *now;
        latch.update(pressed, true);
        while latch.is_on() && *now - pressed < 100 * HOLD {
            *now += STEP;
            latch.update(*now, false);
        }
        (*now - pressed).div_duration_f64(HOLD)
    }

    #[test]
    fn relapses_double_the_hold_up_to_a_limit_and_a_long_calm_resets_it() {
        let (mut latch, mut now) = (Latch::default(), Duration::ZERO);
        let holds = [(); 8].map(|()| press(&mut latch, &mut now, RELAPSE - STEP));
        assert_eq!(holds, [1.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 32.0]);
        assert_eq!(press(&mut latch, &mut now, RELAPSE), 1.0);
    }

    #[test]
    fn forgiven_relapses_do_not_count() {
        let (mut latch, mut now) = (Latch::default(), Duration::ZERO);
        let holds = [(); 3].map(|()| press(&mut latch, &mut now, STEP));
        latch.forgive();
        assert_eq!([(); 3].map(|()| press(&mut latch, &mut now, STEP)), holds);
    }
}
