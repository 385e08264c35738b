//! A receive that waits, as the wait loop sees it.

use std::borrow::Borrow;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::{Arm, Condition};

use crate::buffer::Watch;
use crate::channel::Store;
use crate::drive::{Operation, Step};
use crate::lines::{self, Lane, Role, Standing};
use crate::{Receiver, RecvError, TryRecvError};

const LANE: Lane = Lane::Receivers;

/// It holds no message while it waits, so it can be dropped at any such point. After it has yielded
/// a result it can serve for another receive.
pub(crate) struct Receiving<R: Borrow<Receiver<T>>, T> {
    pub(crate) receiver: R,
    standing: Standing,
    watch: Option<Watch<T>>,
    /// Between the attempt that took it and `result`.
    message: Option<T>,
}

impl<R: Borrow<Receiver<T>>, T> Receiving<R, T> {
    pub(crate) fn new(receiver: R, role: Role) -> Self {
        Receiving {
            receiver,
            standing: Standing::new(role),
            watch: None,
            message: None,
        }
    }

    /// Stops waiting. At zero capacity a send may have succeeded already, and its message is ours.
    pub(crate) fn give_up(&mut self) -> Option<T> {
        let channel = &*self.receiver.borrow().channel;
        match (&channel.store, self.standing.ticket.take()) {
            (Store::Rendezvous(rendezvous), Some(ticket)) => {
                rendezvous.redeem(&channel.lines, ticket)
            }
            _ => None,
        }
    }
}

impl<R: Borrow<Receiver<T>>, T> Operation for Receiving<R, T> {
    type Result = Result<T, RecvError>;

    #[inline]
    fn result(&mut self) -> Self::Result {
        self.standing.woken = false;
        self.message.take().ok_or(RecvError)
    }

    fn forget_watch(&mut self) {
        self.watch = None;
    }

    #[cfg(feature = "tokio")]
    #[inline]
    fn courtesy(&mut self) -> &mut crate::courtesy::Courtesy {
        &mut self.standing.courtesy
    }
}

impl<R: Borrow<Receiver<T>>, T> Condition for Receiving<R, T> {
    type Output = Step;

    fn key(&self) -> Key {
        self.receiver.borrow().channel.lines.key(LANE)
    }

    #[inline]
    fn attempt(&mut self) -> Option<Step> {
        let channel = &*self.receiver.borrow().channel;
        let lines = &channel.lines;
        match (&channel.store, self.standing.ticket) {
            (Store::Buffer(buffer), _)
                if buffer.is_worth_a_try(
                    lines,
                    self.watch.as_mut(),
                    channel.receivers.is_one(),
                ) =>
            {
                self.watch = None;
                match buffer.pop(lines, Some(&mut self.watch)) {
                    Ok(message) => self.message = Some(message),
                    Err(TryRecvError::Empty) => return None,
                    Err(TryRecvError::Disconnected) => {}
                }
            }
            (Store::Rendezvous(rendezvous), None) => {
                self.message = rendezvous.recv(lines, &mut self.standing.ticket)?.ok();
            }
            (Store::Rendezvous(rendezvous), Some(ticket))
                if rendezvous.is_served(ticket) || lines.is_closed() =>
            {
                self.message = self.give_up();
            }
            _ => return None,
        }
        Some(Step::Done)
    }

    fn arm(&mut self, queue: &mut Queue) -> Arm<Self::Output> {
        let channel = &*self.receiver.borrow().channel;
        channel
            .lines
            .arm(LANE, queue, &self.standing, || match &channel.store {
                Store::Buffer(buffer) => buffer.finds_message(),
                Store::Rendezvous(rendezvous) => self
                    .standing
                    .ticket
                    .is_none_or(|ticket| rendezvous.is_served(ticket)),
            })
    }

    fn queued(&mut self) {
        // Not in `arm`: it may free a ring, and the allocator must not run under the queue's lock.
        self.watch = None;
    }

    fn woken(&mut self, token: Token) -> Option<Self::Output> {
        self.receiver
            .borrow()
            .channel
            .lines
            .woken(LANE, &mut self.standing, token);
        self.attempt()
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        self.receiver.borrow().channel.lines.tidy(LANE, queue);
    }

    fn abandoned(&mut self, _: Token) {
        // A ticket is passed on when this is dropped.
        if self.standing.ticket.is_none() {
            self.receiver.borrow().channel.lines.notify(LANE);
        }
    }

    #[inline]
    fn may_spin(&self) -> bool {
        self.receiver
            .borrow()
            .channel
            .lines
            .may_spin(LANE, self.standing.role)
    }

    fn os_yields(&self) -> u32 {
        lines::os_yields()
    }

    fn rivals_served(&self) -> u64 {
        self.receiver.borrow().channel.served(LANE)
    }
}

impl<R: Borrow<Receiver<T>>, T> Drop for Receiving<R, T> {
    #[inline]
    fn drop(&mut self) {
        let channel = &*self.receiver.borrow().channel;
        if let (Some(ticket), Store::Rendezvous(rendezvous)) =
            (self.standing.ticket, &channel.store)
        {
            rendezvous.forfeit(&channel.lines, ticket);
        }
    }
}
