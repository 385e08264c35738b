//! The one waiter queue: intrusive, allocation-free, keyed by address, for threads and tasks.
//!
//! A primitive keeps a "someone waits" flag in its own state. A waiter sets that flag and joins the
//! line under the queue's lock; whoever sees the flag takes the same lock to wake it. So a wake-up
//! cannot fall between a waiter's last look and its sleep.
//!
//! A node goes through three steps. Its owner *links* it. A waker *claims* it under the lock, which
//! decides the race with a timeout or a drop: a claimed waiter has been woken, whatever its clock
//! says. After unlocking, the waker *releases* it, and only then may a thread's node be freed.

mod bucket;
mod key;
mod lines;
mod node;
mod wakeups;

use std::task::Waker;
use std::time::Duration;

use bucket::Bucket;
#[cfg(spinpark_loom)]
pub(crate) use bucket::reset;
pub use bucket::{nudge_stalled_tasks, oldest_waits};
pub use key::Key;
use lines::Lines;
use node::NodeRef;
pub(crate) use node::{Claim, Node};
use wakeups::Wakeups;
pub use wakeups::{Sleeper, Sleepers};

use crate::short_lock::ShortGuard;
use crate::{Site, control, sys};

/// How long newcomers may overtake a waiter before the lock is handed to it.
pub const FAIR_AFTER: Duration = Duration::from_micros(500);

/// What a waker tells the waiter, in terms of the primitive's own choosing.
pub type Token = u64;

/// A thread or task in a line.
#[derive(Clone, Copy, Debug)]
pub struct Waiter {
    /// What it asked for, in terms of the primitive's own choosing.
    pub want: u64,
    /// Whether it is a task, which may never be polled again, rather than a thread.
    pub is_task: bool,
    pub(crate) site: &'static Site,
    /// The clock at the start of its wait.
    pub(crate) since: u64,
}

impl Waiter {
    /// The reading of [`sys::now`] from which it has waited for [`FAIR_AFTER`].
    #[inline]
    pub fn overdue_at(&self) -> u64 {
        std::cfg_select! {
            spinpark_loom => { if sys::model::overdue() { self.since } else { u64::MAX } }
            _ => { self.since + FAIR_AFTER.as_nanos() as u64 }
        }
    }
}

/// What [`Queue::wake_where`] does with a waiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    /// Wake it with this token, and go on.
    Wake(Token),
    /// Leave it, and go on.
    Skip,
    /// Leave it and all behind it.
    Stop,
}

/// The locked line of one key. Waiters are woken when this is dropped, after the lock is released.
///
/// Many keys share a lock. While holding one, do not lock another queue, wait, allocate, or run a
/// caller's code: a destructor, a waker, a `Clone`.
#[must_use]
pub struct Queue {
    /// Declared before `wakeups`, so that it is dropped first.
    bucket: ShortGuard<'static, Bucket>,
    wakeups: Wakeups,
    key: Key,
    /// The clock, read once if at all.
    now: Option<u64>,
}

impl Queue {
    /// Locks the line of `key`.
    #[inline]
    pub fn lock(key: Key) -> Queue {
        Queue {
            bucket: Bucket::lock(key),
            wakeups: Wakeups::default(),
            key,
            now: None,
        }
    }

    /// Turns to another lane of the same address, under the same lock.
    #[inline]
    pub fn switch_lane(&mut self, lane: u8) -> &mut Queue {
        self.key = self.key.lane(lane);
        self
    }

    /// Whether nobody waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    /// Whether anyone waits behind the front waiter.
    pub fn has_several(&self) -> bool {
        self.first()
            .is_some_and(|first| Lines::after(first) != first)
    }

    /// The waiter whose turn is next.
    pub fn front(&self) -> Option<Waiter> {
        self.first().map(|node| node.waiter)
    }

    /// Wakes the front waiter, and returns whether there was one.
    pub fn wake_front(&mut self, token: Token) -> bool {
        self.first().map(|node| self.wake(node, token)).is_some()
    }

    /// Wakes all waiters, and returns how many there were.
    pub fn wake_all(&mut self, token: Token) -> usize {
        self.wake_where(|_| Visit::Wake(token))
    }

    /// Lets `decide` choose whom to wake, from the front. Returns how many it woke.
    pub fn wake_where(&mut self, mut decide: impl FnMut(Waiter) -> Visit) -> usize {
        let mut next = self.first();
        let last = next.map(Lines::last);
        let mut woken = 0;
        while let Some(node) = next {
            next = (Some(node) != last).then(|| Lines::after(node));
            match decide(node.waiter) {
                Visit::Wake(token) => {
                    self.wake(node, token);
                    woken += 1;
                }
                Visit::Skip => {}
                Visit::Stop => break,
            }
        }
        woken
    }

