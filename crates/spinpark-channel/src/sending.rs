//! A send that waits, as the wait loop sees it.

use std::borrow::Borrow;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::{Arm, Condition};

use crate::buffer::Watch;
use crate::channel::Store;
use crate::drive::Operation;
use crate::lines::{Lane, Role, Standing};
use crate::rendezvous::Otherwise;
use crate::{SendError, Sender, TrySendError};

/// A task's message leaves it only in the call that reports success. After it has yielded a result
/// it can be given another message.
pub(crate) struct Sending<S: Borrow<Sender<T>>, T> {
    pub(crate) sender: S,
    /// `None` once it is sent, and while a thread offers it at zero capacity.
    pub(crate) message: Option<T>,
    standing: Standing,
    watch: Option<Watch<T>>,
    asking: bool,
}

impl<S: Borrow<Sender<T>>, T> Sending<S, T> {
    pub(crate) fn new(sender: S, message: Option<T>, role: Role) -> Self {
        Sending {
            sender,
            message,
            standing: Standing::new(role),
            watch: None,
            asking: false,
        }
    }

    fn lane(&self) -> Lane {
        if self.standing.ticket.is_some() {
            Lane::Offers
        } else {
            Lane::Senders
        }
    }

    #[inline]
    fn try_now(&mut self) -> Option<Result<(), SendError<T>>> {
        let channel = &*self.sender.borrow().channel;
        let lines = &channel.lines;
        let mut message = || {
            self.message
                .take()
                .expect("a send was polled after it had ended")
        };
        let result = match (&channel.store, self.standing.ticket) {
            (Store::Buffer(buffer), _)
                if buffer.is_worth_a_try(lines, self.watch.as_mut(), channel.senders.is_one()) =>
            {
                self.watch = None;
                buffer.push(lines, message(), Some(&mut self.watch))
            }
            (Store::Rendezvous(rendezvous), Some(offer)) if rendezvous.is_taken(offer) => Ok(()),
            (Store::Rendezvous(_), Some(_)) if lines.is_closed() => self
                .give_up()
                .map(TrySendError::Disconnected)
                .map_or(Ok(()), Err),
            (Store::Rendezvous(rendezvous), None) if self.standing.role == Role::Thread => {
                let offer = Otherwise::Offer(&mut self.standing.ticket);
                let result = rendezvous.send(lines, message(), offer);
                if self.standing.ticket.is_some() {
                    return None;
                }
                result
            }
            (Store::Rendezvous(rendezvous), None)
                if !self.asking || rendezvous.is_wanted() || lines.is_closed() =>
            {
                rendezvous.send(lines, message(), Otherwise::Ask(&mut self.asking))
            }
            _ => return None,
        };
        if let Err(TrySendError::Full(message)) = result {
            self.message = Some(message);
            return None;
        }
        self.standing.woken = false;
        Some(result.map_err(|error| SendError(error.into_inner())))
    }

    #[inline]
    fn stop_asking(&mut self) {
        if self.asking
            && let Store::Rendezvous(rendezvous) = &self.sender.borrow().channel.store
        {
            rendezvous.stop_asking(&mut self.asking);
        }
    }

    /// Stops waiting, and returns the message unless a receive has taken it.
    pub(crate) fn give_up(&mut self) -> Option<T> {
        self.stop_asking();
        match (
            &self.sender.borrow().channel.store,
            self.standing.ticket.take(),
        ) {
            (Store::Rendezvous(rendezvous), Some(offer)) => rendezvous.withdraw(offer),
            _ => self.message.take(),
        }
    }
}

impl<S: Borrow<Sender<T>>, T> Operation for Sending<S, T> {
    type Result = Result<(), SendError<T>>;

    fn forget_watch(&mut self) {
        self.watch = None;
    }
}

impl<S: Borrow<Sender<T>>, T> Condition for Sending<S, T> {
    type Output = Option<Result<(), SendError<T>>>;

    fn key(&self) -> Key {
        self.sender.borrow().channel.lines.key(self.lane())
    }

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        self.try_now().map(Some)
    }

    fn arm(&mut self, queue: &mut Queue) -> Arm<Self::Output> {
        let channel = &*self.sender.borrow().channel;
        let ready = || match (&channel.store, self.standing.ticket) {
            (Store::Buffer(buffer), _) => buffer.finds_room(),
            (Store::Rendezvous(rendezvous), Some(offer)) => rendezvous.is_taken(offer),
            (Store::Rendezvous(rendezvous), None) => rendezvous.is_wanted(),
        };
        channel.lines.arm(self.lane(), queue, &self.standing, ready)
    }

    fn queued(&mut self) {
        self.watch = None;
    }

    fn woken(&mut self, token: Token) -> Option<Self::Output> {
        let lane = self.lane();
        self.sender
            .borrow()
            .channel
            .lines
            .woken(lane, &mut self.standing, token);
        self.attempt()
    }

    fn cancelled(&mut self, queue: &mut Queue) {
        self.sender.borrow().channel.lines.tidy(self.lane(), queue);
    }

    fn abandoned(&mut self, _: Token) {
        self.sender.borrow().channel.lines.notify(Lane::Senders);
    }

    #[inline]
    fn may_spin(&self) -> bool {
        self.sender
            .borrow()
            .channel
            .lines
            .may_spin(Lane::Senders, self.standing.role)
    }
}

impl<S: Borrow<Sender<T>>, T> Drop for Sending<S, T> {
    #[inline]
    fn drop(&mut self) {
        self.stop_asking();
    }
}
