//! A wait histogram as Prometheus holds it.

use std::array;

use anyhow::{Result, bail};
use spinpark_core::histogram::{BOUNDS, BUCKETS, Histogram, bucket_of};

/// For each of spinpark's bounds, how many waits were no longer. Rates make the counts fractional.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buckets([f64; BUCKETS]);

impl Buckets {
    /// Records the value of the series with this `le` label. The order of calls does not matter,
    /// and a bucket that is never set holds no waits.
    pub fn set(&mut self, le: &str, count: f64) -> Result<()> {
        let nanos = match le.parse::<f64>() {
            Ok(seconds) if seconds >= 0.0 => (seconds * 1e9).round() as u64,
            _ => bail!("le={le:?} is not a time"),
        };
        for total in &mut self.0[bucket_of(nanos)..] {
            *total = total.max(count);
        }
        Ok(())
    }

    /// The number of waits.
    pub fn total(&self) -> f64 {
        self.0[BUCKETS - 1]
    }

    /// The waits in each bucket alone.
    pub fn counts(&self) -> [f64; BUCKETS] {
        array::from_fn(|index| self.0[index] - self.below(index))
    }

    /// The same waits in the form that the budget rule takes.
    pub fn histogram(&self) -> Histogram {
        let counts = self.counts().map(|count| count.round() as u64);
        Histogram { counts }
    }

    /// A bucket's upper bound in seconds. The last has none.
    pub fn bound(index: usize) -> Option<f64> {
        BOUNDS.get(index).map(|&nanos| nanos as f64 / 1e9)
    }

    /// The waits counted after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut floor = 0.0;
        Self(array::from_fn(|index| {
            floor = f64::max(floor, self.0[index] - earlier.0[index]);
            floor
        }))
    }

    /// The wait, in seconds, that a share `q` of waits did not exceed, interpolated as PromQL's
    /// `histogram_quantile` does.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        let rank = q * self.total();
        let index = self.0.iter().position(|&n| n > 0.0 && n >= rank)?;
        let low = index.checked_sub(1).and_then(Self::bound).unwrap_or(0.0);
        let high = Self::bound(index).unwrap_or(low);
        let below = self.below(index);
        Some(low + (high - low) * (rank - below) / (self.0[index] - below))
    }

    fn below(&self, index: usize) -> f64 {
        index.checked_sub(1).map_or(0.0, |last| self.0[last])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_buckets_in_any_order_and_spelling_give_the_same_quantiles() {
        let mut buckets = Buckets::default();
        assert_eq!(buckets.quantile(0.5), None);
        for (le, count) in [("+Inf", 100.0), ("2e-06", 90.0), ("0.000001", 10.0)] {
            buckets.set(le, count).unwrap();
        }
        assert_eq!(buckets.counts()[..5], [0.0, 0.0, 10.0, 80.0, 0.0]);
        assert!((buckets.quantile(0.5).unwrap() - 1.5e-6).abs() < 1e-12);
        assert_eq!(buckets.quantile(0.99), Buckets::bound(BUCKETS - 2));
    }
}
