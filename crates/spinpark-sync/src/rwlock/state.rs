//! The reader-writer lock's state word.
//!
//! ```text
//! | turns (16) | readers (37, signed) | writes (5) | REBIAS | BIASED | DRAINING | PARKED | UPGRADABLE | WRITER |
//! ```

/// A writer holds the lock, or will once the readers have left. It keeps new readers out.
pub(super) const WRITER: u64 = 1;
/// An upgradable reader holds the lock. It is not among the counted readers.
pub(super) const UPGRADABLE: u64 = 1 << 1;
/// Whoever gives up `WRITER` or `UPGRADABLE` must call at the queue. Written under the queue's
/// lock. Wrongly set, it costs one visit.
pub(super) const PARKED: u64 = 1 << 2;
/// The last reader to leave must wake the writer. Wrongly set, it costs one visit.
pub(super) const DRAINING: u64 = 1 << 3;
/// Slots may hold readers. With `WRITER`, it means that the writer has yet to sweep them.
pub(super) const BIASED: u64 = 1 << 4;
/// `BIASED` returns when the writer leaves.
pub(super) const REBIAS: u64 = 1 << 5;

const WRITE: u64 = 1 << 6;
/// Writes since a reader last reviewed the bias. It saturates.
pub(super) const WRITES: u64 = READER - WRITE;
pub(super) const READER: u64 = 1 << 11;
pub(super) const READERS: u64 = TURN - READER;
/// Counts entries into a lock that was free. It is a hint, so a borrow from it does no harm.
pub(super) const TURN: u64 = 1 << 48;

/// The counted readers. Below zero, readers that came in by a slot have left by the count.
#[inline]
pub(super) fn readers(state: u64) -> i64 {
    (state << READERS.leading_zeros()).cast_signed() >> (64 - READERS.count_ones())
}

#[inline]
pub(super) fn writes(state: u64) -> u64 {
    (state & WRITES) / WRITE
}

#[inline]
pub(super) fn turns(state: u64) -> u16 {
    (state / TURN) as u16
}

/// Whether a writer holds the lock, rather than waits for readers. Only that writer can end this.
#[inline]
pub(super) fn is_exclusive(state: u64) -> bool {
    state & (WRITER | BIASED | READERS) == WRITER
}

/// The state after `holder`, which is `WRITER` or `UPGRADABLE`, has come in.
#[inline]
pub(super) fn entered(state: u64, holder: u64) -> u64 {
    let counts = holder == WRITER && state & WRITES != WRITES;
    state.wrapping_add(holder + TURN + if counts { WRITE } else { 0 })
}

/// The state after `holder`, which is `WRITER` or `UPGRADABLE`, has left.
#[inline]
pub(super) fn left(state: u64, holder: u64) -> u64 {
    let bias = if state & REBIAS != 0 { BIASED } else { 0 };
    state & !(holder | DRAINING | REBIAS) | bias
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_signed_and_leaves_the_flags_alone() {
        for count in [-64_i64, -1, 0, 1, 1 << 35] {
            let state = (7 * TURN + WRITES + BIASED).wrapping_add_signed(count * READER as i64);
            assert_eq!(readers(state), count);
            assert_eq!(state % READER, WRITES + BIASED);
        }
    }

    #[test]
    fn writes_saturate() {
        let state = (0..100).fold(0, |state, _| left(entered(state, WRITER), WRITER));
        assert_eq!((writes(state), readers(state), turns(state)), (31, 0, 100));
    }
}
