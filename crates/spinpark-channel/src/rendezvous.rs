//! A channel of zero capacity.
//!
//! A receive that has to wait takes a *ticket*. A send *serves* the oldest ticket: it leaves its
//! message in the channel, and the ticket's holder may collect one. A thread that finds no ticket
//! leaves an *offer*, which a receive may take. Tickets are served and offers taken in the order of
//! their numbers, so a waiter polls one word for its turn.
//!
//! A task makes no offer, because its future could be dropped after the message had gone. It *asks*,
//! and waits until there is a ticket to serve. A served ticket whose future is dropped passes to the
//! next receive, or leaves a *spare* message. A receive that gives up while a task asks *invites* it
//! to leave a spare one; otherwise `try_recv` and `send_async` would never meet.
//!
//! Every message passes through one queue, so their order holds whoever collects them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::sys::atomic::{AtomicBool, AtomicU64};
use spinpark_sync::{Mutex, MutexGuard};

use crate::handover::{Refusal, take};
use crate::lines::{Lane, Lines};
use crate::{RecvError, TryRecvError};

/// How long `try_send` and `try_recv` wait for the lock. A holder that takes longer has lost its CPU.
const TRY_PATIENCE: Duration = Duration::from_micros(100);

/// Room for this many messages is kept when the queue of them runs empty.
const KEPT_MESSAGES: usize = 16;

/// While there are unserved tickets, there are no offers and no spare messages.
struct State<T> {
    /// One for each served ticket that is yet to be collected, and `spare` more.
    messages: VecDeque<T>,
    spare: usize,
    unserved: BTreeSet<u64>,
    offers: BTreeMap<u64, T>,
    last_number: u64,
    askers: usize,
    invited: bool,
}

impl<T> State<T> {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn collect(&mut self) -> T {
        let message = self.messages.pop_front();
        if self.messages.is_empty() {
            self.messages.shrink_to(KEPT_MESSAGES);
        }
        message.expect("each served ticket and each spare has a message")
    }

    fn stop_asking(&mut self, asking: &mut bool) {
        self.askers -= usize::from(std::mem::take(asking));
        self.invited &= self.askers > 0;
    }
}

type Guard<'a, T> = MutexGuard<'a, State<T>>;

