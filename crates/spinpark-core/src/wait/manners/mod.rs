//! How threads share a busy lock when they cannot all run ([`give_way`]), or may not spin ([`nap`]).
//!
//! Both rules are for locks that [allow overtaking](Condition::allows_overtaking), and steer speed
//! and fairness only, so all accesses are `Relaxed`. To the lock's protocol, a thread that follows
//! them is a spinner that has lost its CPU. Their thread-locals have no destructors, so they work
//! while a thread exits and inside an allocator.

pub(super) mod give_way;
pub(super) mod nap;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::patience::turns_of;
use super::{Condition, Wait, leaves_time_for};
use crate::queue::Key;
use crate::{hash, sys};

/// By a hash of the lock's address, the threads that have left their CPU in a wait for it and not yet
/// run again. Locks that share a counter give way a little more often than they need to.
static ABSENT: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];

#[inline]
fn absent(key: Key) -> &'static AtomicU32 {
    &ABSENT[hash::spread(key.address as u64, ABSENT.len())]
}

#[inline]
fn apply_to(condition: &impl Condition) -> bool {
    !cfg!(spinpark_loom) && condition.allows_overtaking()
}

fn between(start: u64, end: u64) -> Duration {
    Duration::from_nanos(end.saturating_sub(start))
}

/// The time for which a waiting thread is off its CPU, in the line or outside it.
pub(super) struct Absence {
    turns: Option<u16>,
    /// Where the rules apply: the counter that this thread has raised, and the clock at the start.
    counted: Option<(&'static AtomicU32, u64)>,
}

impl Absence {
    #[inline]
    pub(super) fn begin(wait: &mut Wait, condition: &impl Condition) -> Absence {
        wait.park();
        let counted = apply_to(condition).then(|| {
            let absent = absent(condition.key());
            absent.fetch_add(1, Relaxed);
            give_way::end_streak();
            (absent, sys::now())
        });
        Absence {
            turns: turns_of(condition),
            counted,
        }
    }

    /// `signal` is the clock at the wake-up call. Outside the line there is none, so the wait is timed
    /// to where the lock's turns put its first release, which is when the call would have come.
    #[inline]
    pub(super) fn end(self, wait: &mut Wait, condition: &impl Condition, signal: Option<u64>) {
        let after = turns_of(condition);
        wait.slept_through(self.turns, after);
        let first_release = self.counted.map(|(_, start)| {
            let turns = after.unwrap_or(0).wrapping_sub(self.turns.unwrap_or(0));
            let now = sys::now();
            nap::note_absence(condition.key(), turns, start, now);
            start + now.saturating_sub(start) / u64::from(turns.max(1))
        });
        if let Some(at) = signal.or(first_release) {
            wait.signalled_at(at);
        }
    }
}

impl Drop for Absence {
    #[inline]
    fn drop(&mut self) {
        if let Some((absent, _)) = self.counted {
            absent.fetch_sub(1, Relaxed);
        }
    }
}
