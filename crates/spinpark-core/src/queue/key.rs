//! What a waiter waits on.

/// Names one line of waiters: an address, and a lane for primitives that need several lines.
///
/// All lanes of an address share one lock. Two live primitives must not share an address, so take
/// it from a field that is not zero-sized and that no other primitive contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub(crate) address: usize,
    pub(super) lane: u8,
}

impl Key {
    /// The mutex's own lane. It may be woken after its memory has a new owner, so its waiters must
    /// take any wake-up as "look again".
    pub const MUTEX_LANE: u8 = u8::MAX - 1;

    /// A blocking job's own lane, for the same reason.
    pub const JOB_LANE: u8 = u8::MAX - 2;

    /// The condition variable's own lane, in which no task can have been leaked.
    pub const CONDVAR_LANE: u8 = u8::MAX - 3;

    /// The async locks' own lane, so that a future leaked there takes nothing from a later primitive
    /// of another type.
    pub const PERMIT_LANE: u8 = u8::MAX - 4;

    /// The lane of tasks that have been woken and whose wakers are yet to be called.
    pub(super) const TICKET_LANE: u8 = u8::MAX;

    /// Lane zero of the address of `word`.
    #[inline]
    pub fn of<T>(word: &T) -> Key {
        Key {
            address: std::ptr::from_ref(word).addr(),
            lane: 0,
        }
    }

    /// Another lane of the same address.
    #[inline]
    pub fn lane(self, lane: u8) -> Key {
        assert_ne!(lane, Key::TICKET_LANE);
        Key { lane, ..self }
    }

    /// The turns to take in a bucket's tree, from the highest bit down.
    #[inline]
    pub(super) fn path(self) -> u64 {
        // Keys in one bucket agree in the top bits of the hash that chose it, so mix once more.
        let hash = crate::hash::mix(self.address as u64);
        crate::hash::mix(hash ^ hash >> 29 ^ u64::from(self.lane))
    }
}