/// What a send does if no receive is waiting.
pub(crate) enum Otherwise<'a> {
    /// A thread leaves an offer, and notes its number here.
    Offer(&'a mut Option<u64>),
    /// A task asks, and notes that here.
    Ask(&'a mut bool),
}

/// The atomics are written under the lock, for waiters to poll without it.
#[repr(align(128))]
pub(crate) struct Rendezvous<T> {
    state: Mutex<State<T>>,
    /// The last ticket that was served.
    served: AtomicU64,
    /// The last offer that was taken.
    taken: AtomicU64,
    /// Whether a task could send.
    wanted: AtomicBool,
}

impl<T> Rendezvous<T> {
    pub(crate) fn new() -> Rendezvous<T> {
        Rendezvous {
            state: Mutex::new(State {
                messages: VecDeque::new(),
                spare: 0,
                unserved: BTreeSet::new(),
                offers: BTreeMap::new(),
                last_number: 0,
                askers: 0,
                invited: false,
            }),
            served: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            wanted: AtomicBool::new(false),
        }
    }

    pub(crate) fn is_served(&self, ticket: u64) -> bool {
        self.served.load(Relaxed) >= ticket
    }

    pub(crate) fn is_taken(&self, offer: u64) -> bool {
        // Acquire: pairs with the store in `take`, so that a send ends after its receive began.
        self.taken.load(Acquire) >= offer
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.wanted.load(Relaxed)
    }

    fn unlock(&self, state: Guard<'_, T>) {
        self.wanted
            .store(state.invited || !state.unserved.is_empty(), Relaxed);
    }

    pub(crate) fn try_send(&self, lines: &Lines, message: &mut Option<T>) -> Result<(), Refusal> {
        let state = self.state.try_lock_for(TRY_PATIENCE);
        if lines.is_closed() {
            return Err(Refusal::Disconnected);
        }
        match state {
            Some(mut state) if !state.unserved.is_empty() => {
                state.messages.push_back(take(message));
                self.serve(lines, state);
                Ok(())
            }
            _ => Err(Refusal::Full),
        }
    }

    /// Sends if a receive is waiting. `Full` means that it has offered or asked instead.
    pub(crate) fn send(
        &self,
        lines: &Lines,
        message: &mut Option<T>,
        otherwise: Otherwise<'_>,
    ) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        if lines.is_closed() {
            return Err(Refusal::Disconnected);
        }
        let awaited = !state.unserved.is_empty();
        match otherwise {
            Otherwise::Offer(_) if awaited => {}
            Otherwise::Offer(offer) => {
                let number = *offer.insert(state.next_number());
                state.offers.insert(number, take(message));
                return Err(Refusal::Full);
            }
            Otherwise::Ask(asking) if awaited || state.invited => state.stop_asking(asking),
            Otherwise::Ask(asking) => {
                state.askers += usize::from(!std::mem::replace(asking, true));
                return Err(Refusal::Full);
            }
        }
        state.messages.push_back(take(message));
        self.serve(lines, state);
        Ok(())
    }

    /// Assigns a message that is nobody's to the oldest ticket, or makes it a spare.
    fn serve(&self, lines: &Lines, mut state: Guard<'_, T>) {
        state.invited = false;
        let Some(ticket) = state.unserved.pop_first() else {
            state.spare += 1;
            return self.unlock(state);
        };
        self.served.store(ticket, Relaxed);
        self.unlock(state);
        lines.notify_ticket(Lane::Receivers, ticket);
    }

    /// Takes an offer back, unless a receive was first.
    pub(crate) fn withdraw(&self, offer: u64) -> Option<T> {
        self.state.lock().offers.remove(&offer)
    }

    pub(crate) fn stop_asking(&self, asking: &mut bool) {
        let mut state = self.state.lock();
        state.stop_asking(asking);
        self.unlock(state);
    }

    pub(crate) fn try_recv(&self, lines: &Lines) -> Result<T, TryRecvError> {
        let state = self
            .state
            .try_lock_for(TRY_PATIENCE)
            .ok_or(TryRecvError::Empty)?;
        match self.take(lines, state) {
            Ok(result) => Ok(result?),
            Err(state) => {
                self.invite(lines, state);
                Err(TryRecvError::Empty)
            }
        }
    }

    /// Receives, or else takes a ticket.
    pub(crate) fn recv(
        &self,
        lines: &Lines,
        ticket: &mut Option<u64>,
    ) -> Option<Result<T, RecvError>> {
        let mut state = match self.take(lines, self.state.lock()) {
            Ok(result) => return Some(result),
            Err(state) => state,
        };
        let number = *ticket.insert(state.next_number());
        state.unserved.insert(number);
        self.unlock(state);
        lines.notify(Lane::Senders);
        None
    }

    /// Ends a receive that need not wait, or else gives the lock back.
    fn take<'a>(
        &self,
        lines: &Lines,
        mut state: Guard<'a, T>,
    ) -> Result<Result<T, RecvError>, Guard<'a, T>> {
        if state.spare > 0 {
            state.spare -= 1;
            return Ok(Ok(state.collect()));
        }
        if lines.is_closed() {
            return Ok(Err(RecvError));
        }
        let Some((offer, message)) = state.offers.pop_first() else {
            return Err(state);
        };
        state.messages.push_back(message);
        let oldest = state.collect();
        self.taken.store(offer, Release);
        drop(state);
        lines.notify_ticket(Lane::Offers, offer);
        Ok(Ok(oldest))
    }

    fn invite(&self, lines: &Lines, mut state: Guard<'_, T>) {
        let invited = state.askers > 0;
        state.invited = invited;
        self.unlock(state);
        if invited {
            lines.notify(Lane::Senders);
        }
    }

    /// Hands a ticket in, for a message if it has been served.
    pub(crate) fn redeem(&self, lines: &Lines, ticket: u64) -> Option<T> {
        let mut state = self.state.lock();
        if self.is_served(ticket) {
            return Some(state.collect());
        }
        state.unserved.remove(&ticket);
        self.invite(lines, state);
        None
    }

    /// Hands in the ticket of a future that was dropped.
    pub(crate) fn forfeit(&self, lines: &Lines, ticket: u64) {
        let mut state = self.state.lock();
        if state.unserved.remove(&ticket) {
            self.invite(lines, state);
        } else {
            self.serve(lines, state);
        }
    }

    /// Takes every message, once the last receiver is gone. Offers go back to their senders.
    pub(crate) fn take_all(&self) -> VecDeque<T> {
        std::mem::take(&mut self.state.lock().messages)
    }
}
