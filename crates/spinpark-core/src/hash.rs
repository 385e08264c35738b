//! Fibonacci hashing, for the two fixed tables.

/// Mixes `value` so that its high bits depend on all of it.
#[inline]
pub(crate) fn mix(value: u64) -> u64 {
    value.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// The place of `value` in a table of `size` entries.
#[inline]
pub(crate) fn spread(value: u64, size: usize) -> usize {
    (((mix(value) >> 32) * size as u64) >> 32) as usize
}
