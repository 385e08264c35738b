//! A task's place in a line.

use std::pin::Pin;
use std::task::Waker;

use super::{Arm, Condition, Place, Wait};
use crate::queue::{Claim, Key, Node, Queue, Token};

/// A task's place in a line, and its waker there. [`Waiting`](crate::Waiting) has one. Use it
/// directly only for a future that must be in line while it is not suspended.
///
/// Dropping it leaves the line without telling any condition.
#[derive(Default)]
pub struct Seat {
    /// Pinned. While it is `Some`, the node has been linked under the key and not withdrawn.
    linked: Option<(Key, Node)>,
}

// SAFETY: the node is touched only under its bucket's lock or after its release, whichever thread
// its owner is on, and a `Waker` is `Send`.
unsafe impl Send for Seat {}
// SAFETY: a shared reference reaches only the node's atomic, and its claim once that is fixed.
unsafe impl Sync for Seat {}

impl Seat {
    /// Whether it has been taken and not left. The task may have been woken since.
    #[inline]
    pub fn is_taken(&self) -> bool {
        self.linked.is_some()
    }

    /// The wake-up, if it has been delivered.
    #[inline]
    pub(super) fn released(&self) -> Option<Claim> {
        self.linked.as_ref().and_then(|(_, node)| node.released())
    }

    /// Arms `condition`, and joins its line unless that ends the wait.
    ///
    /// # Panics
    ///
    /// If the seat is taken.
    pub fn take<C: Condition>(
        self: Pin<&mut Self>,
        condition: &mut C,
        wait: &mut Wait,
        waker: &Waker,
    ) -> Arm<C::Output> {
        assert!(!self.is_taken());
        let key = condition.key();
        let mut waiter = wait.waiter(0, true);
        // Declared before the queue, so that if it is not needed it is dropped unlocked.
        let waker = waker.clone();
        let mut queue = Queue::lock(key);
        let place: Place = match condition.arm(&mut queue) {
            Arm::Wait(place) => place,
            ready => return ready,
        };
        waiter.want = place.want;
        // SAFETY: nothing is moved out.
        let linked = &mut unsafe { self.get_unchecked_mut() }.linked;
        let (_, node) = &*linked.insert((key, Node::new(key, waiter, Some(waker))));
        // SAFETY: the seat is pinned, and clears `linked` only once the node is ours again; its drop
        // sees to that too.
        unsafe { queue.link(key, node, place.at_front) };
        drop(queue);
        condition.queued();
        Arm::Wait(place)
    }

    /// Leaves the line if the task has been woken, and returns the token. Otherwise it makes sure that
    /// `waker` will hear of the wake-up.
    pub fn poll(self: Pin<&mut Self>, wait: &mut Wait, waker: &Waker) -> Option<Token> {
        let (key, node) = self.linked.as_ref()?;
        if node.released().is_none() {
            let waker = waker.clone();
            // SAFETY: by the invariant of `linked`.
            let (old_waker, waits) = unsafe { Queue::lock(*key).renew_waker(node, waker) };
            drop(old_waker);
            if waits {
                return None;
            }
        }
        self.leave(wait, |_| {})
    }

    /// Leaves the line. If the task had been woken, this times `wait` to that signal and returns the
    /// token. If it was still waiting, `unwoken` is called with the queue locked.
    pub fn leave(
        self: Pin<&mut Self>,
        wait: &mut Wait,
        unwoken: impl FnOnce(&mut Queue),
    ) -> Option<Token> {
        // SAFETY: `vacate` moves the node only once it is ours again.
        let claim = unsafe { self.get_unchecked_mut() }.vacate(unwoken)?;
        wait.signalled_at(claim.at);
        Some(claim.token)
    }

    fn vacate(&mut self, unwoken: impl FnOnce(&mut Queue)) -> Option<Claim> {
        let (key, node) = self.linked.as_ref()?;
        let mut queue = node.released().is_none().then(|| Queue::lock(*key));
        // SAFETY: by the invariant of `linked`, which is cleared below before anything can panic.
        let withdrawn = queue
            .as_mut()
            .is_some_and(|queue| unsafe { queue.withdraw(node) });
        let claim = node.released();
        // The node is ours again, and may move. Its waker is dropped last, outside the lock.
        let _node = self.linked.take();
        if let Some(mut queue) = queue.filter(|_| withdrawn) {
            unwoken(&mut queue);
        }
        claim
    }
}

impl Drop for Seat {
    #[inline]
    fn drop(&mut self) {
        if self.is_taken() {
            self.vacate(|_| {});
        }
    }
}
