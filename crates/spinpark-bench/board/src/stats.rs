//! Medians with error bars.

use fastrand::Rng;

const RESAMPLES: usize = 200;

/// A positive figure, and how far off it may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub value: f64,
    /// Two standard errors of the logarithm, so 0.05 is about ±5%. Infinite for a lone sample.
    pub error: f64,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The median of every process's samples, or `None` if there are none.
    ///
    /// Samples from one process share its memory layout and its learned state, so the bootstrap
    /// draws processes first, and then samples within each.
    pub fn of(processes: &[Vec<f64>]) -> Option<Self> {
        let processes: Vec<&[f64]> = processes
            .iter()
            .map(Vec::as_slice)
            .filter(|samples| !samples.is_empty())
            .collect();
        let all = processes.concat();
        let lone = all.len() == 1;
        let value = median(all)?;
        if lone {
            return Some(Self {
                value,
                error: f64::INFINITY,
            });
        }
        let mut rng = Rng::with_seed(0);
        let mut resample = || {
            let mut drawn = Vec::new();
            for _ in 0..processes.len() {
                let samples = processes[rng.usize(..processes.len())];
                drawn.extend((0..samples.len()).map(|_| samples[rng.usize(..samples.len())]));
            }
            median(drawn).map_or(0.0, |median| (median / value).ln())
        };
        let variance = (0..RESAMPLES).map(|_| resample().powi(2)).sum::<f64>() / RESAMPLES as f64;
        Some(Self {
            value,
            error: 2.0 * variance.sqrt(),
        })
    }

    pub fn over(self, divisor: Self) -> Self {
        Self {
            value: self.value / divisor.value,
            error: self.error.hypot(divisor.error),
        }
    }

    /// Whether `other` lies outside the error bar.
    pub fn differs_from(self, other: f64) -> bool {
        (self.value / other).ln().abs() > self.error
    }

    /// The ends of the error bar.
    pub fn bounds(self) -> (f64, f64) {
        (self.value / self.error.exp(), self.value * self.error.exp())
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_of_none_odd_and_even() {
        assert_eq!(median(vec![]), None);
        assert_eq!(median(vec![9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), Some(3.0));
        assert_eq!(Estimate::of(&[vec![], vec![]]), None);
    }

    #[test]
    fn a_lone_sample_proves_nothing() {
        assert!(!Estimate::of(&[vec![5.0]]).unwrap().differs_from(5e6));
    }

    #[test]
    fn processes_that_disagree_widen_the_error() {
        let apart = Estimate::of(&[vec![50.0; 9], vec![100.0; 9], vec![200.0; 9]]).unwrap();
        let alike = Estimate::of(&vec![[50.0, 100.0, 200.0].repeat(3); 3]).unwrap();
        assert_eq!((apart.value, alike.value), (100.0, 100.0));
        assert!(apart.error > 1.5 * alike.error, "{apart:?} {alike:?}");
    }

    #[test]
    fn the_error_bar_usually_covers_the_truth() {
        let mut rng = Rng::with_seed(1);
        let mut noise = || 0.9 + 0.2 * rng.f64();
        let mut trial = || {
            let mut process = || {
                let level = 100.0 * noise();
                (0..3).map(|_| level * noise()).collect()
            };
            Estimate::of(&[process(), process(), process()]).unwrap()
        };
        let trials: Vec<_> = (0..100).map(|_| trial()).collect();
        let excluding = |truth| {
            trials
                .iter()
                .filter(|estimate| estimate.differs_from(truth))
                .count()
        };
        assert!(excluding(100.0) <= 15, "{}", excluding(100.0));
        assert!(excluding(130.0) >= 90, "{}", excluding(130.0));
    }
}
