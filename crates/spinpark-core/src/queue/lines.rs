//! The lines of waiters in one bucket.
//!
//! Each line is a ring of nodes in order of service. The first nodes of the lines form a digital
//! search tree: at each level one bit of the key's hash picks the child. That needs no rebalancing,
//! and keeps a search short even when a million tasks wait on a million addresses.

use std::cell::Cell;

use super::Key;
use super::node::NodeRef;

pub(super) struct Lines {
    root: Cell<Option<NodeRef>>,
}

/// A place in the tree: the root, or a child of a line's first node.
#[derive(Clone, Copy)]
struct Slot(Option<(NodeRef, usize)>);

impl Lines {
    pub(super) const fn new() -> Lines {
        Lines {
            root: Cell::new(None),
        }
    }

    fn get(&self, slot: Slot) -> Option<NodeRef> {
        slot.0.map_or(self.root.get(), |(parent, side)| {
            parent.links.children[side].get()
        })
    }

    fn set(&self, slot: Slot, node: Option<NodeRef>) {
        match slot.0 {
            Some((parent, side)) => parent.links.children[side].set(node),
            None => self.root.set(node),
        }
    }

    /// The slot that holds the line of `key`, or the empty one in which it belongs.
    fn find(&self, key: Key) -> Slot {
        let (mut slot, mut path) = (Slot(None), key.path());
        while let Some(head) = self.get(slot).filter(|head| head.links.key.get() != key) {
            slot = Slot(Some((head, (path >> 63) as usize)));
            path = path.rotate_left(1);
        }
        slot
    }

    /// Puts `new` in the place of `old`, which is in `slot`.
    fn succeed(&self, slot: Slot, old: NodeRef, new: NodeRef) {
        for (from, to) in old.links.children.iter().zip(&new.links.children) {
            to.set(from.take());
        }
        self.set(slot, Some(new));
    }

    pub(super) fn first(&self, key: Key) -> Option<NodeRef> {
        self.get(self.find(key))
    }

    /// The last node of the line that `first` leads.
    pub(super) fn last(first: NodeRef) -> NodeRef {
        first.links.previous.get().unwrap_or(first)
    }

    /// The node after `node` in its ring.
    pub(super) fn after(node: NodeRef) -> NodeRef {
        node.links.next.get().unwrap_or(node)
    }

    /// Links `node`, which is in no line, at the back or the front of the line of `key`.
    pub(super) fn push(&self, key: Key, node: NodeRef, at_front: bool) {
        node.links.key.set(key);
        let slot = self.find(key);
        let Some(first) = self.get(slot) else {
            join(node, node);
            return self.set(slot, Some(node));
        };
        join(Lines::last(first), node);
        join(node, first);
        if at_front {
            self.succeed(slot, first, node);
        }
    }

    /// Unlinks `node`, which is in one of these lines.
    pub(super) fn remove(&self, node: NodeRef) {
        let slot = self.find(node.links.key.get());
        let next = Lines::after(node);
        join(Lines::last(node), next);
        if self.get(slot) != Some(node) {
            return;
        }
        // The line's next node takes the slot. If there is none, any leaf below may: its path
        // passes through here.
        match if next == node {
            self.take_leaf_below(node)
        } else {
            Some(next)
        } {
            Some(heir) => self.succeed(slot, node, heir),
            None => self.set(slot, None),
        }
    }

    fn take_leaf_below(&self, top: NodeRef) -> Option<NodeRef> {
        let below = |parent: NodeRef| {
            let mut slots = [0, 1].into_iter().map(|side| Slot(Some((parent, side))));
            slots.find_map(|slot| Some((slot, self.get(slot)?)))
        };
        let (slot, leaf) = std::iter::successors(below(top), |&(_, node)| below(node)).last()?;
        self.set(slot, None);
        Some(leaf)
    }

    /// Calls `visit` with the first node of each line.
    pub(super) fn for_each_line(&self, visit: &mut impl FnMut(NodeRef)) {
        fn walk(head: Option<NodeRef>, visit: &mut impl FnMut(NodeRef)) {
            if let Some(head) = head {
                visit(head);
                head.links
                    .children
                    .iter()
                    .for_each(|child| walk(child.get(), visit));
            }
        }
        walk(self.root.get(), visit);
    }
}

fn join(before: NodeRef, after: NodeRef) {
    before.links.next.set(Some(after));
    after.links.previous.set(Some(before));
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use std::collections::VecDeque;

    use super::super::{Node, Waiter};
    use super::*;
    use crate::{Caller, Kind};

    #[test]
    fn lines_behave_like_a_map_of_deques() {
        const KEYS: usize = 40;
        let key = |line: usize| Key {
            address: line / 2 * 8,
            lane: line as u8 % 2,
        };
        let site = Caller::here(Kind::SpinWait).site();
        let node = |want: u64| {
            Node::new(
                key(0),
                Waiter {
                    want,
                    is_task: false,
                    site,
                    since: 0,
                },
                None,
            )
        };
        let nodes: Vec<Node> = (0..120).map(node).collect();
        let mut homes: Vec<Option<usize>> = vec![None; nodes.len()];
        let mut expected = vec![VecDeque::new(); KEYS];
        let lines = Lines::new();
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..if cfg!(miri) { 300 } else { 10_000 } {
            let i = random.usize(..nodes.len());
            // SAFETY: the nodes outlive `lines`, and only this thread touches them.
            let node = unsafe { NodeRef::new(&nodes[i]) };
            if let Some(line) = homes[i].take() {
                lines.remove(node);
                expected[line].retain(|&want| want != i as u64);
            } else {
                let (line, at_front) = (random.usize(..KEYS), random.bool());
                lines.push(key(line), node, at_front);
                let at = if at_front { 0 } else { expected[line].len() };
                expected[line].insert(at, i as u64);
                homes[i] = Some(line);
            }
            for (line, expected) in expected.iter().enumerate() {
                let first = lines.first(key(line));
                let next =
                    |&node: &NodeRef| Some(Lines::after(node)).filter(|&next| Some(next) != first);
                assert!(
                    std::iter::successors(first, next)
                        .map(|node| node.waiter.want)
                        .eq(expected.iter().copied())
                );
            }
            let mut count = 0;
            lines.for_each_line(&mut |_| count += 1);
            assert_eq!(
                count,
                expected.iter().filter(|line| !line.is_empty()).count()
            );
        }
    }
}
