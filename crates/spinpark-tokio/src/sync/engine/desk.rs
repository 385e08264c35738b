//! All that the engine does with its queue locked.

use spinpark_core::Place;
use spinpark_core::queue::{Queue, Token, Waiter};
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::promises::{BatchNumber, Promises};
use super::{CLOSED, EVERYONE, Engine, SHIFT, WAITERS, less};

/// What a waiter asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub(super) want: u32,
    /// Whether it is to be handed its permits, and not promised them.
    pub(super) insists: bool,
}

impl Request {
    fn of(waiter: Waiter) -> Request {
        Request {
            want: waiter.want as u32,
            insists: waiter.want >> 32 != 0,
        }
    }

    fn pack(self) -> u64 {
        u64::from(self.insists) << 32 | u64::from(self.want)
    }

    /// The bar that it sets from the front of the line.
    fn bar(self, overdue: bool) -> u32 {
        if overdue || self.insists {
            EVERYONE
        } else {
            self.want - 1
        }
    }
}

/// Why a waiter was woken.
#[derive(Clone, Copy, Debug)]
pub(super) enum Call {
    /// It holds nothing, and should look at the state.
    Look,
    /// It holds its permits.
    Handed,
    /// It holds a promise.
    Promised { batch: BatchNumber, overdue: bool },
}

impl Call {
    pub(super) fn of(token: Token) -> Call {
        match token as u32 {
            0 => Call::Look,
            1 => Call::Handed,
            tag => Call::Promised {
                batch: (token >> 32) as BatchNumber,
                overdue: tag == 3,
            },
        }
    }

    fn pack(self) -> Token {
        match self {
            Call::Look => 0,
            Call::Handed => 1,
            Call::Promised { batch, overdue } => {
                Token::from(batch) << 32 | 2 | Token::from(overdue)
            }
        }
    }
}

/// Where a waiter stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Newcomer,
    /// It has been woken: it passes the bar, and returns to the front of the line.
    Called {
        overdue: bool,
    },
}

/// How a waiter's last look went.
pub(super) enum Admission {
    Taken,
    Closed,
    Wait {
        place: Place,
        /// The line was empty.
        alone: bool,
    },
}

/// An engine with its queue locked.
pub(super) struct Desk<'a> {
    engine: &'a Engine,
    queue: &'a mut Queue,
    promises: &'a mut Promises,
}

impl<'a> Desk<'a> {
    /// # Safety
    ///
    /// `queue` was locked with the engine's key.
    pub(super) unsafe fn new(engine: &'a Engine, queue: &'a mut Queue) -> Desk<'a> {
        Desk {
            engine,
            queue,
            // SAFETY: the queue's lock guards the promises, and we borrow it exclusively.
            promises: unsafe { &mut *engine.promises.get() },
        }
    }

    /// Takes a promise back, and returns `false` if it had lapsed. The caller goes on to
    /// [`Desk::settle`] or [`Desk::admit`].
    pub(super) fn take_back(&mut self, want: u32, batch: BatchNumber) -> bool {
        let in_time = self.promises.take_back(want, batch);
        self.publish_promises();
        in_time
    }

    /// Takes the permits, or makes sure in the same step that a release will look for the waiter.
    pub(super) fn admit(&mut self, request: Request, standing: Standing) -> Admission {
        let (engine, want) = (self.engine, request.want);
        let is_new = standing == Standing::Newcomer;
        if is_new && self.promises.permits() != 0 && engine.bar.load(Relaxed) != 0 {
            self.settle();
        }
        // Only the queue's lock changes the bar and `WAITERS`, so its answer holds until we unlock.
        let taken =
            |state: usize| less(state, want).filter(|_| !(is_new && engine.bars(state, want)));
        let step =
            |state: usize| (state & CLOSED == 0).then(|| taken(state).unwrap_or(state | WAITERS));
        // AcqRel: it may take permits, and may follow the return of a promise.
        let admission = match engine.state.fetch_update(AcqRel, Acquire, step) {
            Err(_) => Admission::Closed,
            Ok(state) if taken(state).is_some() => Admission::Taken,
            Ok(_) => return self.enqueue(request, standing),
        };
        if !is_new {
            self.settle();
        }
        admission
    }

    fn enqueue(&mut self, request: Request, standing: Standing) -> Admission {
        let (alone, at_front) = (self.queue.is_empty(), standing != Standing::Newcomer);
        if alone || at_front {
            self.set_bar(request.bar(standing == Standing::Called { overdue: true }));
        }
        let place = Place {
            want: request.pack(),
            at_front,
            spin: false,
        };
        Admission::Wait { place, alone }
    }

    /// Whether a waiter that joins behind others is to see that the promises are returned or lapse.
    pub(super) fn needs_watcher(&mut self) -> bool {
        self.promises.bar() != 0 && self.promises.appoint_watcher(self.queue.now())
    }

    /// Wakes the waiters for whom there are permits, and brings the bar and `WAITERS` up to date.
    pub(super) fn settle(&mut self) {
        if self.promises.permits() != 0 {
            self.promises.age(self.queue.now());
            self.publish_promises();
        }
        if !self.queue.is_empty() {
            self.serve();
        }
        match self.queue.front() {
            Some(front) => {
                let request = Request::of(front);
                let overdue = !request.insists && self.queue.front_is_overdue();
                self.set_bar(request.bar(overdue));
            }
            None => {
                self.set_bar(0);
                if self.promises.permits() == 0 {
                    self.engine.state.fetch_and(!WAITERS, Relaxed);
                }
            }
        }
    }

    fn serve(&mut self) {
        // An update and not a load: see the table in the module above.
        let free = self.engine.state.fetch_or(WAITERS, AcqRel) >> SHIFT;
        let mut spare = free.saturating_sub(self.promises.permits() as usize);
        while let Some(front) = self.queue.front()
            && let Some(rest) = spare.checked_sub(Request::of(front).want as usize)
            && let Some(call) = self.provide_for(front)
        {
            self.queue.wake_front(call.pack());
            spare = rest;
        }
        self.publish_promises();
    }

    /// With `None`, a later release or the return of a promise will try again.
    fn provide_for(&mut self, waiter: Waiter) -> Option<Call> {
        let Request { want, insists } = Request::of(waiter);
        if insists {
            // Acquire: with the releases. The wake-up passes their writes on to the waiter.
            let state = &self.engine.state;
            let taken = state.fetch_update(Acquire, Relaxed, |state| less(state, want));
            return taken.ok().map(|_| Call::Handed);
        }
        let (overdue_at, now) = (waiter.overdue_at(), self.queue.now());
        let batch = self.promises.make(want, overdue_at, now)?;
        self.engine.hints.note_promise();
        let overdue = overdue_at <= now;
        Some(Call::Promised { batch, overdue })
    }

    /// Wakes everyone, to find the semaphore closed.
    pub(super) fn dismiss_all(&mut self) {
        self.queue.wake_all(Call::Look.pack());
        self.settle();
    }

    fn set_bar(&self, front: u32) {
        let bar = front.max(self.promises.bar());
        let engine = self.engine;
        engine
            .bar
            .store(bar.max(engine.order.lowest_bar()), Relaxed);
    }

    fn publish_promises(&self) {
        self.engine.promised.store(self.promises.permits(), Relaxed);
        self.engine.hints.set_due(self.promises.due());
    }
}
