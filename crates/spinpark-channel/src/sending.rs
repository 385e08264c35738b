//! A send that waits, as the wait loop sees it.

use std::borrow::Borrow;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::{Arm, Condition};

use crate::buffer::Watch;
use crate::channel::Store;
use crate::drive::{Operation, Step};
use crate::handover::{Refusal, take};
use crate::lines::{self, Lane, Role, Standing};
use crate::rendezvous::Otherwise;
use crate::{SendError, Sender};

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

    #[inline]
    fn result(&mut self) -> Self::Result {
        self.standing.woken = false;
        match self.message {
            None => Ok(()),
            Some(_) => Err(SendError(take(&mut self.message))),
        }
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

impl<S: Borrow<Sender<T>>, T> Condition for Sending<S, T> {
    type Output = Step;

    fn key(&self) -> Key {
        self.sender.borrow().channel.lines.key(self.lane())
    }

    /// A send that is done and still holds its message has found the channel closed.
    #[inline]
    fn attempt(&mut self) -> Option<Step> {
        let channel = &*self.sender.borrow().channel;
        let lines = &channel.lines;
        assert!(
            self.message.is_some() || self.standing.ticket.is_some(),
            "a send was polled after it had ended"
        );
        let result = match (&channel.store, self.standing.ticket) {
            (Store::Buffer(buffer), _)
                if buffer.is_worth_a_try(lines, self.watch.as_mut(), channel.senders.is_one()) =>
            {
                self.watch = None;
                buffer.push(lines, &mut self.message, Some(&mut self.watch))
            }
            (Store::Rendezvous(rendezvous), Some(offer)) if rendezvous.is_taken(offer) => Ok(()),
            (Store::Rendezvous(_), Some(_)) if lines.is_closed() => {
                self.message = self.give_up();
                Ok(())
            }
            (Store::Rendezvous(rendezvous), None) if self.standing.role == Role::Thread => {
                let offer = Otherwise::Offer(&mut self.standing.ticket);
                rendezvous.send(lines, &mut self.message, offer)
            }
            (Store::Rendezvous(rendezvous), None)
                if !self.asking || rendezvous.is_wanted() || lines.is_closed() =>
            {
                rendezvous.send(lines, &mut self.message, Otherwise::Ask(&mut self.asking))
            }
            _ => return None,
        };
        (result != Err(Refusal::Full)).then_some(Step::Done)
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

    fn os_yields(&self) -> u32 {
        lines::os_yields()
    }

    fn rivals_served(&self) -> u64 {
        self.sender.borrow().channel.served(Lane::Senders)
    }
}

impl<S: Borrow<Sender<T>>, T> Drop for Sending<S, T> {
    #[inline]
    fn drop(&mut self) {
        self.stop_asking();
    }
}
