//! One waiter in the queue. The node lives on the waiting thread's stack or in the waiting future.

use std::cell::Cell;
use std::marker::PhantomPinned;
use std::ptr::NonNull;
use std::task::Waker;
use std::time::Instant;

use super::{Key, Token, Waiter};
use crate::sys::atomic::AtomicU32;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::{self, UnsafeCell};

// The values of `Node::signal`.
const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
/// The waker has finished with the node, and its owner may read the claim and free it.
const RELEASED: u32 = 2;

/// A waker's decision to wake a node.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) token: Token,
    /// The clock at the signal.
    pub(crate) at: u64,
}

pub(crate) struct Node {
    pub(super) waiter: Waiter,
    /// Guarded by the lock of the bucket in which the node is linked. Between a thread's claim and
    /// its release, they belong to whoever claimed it.
    pub(super) links: Links,
    /// Whether the node has left the line in which its owner put it. Guarded by the lock of that
    /// line's bucket, even after a thread's node has moved to another.
    pub(super) claimed: Cell<bool>,
    /// Guarded like `links`; the owner's once the node is released.
    claim: UnsafeCell<Claim>,
    /// A task's waker. Guarded by the bucket's lock while the node is linked.
    waker: UnsafeCell<Option<Waker>>,
    /// What a thread sleeps on.
    signal: AtomicU32,
    _pinned: PhantomPinned,
}

pub(super) struct Links {
    pub(super) key: Cell<Key>,
    pub(super) next: Cell<Option<NodeRef>>,
    pub(super) previous: Cell<Option<NodeRef>>,
    /// Used by the first node of a line only.
    pub(super) children: [Cell<Option<NodeRef>>; 2],
}

impl Node {
    pub(crate) fn new(key: Key, waiter: Waiter, waker: Option<Waker>) -> Node {
        Node {
            waiter,
            links: Links {
                key: Cell::new(key),
                next: Cell::new(None),
                previous: Cell::new(None),
                children: Default::default(),
            },
            claimed: Cell::new(false),
            claim: UnsafeCell::new(Claim { token: 0, at: 0 }),
            waker: UnsafeCell::new(waker),
            signal: AtomicU32::new(AWAKE),
            _pinned: PhantomPinned,
        }
    }

    /// The claim, once the waker has finished with the node.
    #[inline]
    pub(crate) fn released(&self) -> Option<Claim> {
        // Acquire: with the swap in `release`, this shows the claim and all that the waker did.
        let released = self.signal.load(Acquire) == RELEASED;
        // SAFETY: no other thread touches a released node.
        released.then(|| self.claim.with(|claim| unsafe { *claim }))
    }

    /// Sleeps until the node is released, or until the deadline.
    pub(crate) fn sleep(&self, deadline: Option<Instant>) -> Option<Claim> {
        // If this fails, the node is released or has been marked by an earlier call.
        let _ = self
            .signal
            .compare_exchange(AWAKE, ASLEEP, Relaxed, Relaxed);
        loop {
            let claim = self.released();
            if claim.is_some() || !sys::sleep(&self.signal, ASLEEP, deadline) {
                return claim;
            }
        }
    }
}

/// A node that its owner cannot free, because it is linked under a lock that we hold, or because we
/// have claimed it and not yet released it. Whoever holds one may touch its guarded fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NodeRef(NonNull<Node>);

// SAFETY: the right to touch the node passes between threads with the bucket's lock.
unsafe impl Send for NodeRef {}

impl NodeRef {
    /// # Safety
    ///
    /// `node` must stay in place, and its owner must leave its guarded fields alone, for as long as
    /// the result or a copy of it is used.
    pub(super) unsafe fn new(node: &Node) -> NodeRef {
        NodeRef(NonNull::from(node))
    }

    pub(super) fn update_claim(self, update: impl FnOnce(&mut Claim)) {
        // SAFETY: a `NodeRef` has the right to the guarded fields.
        self.claim.with_mut(|claim| update(unsafe { &mut *claim }));
    }

    pub(super) fn swap_waker(self, new: Option<Waker>) -> Option<Waker> {
        // SAFETY: a `NodeRef` has the right to the guarded fields.
        self.waker.with_mut(|waker| unsafe { waker.replace(new) })
    }

    /// Gives the node back to its owner, and wakes it if it is a sleeping thread. No copy of `self`
    /// may be used afterwards.
    pub(super) fn release(self) {
        let signal = &raw const self.signal;
        // SAFETY: the node lives until this swap takes effect; `wake` accepts a dangling address.
        // Release pairs with the load in `released`.
        if unsafe { (*signal).swap(RELEASED, Release) } == ASLEEP {
            sys::wake(signal);
        }
    }
}

impl std::ops::Deref for NodeRef {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        // SAFETY: by the contract of `new`, the node is alive while a `NodeRef` to it is in use.
        unsafe { self.0.as_ref() }
    }
}
