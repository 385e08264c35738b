//! A distribution of wait times, as plain data.

use std::ops::AddAssign;

/// The inclusive upper bounds of the buckets, in nanoseconds. They double through the range in
/// which a budget can lie, and quadruple beyond it.
pub const BOUNDS: [u64; 17] = [
    250,
    500,
    1_000,
    2_000,
    4_000,
    8_000,
    16_000,
    32_000,
    64_000,
    128_000,
    512_000,
    2_048_000,
    8_192_000,
    32_768_000,
    131_072_000,
    524_288_000,
    2_097_152_000,
];

/// The number of buckets: one for each bound, and one for all longer waits.
pub const BUCKETS: usize = BOUNDS.len() + 1;

/// The bucket that holds a wait of `nanos`.
#[inline]
pub fn bucket_of(nanos: u64) -> usize {
    BOUNDS.iter().take_while(|&&bound| bound < nanos).count()
}

/// How many waits fell in each bucket of [`BOUNDS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// The waits in each bucket alone; not cumulative.
    pub counts: [u64; BUCKETS],
}

impl Histogram {
    /// The number of waits.
    pub fn count(&self) -> u64 {
        self.counts
            .iter()
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The waits that came after `earlier`, a previous reading of the same histogram.
    pub fn since(&self, earlier: &Histogram) -> Histogram {
        let counts = std::array::from_fn(|i| self.counts[i].saturating_sub(earlier.counts[i]));
        Histogram { counts }
    }
}

impl AddAssign<&Histogram> for Histogram {
    fn add_assign(&mut self, other: &Histogram) {
        for (sum, &count) in self.counts.iter_mut().zip(&other.counts) {
            *sum = sum.saturating_add(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_own_bucket() {
        for (bucket, &bound) in BOUNDS.iter().enumerate() {
            assert_eq!(bucket_of(bound), bucket);
            assert_eq!(bucket_of(bound + 1), bucket + 1);
        }
        assert_eq!(bucket_of(0), 0);
        assert_eq!(bucket_of(u64::MAX), BUCKETS - 1);
    }
}
