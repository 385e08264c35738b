//! Wake-ups that were decided under a bucket's lock and are delivered after it is released.
//!
//! A claimed thread waits until it is released, so its node can go on a private list. A task cannot
//! be made to wait: the waker of one task may drop the future of the next. So only the first task's
//! waker is taken at once. The others move to a line of their own in the bucket, a *ticket*, where
//! their futures can still unlink them, and are fetched from there one at a time.

use std::task::Waker;

use super::bucket::Bucket;
use super::node::NodeRef;
use super::{Key, Token, Waiter};

/// Threads that have been taken out of their line, oldest first, and are still asleep.
///
/// Each is woken when it is dropped, unless a queue adopts it.
#[derive(Default)]
pub struct Sleepers {
    ends: Option<(NodeRef, NodeRef)>,
    len: usize,
}

impl Sleepers {
    pub(super) fn push(&mut self, node: NodeRef) {
        node.links.next.set(None);
        let first = self.ends.map_or(node, |(first, last)| {
            last.links.next.set(Some(node));
            first
        });
        self.ends = Some((first, node));
        self.len += 1;
    }
}

impl Iterator for Sleepers {
    type Item = Sleeper;

    #[inline]
    fn next(&mut self) -> Option<Sleeper> {
        let (first, last) = self.ends?;
        self.ends = first.links.next.get().map(|next| (next, last));
        self.len -= 1;
        Some(Sleeper(first))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Sleepers {}

impl Drop for Sleepers {
    #[inline]
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

/// One of [`Sleepers`]. Its wait can no longer time out.
pub struct Sleeper(NodeRef);

impl Sleeper {
    /// Who it is.
    pub fn waiter(&self) -> Waiter {
        self.0.waiter
    }

    /// Sets the token with which it will wake.
    pub fn set_token(&mut self, token: Token) {
        self.0.update_claim(|claim| claim.token = token);
    }

    pub(super) fn into_node(self) -> NodeRef {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Sleeper {
    #[inline]
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Delivers on drop.
#[derive(Default)]
pub(super) struct Wakeups {
    /// Declared first, so that threads are released before any waker can panic.
    pub(super) threads: Sleepers,
    pub(super) tasks: Tasks,
}

#[derive(Default)]
pub(super) struct Tasks {
    first: Option<Waker>,
    rest: Option<Ticket>,
}

impl Tasks {
    /// Adds a claimed and unlinked task that waited on `home`, whose bucket is locked.
    pub(super) fn push(&mut self, node: NodeRef, home: Key, bucket: &mut Bucket) {
        if self.first.is_none() {
            self.first = node.swap_waker(None);
            return node.release();
        }
        let ticket = self.rest.get_or_insert_with(|| {
            bucket.tickets = bucket.tickets.wrapping_add(1);
            Ticket {
                home,
                line: Key {
                    address: bucket.tickets,
                    lane: Key::TICKET_LANE,
                },
            }
        });
        bucket.lines.push(ticket.line, node, false);
    }
}

impl Drop for Tasks {
    #[inline]
    fn drop(&mut self) {
        // If a waker panics, the ticket's own drop delivers the rest.
        if let Some(waker) = self.first.take() {
            waker.wake();
            self.rest.iter().for_each(Ticket::deliver);
        }
    }
}

struct Ticket {
    home: Key,
    line: Key,
}

impl Ticket {
    fn next(&self) -> Option<Waker> {
        let bucket = Bucket::lock(self.home);
        let node = bucket.lines.first(self.line)?;
        bucket.lines.remove(node);
        let waker = node.swap_waker(None);
        node.release();
        waker
    }

    fn deliver(&self) {
        while let Some(waker) = self.next() {
            waker.wake();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.deliver();
        }
    }
}
