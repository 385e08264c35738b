//! The primitives by which one thread lets another go on: no wait ends early, and none is forgotten.
//!
//! Each use of [`Marks`] is sound if the primitive under test is, which is the point.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use spinpark::{Barrier, Condvar, Countdown, Event, Mutex, Once, Semaphore, SpinWait};
use tokio::sync::Notify;

use super::locks::may_hog;
use crate::runner::actor::{Actor, Patience, planned_panic};
use crate::runner::evidence::{Count, Marks};
use crate::runner::stage::{Cast, Scenario, Stage};

/// A shelf that half of the actors fill and half empty.
#[derive(Default)]
struct Monitor {
    stock: Mutex<usize>,
    room: usize,
    filled: Condvar,
    emptied: Condvar,
    notified: Count,
    woken: Count,
}

pub fn condvar(stage: &mut Stage) {
    stage.pair_up();
    let room = stage.rng.usize(1..4);
    stage.play(Monitor {
        room,
        ..Monitor::default()
    });
}

impl Scenario for Monitor {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        let (blocked_at, awaited, caused) = match actor.gives() {
            true => (self.room, &self.emptied, &self.filled),
            false => (0, &self.filled, &self.emptied),
        };
        may_hog(&self.stock, actor);
        let mut stock = self.stock.lock();
        while *stock == blocked_at {
            let mut timed_out = false;
            match actor.patience() {
                Patience::For(time) => timed_out = awaited.wait_for(&mut stock, time).timed_out(),
                _ => awaited.wait(&mut stock),
            }
            self.woken.add(usize::from(!timed_out));
        }
        let before = *stock;
        actor.dawdle();
        *stock = if actor.gives() {
            before + 1
        } else {
            before - 1
        };
        let _held_while_notifying = actor.rng.bool().then_some(stock);
        self.notified.add(match actor.one_in(4) {
            true => caused.notify_all(),
            false => caused.notify_one().into(),
        });
        actor.may_panic();
    }

    fn audit(self, _: &Stage) {
        assert_eq!(self.stock.into_inner(), 0, "conservation of stock");
        assert_eq!(self.woken.get(), self.notified.get(), "exact notify counts");
    }
}

/// A `Once` for each step, whose closure often panics.
struct Initialise {
    onces: Vec<Once>,
    marks: Marks,
}

pub fn once(stage: &mut Stage) {
    stage.play(Initialise {
        onces: stage.per_step(Once::new),
        marks: Marks::new(stage),
    });
}

impl Scenario for Initialise {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        let once = &self.onces[actor.step];
        if actor.index > 0 && actor.one_in(3) {
            once.wait_force();
        }
        let mut initialise = |_| {
            actor.dawdle();
            if actor.one_in(8) {
                planned_panic();
            }
            // SAFETY: closures run one at a time, and none after one that returned.
            unsafe { self.marks.set(actor.step, 0) };
        };
        while catch_unwind(AssertUnwindSafe(|| once.call_once_force(&mut initialise))).is_err() {}
        // SAFETY: the call returned after the closure that set the mark.
        unsafe { self.marks.expect(actor.step, 0) };
    }

    fn audit(self, _: &Stage) {
        assert!(self.onces.iter().all(Once::is_completed));
    }
}

/// A semaphore that limits how many are inside.
struct Limit {
    semaphore: Semaphore,
    permits: usize,
    inside: Count,
}

pub fn semaphore(stage: &mut Stage) {
    let permits = stage.rng.usize(1..stage.actors);
    stage.play(Limit {
        semaphore: Semaphore::new(permits),
        permits,
        inside: Count::default(),
    });
}

impl Scenario for Limit {
    const CAST: Cast = Cast::Both;

    fn thread_step(&self, actor: &mut Actor) {
        let semaphore = &self.semaphore;
        let taken = actor.attempt(
            || semaphore.try_acquire(),
            |timeout| semaphore.try_acquire_for(timeout),
            || semaphore.acquire(),
        );
        let Some(permit) = taken else { return };
        assert!(self.inside.add(1) <= self.permits, "too many permits");
        actor.dawdle();
        self.inside.subtract(1);
        actor.may_panic();
        if actor.one_in(4) {
            permit.forget();
            semaphore.add_permits(1);
        }
    }

    fn audit(self, _: &Stage) {
        let left = self.semaphore.available_permits();
        assert_eq!(left, self.permits, "conservation of permits");
    }
}

/// A semaphore to which one actor adds a permit for each of the others, who use them up.
struct Signal {
    semaphore: Semaphore,
    takers: usize,
    added: Count,
    taken: Count,
}

pub fn semaphore_signal(stage: &mut Stage) {
    stage.play(Signal {
        semaphore: Semaphore::new(0),
        takers: stage.actors - 1,
        added: Count::default(),
        taken: Count::default(),
    });
}

impl Scenario for Signal {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        let semaphore = &self.semaphore;
        if actor.index == 0 {
            let first = actor.rng.usize(..=self.takers);
            for permits in [first, self.takers - first] {
                self.added.add(permits);
                semaphore.add_permits(permits);
            }
        } else {
            let permit = actor.insist(|t| semaphore.try_acquire_for(t), || semaphore.acquire());
            permit.forget();
            self.taken.add(1);
        }
    }

    fn audit(self, _: &Stage) {
        let left = self.semaphore.available_permits();
        assert_eq!(
            (left, self.taken.get()),
            (0, self.added.get()),
            "conservation of permits"
        );
    }
}

/// An event for each step, which the actors take turns to set for all the others.
struct Broadcast {
    events: Vec<Event>,
    actors: usize,
    marks: Marks,
}

