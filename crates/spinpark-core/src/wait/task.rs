//! The wait loop for a task.

use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::patience::spin_on;
use super::{Arm, Condition, Wait};
use crate::Caller;
use crate::queue::{Claim, Key, Node, Queue};

/// A future that waits for a [`Condition`]: it attempts, spins within the site's budget, and then
/// suspends in the condition's line.
///
/// Dropping it is safe at any point: the condition hears [`cancelled`](Condition::cancelled) or
/// [`abandoned`](Condition::abandoned). After it has completed it may be polled again, for a new
/// wait. A first attempt that succeeds is not counted as a wait.
#[must_use = "futures do nothing unless polled"]
pub struct Waiting<C: Condition> {
    condition: C,
    caller: Caller,
    wait: Option<Wait>,
    /// Pinned. While it is `Some`, the node has been linked under the key and not withdrawn.
    linked: Option<(Key, Node)>,
}

// SAFETY: the node is touched only under its bucket's lock or after its release, whichever thread
// its owner is on, and a `Waker` is `Send`.
unsafe impl<C: Condition + Send> Send for Waiting<C> {}
// SAFETY: a shared reference reaches only the condition.
unsafe impl<C: Condition + Sync> Sync for Waiting<C> {}

impl<C: Condition> Waiting<C> {
    /// A wait that begins when it is first polled.
    #[inline]
    pub fn new(condition: C, caller: Caller) -> Waiting<C> {
        Waiting {
            condition,
            caller,
            wait: None,
            linked: None,
        }
    }

    /// The condition.
    #[inline]
    pub fn condition(&self) -> &C {
        &self.condition
    }

    /// The condition, which is not pinned.
    #[inline]
    pub fn condition_mut(self: Pin<&mut Self>) -> &mut C {
        // SAFETY: only `linked` is pinned.
        &mut unsafe { self.get_unchecked_mut() }.condition
    }

    /// Whether a wait has begun and not ended.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.wait.is_some()
    }

    /// Goes on with a wait that the caller began, in place of beginning one at the next poll.
    pub fn continue_wait(self: Pin<&mut Self>, wait: Wait) {
        // SAFETY: only `linked` is pinned.
        unsafe { self.get_unchecked_mut() }.wait = Some(wait);
    }

    /// Gives up the wait in progress, as dropping the future would.
    #[inline]
    pub fn cancel(self: Pin<&mut Self>) {
        // SAFETY: `leave` does not move the node.
        let this = unsafe { self.get_unchecked_mut() };
        if this.wait.is_some() {
            this.leave();
        }
    }

    #[cold]
    fn leave(&mut self) {
        if let Some(wait) = self.wait.take() {
            wait.time_out();
        }
        let Some((key, node)) = &self.linked else {
            return;
        };
        let mut queue = node.released().is_none().then(|| Queue::lock(*key));
        // SAFETY: by the invariant of `linked`, which is cleared below before anything can panic.
        let unwoken = queue
            .as_mut()
            .is_some_and(|queue| unsafe { queue.withdraw(node) });
        let claim = node.released();
        // The node is ours again, and may move. Its waker is dropped last, outside the lock.
        let _node = self.linked.take();
        if let Some(mut queue) = queue.filter(|_| unwoken) {
            self.condition.cancelled(&mut queue);
        } else if let Some(claim) = claim {
            self.condition.abandoned(claim.token);
        }
    }

    /// The claim on the linked node, or `None` after making sure that `waker` will hear of it.
    fn poll_node(key: Key, node: &Node, waker: &Waker) -> Option<Claim> {
        node.released().or_else(|| {
            let waker = waker.clone();
            // SAFETY: by the invariant of `linked`. A released node is not withdrawn again.
            let (old_waker, waits) = unsafe { Queue::lock(key).renew_waker(node, waker) };
            drop(old_waker);
            if waits { None } else { node.released() }
        })
    }

    #[cold]
    fn poll_slow(&mut self, waker: &Waker) -> Poll<C::Output> {
        let wait = self.wait.get_or_insert_with(|| Wait::begin(self.caller));
        let mut spun_claim = None;
        let output = loop {
            if let Some((key, node)) = &self.linked {
                let spun = spun_claim.take();
                let Some(claim) = spun.or_else(|| Self::poll_node(*key, node, waker)) else {
                    return Poll::Pending;
                };
                if spun.is_none() {
                    wait.signalled_at(claim.at);
                }
                // A released node may move. A waker left in it is dropped once the token is safe.
                let _node = self.linked.take();
                if let Some(output) = self.condition.woken(claim.token) {
                    break output;
                }
                wait.resume();
            }
            if let Some(output) = spin_on(wait, &mut self.condition) {
                break output;
            }

            let key = self.condition.key();
            let mut waiter = wait.waiter(0, true);
            // Declared before the queue, so that if it is not needed it is dropped unlocked.
            let waker = waker.clone();
            let mut queue = Queue::lock(key);
            let place = match self.condition.arm(&mut queue) {
                Arm::Ready(output) => break output,
                Arm::Wait(place) => place,
            };
            waiter.want = place.want;
            let (_, node) = &*self
                .linked
                .insert((key, Node::new(key, waiter, Some(waker))));
            // SAFETY: `self` is pinned, and clears `linked` only once the node is ours again; its
            // drop sees to that too.
            unsafe { queue.link(key, node, place.at_front) };
            drop(queue);
            self.condition.queued();

            spun_claim = place.spin.then(|| wait.spin(|| node.released())).flatten();
            if spun_claim.is_none() {
                wait.park();
                return Poll::Pending;
            }
        };
        if let Some(wait) = self.wait.take() {
            wait.finish();
        }
        Poll::Ready(output)
    }
}

impl<C: Condition> Future for Waiting<C> {
    type Output = C::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<C::Output> {
        // SAFETY: nothing below moves a node that the queue can reach.
        let this = unsafe { self.get_unchecked_mut() };
        if this.wait.is_none()
            && let Some(output) = this.condition.attempt()
        {
            return Poll::Ready(output);
        }
        this.poll_slow(context.waker())
    }
}

impl<C: Condition> Drop for Waiting<C> {
    #[inline]
    fn drop(&mut self) {
        if self.wait.is_some() {
            self.leave();
        }
    }
}
