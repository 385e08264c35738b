//! The wait loop for a thread.

use std::time::{Duration, Instant};

use super::manners::{Absence, give_way, nap};
use super::os_yield::yield_on;
use super::patience::spin_on;
use super::{Arm, Condition, Wait};
use crate::queue::{Claim, Key, Node, Queue, Token};
use crate::{Caller, control};

/// The deadline `timeout` from now; none if that is too far off for the clock to express.
#[inline]
pub fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

#[inline]
pub(super) fn leaves_time_for(absence: Duration, deadline: Option<Instant>) -> bool {
    deadline.is_none_or(|deadline| deadline.saturating_duration_since(Instant::now()) > absence)
}

/// Blocks until `condition` yields its output, and records the wait at the caller's site. Returns
/// `None` only if the deadline passed, and then only after [`Condition::cancelled`].
///
/// Call it from a `#[cold]` function, after the fast path has failed.
#[inline]
pub fn wait<C: Condition>(
    condition: &mut C,
    caller: Caller,
    deadline: Option<Instant>,
) -> Option<C::Output> {
    let mut wait = Wait::without_budget(caller);
    wait.start_round();
    give_way::if_due(&mut wait, condition, deadline);
    loop {
        if let Some(deadline) = deadline {
            wait.end_by(deadline);
        }
        let awake =
            spin_on(&mut wait, condition).or_else(|| yield_on(&mut wait, condition, deadline));
        let output = match awake {
            Some(output) => Some(output),
            None => match park(&mut wait, condition, deadline) {
                Parked::Ready(output) => Some(output),
                Parked::Woken(token) => condition.woken(token),
                Parked::Napped => None,
                Parked::TimedOut => {
                    wait.time_out();
                    return None;
                }
            },
        };
        if output.is_some() {
            wait.finish_in_place();
            return output;
        }
        wait.resume();
    }
}

enum Parked<T> {
    Ready(T),
    Woken(Token),
    Napped,
    TimedOut,
}

#[inline(never)]
fn park<C: Condition>(
    wait: &mut Wait,
    condition: &mut C,
    deadline: Option<Instant>,
) -> Parked<C::Output> {
    if nap::if_due(wait, condition, deadline) {
        return Parked::Napped;
    }

    let key = condition.key();
    let mut waiter = wait.waiter(0, false);
    let mut queue = Queue::lock(key);
    let place = match condition.arm(&mut queue) {
        Arm::Ready(output) => return Parked::Ready(output),
        Arm::Wait(place) => place,
    };
    waiter.want = place.want;
    let node = Node::new(key, waiter, None);
    // SAFETY: `linked` is dropped before the node, and does not let go until the node is ours again.
    unsafe { queue.link(key, &node, place.at_front) };
    let mut linked = Linked {
        node: Some(&node),
        key,
        condition,
    };
    // This runs the wakers of any tasks that `arm` woke, and they may panic.
    drop(queue);
    linked.condition.queued();

    if place.spin
        && let Some(claim) = wait.spin(|| node.released())
    {
        linked.node = None;
        return Parked::Woken(claim.token);
    }
    let absence = Absence::begin(wait, linked.condition);
    let claim = node
        .sleep(deadline)
        .inspect(|_| linked.node = None)
        .or_else(|| linked.leave());
    claim.map_or(Parked::TimedOut, |claim| {
        control::note_wake_up(claim.at);
        absence.end(wait, linked.condition, Some(claim.at));
        Parked::Woken(claim.token)
    })
}

/// Keeps a thread's node from being freed while the queue can still reach it.
struct Linked<'a, C: Condition> {
    node: Option<&'a Node>,
    key: Key,
    condition: &'a mut C,
}

impl<C: Condition> Linked<'_, C> {
    /// Leaves the line. Returns the claim if a waker was first.
    fn leave(&mut self) -> Option<Claim> {
        let node = self.node.take()?;
        let mut queue = Queue::lock(self.key);
        // SAFETY: we linked the node under this key, and `take` makes this the only withdrawal.
        if unsafe { queue.withdraw(node) } {
            self.condition.cancelled(&mut queue);
            return None;
        }
        drop(queue);
        node.sleep(None)
    }
}

impl<C: Condition> Drop for Linked<'_, C> {
    fn drop(&mut self) {
        if let Some(claim) = self.leave() {
            self.condition.abandoned(claim.token);
        }
    }
}