pub fn event(stage: &mut Stage) {
    stage.play(Broadcast {
        events: stage.per_step(Event::new),
        actors: stage.actors,
        marks: Marks::new(stage),
    });
}

fn await_event(event: &Event, actor: &mut Actor) {
    actor.insist(|time| event.wait_for(time).then_some(()), || event.wait());
}

impl Scenario for Broadcast {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        let (event, setter) = (&self.events[actor.step], actor.step % self.actors);
        if actor.index == setter {
            // SAFETY: the others look only once the event is set.
            unsafe { self.marks.set(actor.step, setter) };
            event.set();
        }
        await_event(event, actor);
        // SAFETY: the mark was set before the event.
        unsafe { self.marks.expect(actor.step, setter) };
    }

    fn audit(self, _: &Stage) {
        assert!(self.events.iter().all(Event::is_set));
    }
}

/// One actor's place in a ring, where it waits for the baton.
pub trait Seat: Default + Send + Sync + 'static {
    const CAST: Cast;
    fn give(&self);
    fn take(&self, actor: &mut Actor) -> impl Future<Output = ()> + Send;
}

impl Seat for Event {
    const CAST: Cast = Cast::Threads;

    fn give(&self) {
        self.set();
    }

    async fn take(&self, actor: &mut Actor) {
        await_event(self, actor);
        self.reset();
    }
}

/// An event that is set only once, as a fault for the runner to find.
#[derive(Default)]
pub struct Forgetful(Event, Count);

impl Seat for Forgetful {
    const CAST: Cast = Cast::Threads;

    fn give(&self) {
        if self.1.add(1) == 1 {
            self.0.give();
        }
    }

    async fn take(&self, actor: &mut Actor) {
        self.0.take(actor).await;
    }
}

/// A flag that is polled with a `SpinWait`. The Release in `give` pairs with the Acquire in `take`.
#[derive(Default)]
pub struct Polled(AtomicBool);

impl Seat for Polled {
    const CAST: Cast = Cast::Threads;

    fn give(&self) {
        self.0.store(true, Release);
    }

    async fn take(&self, _: &mut Actor) {
        let mut wait = SpinWait::new();
        while !self.0.swap(false, Acquire) {
            wait.spin();
        }
    }
}

/// Another library's future, so that a thread has only `block_on` to rely on.
impl Seat for Notify {
    const CAST: Cast = Cast::Both;

    fn give(&self) {
        self.notify_one();
    }

    async fn take(&self, actor: &mut Actor) {
        while actor.may_cancel(self.notified()).await.is_none() {}
    }
}

/// A baton that goes round the actors once in each step.
struct Ring<S> {
    seats: Vec<S>,
    passes: Count,
    marks: Marks,
}

pub fn ring<S: Seat>(stage: &mut Stage) {
    let seats = stage.per_actor(S::default);
    seats[0].give();
    stage.play(Ring {
        seats,
        passes: Count::default(),
        marks: Marks::new(stage),
    });
}

impl<S: Seat> Scenario for Ring<S> {
    const CAST: Cast = S::CAST;

    async fn task_step(&self, actor: &mut Actor) {
        let (step, index, actors) = (actor.step, actor.index, self.seats.len());
        self.seats[index].take(actor).await;
        assert_eq!(self.passes.add(1), step * actors + index + 1, "out of turn");
        // SAFETY: only the holder of the baton uses the marks.
        unsafe {
            self.marks.set(step, index);
            self.marks.expect(step, index.saturating_sub(1));
        }
        self.seats[(index + 1) % actors].give();
    }

    fn audit(self, stage: &Stage) {
        assert_eq!(self.passes.get(), stage.steps * stage.actors);
    }
}

/// All actors meet in each step. `meet` returns true to exactly one of them.
struct Meeting<M> {
    meet: M,
    actors: usize,
    leaders: Vec<Count>,
    marks: Marks,
}

fn meeting(stage: &mut Stage, meet: impl Fn(&mut Actor) -> bool + Send + Sync + 'static) {
    stage.play(Meeting {
        meet,
        actors: stage.actors,
        leaders: stage.per_step(Count::default),
        marks: Marks::new(stage),
    });
}

pub fn countdown(stage: &mut Stage) {
    let countdowns = stage.per_step(|| Countdown::new(stage.actors));
    meeting(stage, move |actor| {
        let countdown = &countdowns[actor.step];
        let extra = actor.rng.usize(..3);
        countdown.add(extra);
        let was_last = countdown.signal_many(1 + extra);
        let timed = |time| countdown.wait_for(time).then_some(());
        actor.insist(timed, || countdown.wait());
        was_last
    });
}

pub fn barrier(stage: &mut Stage) {
    let barrier = Barrier::new(stage.actors);
    meeting(stage, move |actor| {
        let met = actor.insist(|time| barrier.wait_for(time), || barrier.wait());
        met.is_leader()
    });
}

impl<M: Fn(&mut Actor) -> bool + Send + Sync + 'static> Scenario for Meeting<M> {
    const CAST: Cast = Cast::Threads;

    fn thread_step(&self, actor: &mut Actor) {
        // SAFETY: the others look only after the meeting.
        unsafe { self.marks.set(actor.step, actor.index) };
        self.leaders[actor.step].add((self.meet)(actor).into());
        for other in 0..self.actors {
            // SAFETY: each actor set its mark before the meeting.
            unsafe { self.marks.expect(actor.step, other) };
        }
    }

    fn audit(self, _: &Stage) {
        let one_each = self.leaders.iter().all(|leaders| leaders.get() == 1);
        assert!(one_each, "a meeting had no leader, or several");
    }
}