    /// Whether the front waiter has waited for [`FAIR_AFTER`] or longer.
    pub fn front_is_overdue(&mut self) -> bool {
        self.front()
            .is_some_and(|front| front.overdue_at() <= self.now())
    }

    /// Whether to hand the lock straight to the front waiter: it is overdue, and the last such turn
    /// is [`FAIR_AFTER`] ago. A hand-off leaves the lock idle until the waiter runs, so one at each
    /// unlock would turn a long line into a convoy.
    pub fn take_fair_turn(&mut self) -> bool {
        let due = self.front_is_overdue()
            && self.now().saturating_sub(self.bucket.last_fair_turn)
                >= FAIR_AFTER.as_nanos() as u64;
        if due {
            self.bucket.last_fair_turn = self.now();
        }
        due
    }

    /// Takes up to `limit` threads from the front without waking them, so that another queue can
    /// [`adopt`](Queue::adopt) them. Their waits are timed to this moment. It stops at a task.
    pub fn take_threads(&mut self, limit: usize, token: Token) -> Sleepers {
        let mut sleepers = Sleepers::default();
        for _ in 0..limit {
            let Some(node) = self.first().filter(|node| !node.waiter.is_task) else {
                break;
            };
            self.claim(node, token);
            sleepers.push(node);
        }
        sleepers
    }

    /// Puts a thread from another line at the back of this one.
    pub fn adopt(&mut self, sleeper: Sleeper) {
        self.bucket.lines.push(self.key, sleeper.into_node(), false);
    }

    #[inline]
    fn first(&self) -> Option<NodeRef> {
        self.bucket.lines.first(self.key)
    }

    /// [`sys::now`], read once for as long as the lock is held.
    pub fn now(&mut self) -> u64 {
        *self.now.get_or_insert_with(sys::now)
    }

    fn claim(&mut self, node: NodeRef, token: Token) {
        self.bucket.lines.remove(node);
        control::note_cpu(sys::cpu());
        let now = self.now();
        node.update_claim(|claim| {
            claim.token = token;
            // An adopted thread was claimed in its first line, under another lock.
            if claim.at == 0 {
                claim.at = now;
                node.claimed.set(true);
            }
        });
    }

    fn wake(&mut self, node: NodeRef, token: Token) {
        self.claim(node, token);
        if node.waiter.is_task {
            self.wakeups.tasks.push(node, self.key, &mut self.bucket);
        } else {
            self.wakeups.threads.push(node);
        }
    }

    /// Puts a new node in the line of `key`, which has this queue's address.
    ///
    /// # Safety
    ///
    /// The node must stay in place until it is released, or until [`Queue::withdraw`] says that its
    /// owner has it back.
    pub(crate) unsafe fn link(&mut self, key: Key, node: &Node, at_front: bool) {
        // A condition could have swapped the queue for another, and the node would then dangle.
        if key.address != self.key.address {
            std::process::abort();
        }
        // SAFETY: by this function's contract.
        self.bucket
            .lines
            .push(key, unsafe { NodeRef::new(node) }, at_front);
    }

    /// Takes the node out of its line, and returns `true`, unless a waker has claimed it.
    ///
    /// The owner has the node back unless it is a claimed thread's, which must await its release. A
    /// claimed task's node is released by the time this returns.
    ///
    /// # Safety
    ///
    /// The caller owns the node, linked it under this queue's address, and has not withdrawn it.
    pub(crate) unsafe fn withdraw(&mut self, node: &Node) -> bool {
        let claimed = node.claimed.get();
        if !claimed || node.waiter.is_task && node.released().is_none() {
            // SAFETY: the node is linked in this bucket, in its line or under a ticket.
            let node = unsafe { NodeRef::new(node) };
            self.bucket.lines.remove(node);
            if claimed {
                node.release();
            }
        }
        !claimed
    }

    /// Gives a waiting task a new waker. Returns the one to drop once the lock is released, and
    /// whether the task still waits; if not, its node is released.
    ///
    /// # Safety
    ///
    /// As for [`Queue::withdraw`].
    pub(crate) unsafe fn renew_waker(
        &mut self,
        node: &Node,
        waker: Waker,
    ) -> (Option<Waker>, bool) {
        if node.claimed.get() {
            // SAFETY: by this function's contract.
            unsafe { self.withdraw(node) };
            return (Some(waker), false);
        }
        // SAFETY: an unclaimed node is linked in this bucket.
        (unsafe { NodeRef::new(node) }.swap_waker(Some(waker)), true)
    }
}
