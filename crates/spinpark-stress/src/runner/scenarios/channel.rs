//! The channel: each message that was sent arrives once and in order, and each is dropped once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use spinpark::channel::{self, Receiver, Sender};

use super::locks::QUIET_TURNS;
use crate::runner::actor::{Actor, Patience};
use crate::runner::evidence::Count;
use crate::runner::stage::{Cast, Scenario, Stage};

/// Counts the living messages.
struct Alive(Arc<Count>);

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.subtract(1);
    }
}

struct Message {
    from: usize,
    /// On the heap, so that a sanitizer sees a message that is used early or late.
    step: Box<usize>,
    _alive: Alive,
}

enum Failure {
    GaveUp,
    Disconnected,
}

impl Failure {
    fn new(disconnected: bool) -> Failure {
        match disconnected {
            true => Failure::Disconnected,
            false => Failure::GaveUp,
        }
    }
}

/// Sends and receives in every way there is, and keeps the books.
struct Post {
    actors: usize,
    alive: Arc<Count>,
    /// For each step and sender.
    sent: Vec<Count>,
    received: Vec<Count>,
}

impl Post {
    fn new(stage: &Stage) -> Post {
        let counts = || (0..stage.steps * stage.actors).map(|_| Count::default());
        Post {
            actors: stage.actors,
            alive: Arc::default(),
            sent: counts().collect(),
            received: counts().collect(),
        }
    }

    fn message(&self, from: usize, step: usize) -> Message {
        self.alive.add(1);
        Message {
            from,
            step: Box::new(step),
            _alive: Alive(self.alive.clone()),
        }
    }

    async fn try_send(&self, sender: &Sender<Message>, actor: &mut Actor) -> Result<(), Failure> {
        let message = self.message(actor.index, actor.step);
        let outcome = match actor.patience() {
            Patience::None => sender.try_send(message).map_err(|e| e.is_disconnected()),
            _ if actor.is_task || actor.one_in(4) => {
                let sent = actor.may_cancel(sender.send_async(message)).await;
                sent.ok_or(Failure::GaveUp)?.map_err(|_| true)
            }
            Patience::For(time) => sender
                .send_timeout(message, time)
                .map_err(|e| e.is_disconnected()),
            Patience::Endless => sender.send(message).map_err(|_| true),
        };
        outcome.map_err(Failure::new)?;
        self.sent[actor.step * self.actors + actor.index].add(1);
        Ok(())
    }

    async fn try_recv(
        &self,
        receiver: &Receiver<Message>,
        actor: &mut Actor,
    ) -> Result<Message, Failure> {
        let outcome = match actor.patience() {
            Patience::None => receiver.try_recv().map_err(|e| e.is_disconnected()),
            _ if actor.is_task || actor.one_in(4) => {
                let received = actor.may_cancel(receiver.recv_async()).await;
                received.ok_or(Failure::GaveUp)?.map_err(|_| true)
            }
            Patience::For(time) => receiver.recv_timeout(time).map_err(|e| e.is_disconnected()),
            Patience::Endless => receiver.recv().map_err(|_| true),
        };
        let message = outcome.map_err(Failure::new)?;
        self.received[*message.step * self.actors + message.from].add(1);
        Ok(message)
    }

    /// Returns false if the channel is disconnected.
    async fn send(&self, sender: &Sender<Message>, actor: &mut Actor) -> bool {
        loop {
            match self.try_send(sender, actor).await {
                Err(Failure::GaveUp) => {}
                outcome => return outcome.is_ok(),
            }
        }
    }

    /// Returns `None` if the channel is disconnected.
    async fn recv(&self, receiver: &Receiver<Message>, actor: &mut Actor) -> Option<Message> {
        loop {
            match self.try_recv(receiver, actor).await {
                Err(Failure::GaveUp) => {}
                outcome => return outcome.ok(),
            }
        }
    }

    /// `drained` says whether all of a step's messages should have been received.
    fn audit(self, drained: impl Fn(usize) -> bool) {
        assert_eq!(self.alive.get(), 0, "a message leaked or was dropped twice");
        for (at, (sent, received)) in self.sent.iter().zip(&self.received).enumerate() {
            assert!(received.get() <= sent.get(), "a message arrived unsent");
            let lost = drained(at / self.actors) && received.get() < sent.get();
            assert!(!lost, "a message was lost");
        }
    }
}

fn open(capacity: Option<usize>) -> (Sender<Message>, Receiver<Message>) {
    capacity.map_or_else(channel::unbounded, channel::bounded)
}

/// One channel, through which each sender and each receiver moves one message in a step.
struct Flow {
    post: Post,
    ends: (Sender<Message>, Receiver<Message>),
    /// For each receiver and sender, the step after that of the last message between them.
    next: Vec<Vec<AtomicUsize>>,
}

pub fn flow(stage: &mut Stage, capacity: Option<usize>) {
    stage.pair_up();
    let (post, (sender, receiver)) = (Post::new(stage), open(capacity));
    if capacity != Some(0) && stage.rng.u8(..8) == 0 {
        // As in a channel that has long been in use, whose own mutexes have settled.
        for step in 0..QUIET_TURNS {
            assert!(sender.try_send(post.message(0, step)).is_ok());
            assert_eq!(*receiver.try_recv().unwrap().step, step);
        }
    }
    stage.play(Flow {
        post,
        ends: (sender, receiver),
        next: stage.per_actor(|| stage.per_actor(AtomicUsize::default)),
    });
}

pub fn bounded_flow(stage: &mut Stage) {
    let capacity = stage.rng.choice([2, 3, 7, 16, 100]);
    flow(stage, capacity);
}

impl Scenario for Flow {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let (sender, receiver) = &self.ends;
        if actor.gives() {
            assert!(self.post.send(sender, actor).await, "disconnected early");
        } else {
            let message = self.post.recv(receiver, actor).await;
            let message = message.expect("disconnected early");
            let next = self.next[actor.index][message.from].swap(*message.step + 1, Relaxed);
            assert!(*message.step >= next, "messages arrived out of order");
        }
    }

    fn audit(self, _: &Stage) {
        assert!(self.ends.1.try_recv().is_err(), "a message too many");
        self.post.audit(|_| true);
    }
}

enum End {
    Sender(Sender<Message>),
    Receiver(Receiver<Message>),
}

/// A channel for each step, whose ends are dropped while others wait on it.
struct Disconnect {
    post: Post,
    /// For each step and actor.
    ends: Vec<Vec<Mutex<Option<End>>>>,
    /// For each step, how many receivers went on until the channel was disconnected.
    stayed: Vec<Count>,
}

pub fn disconnect(stage: &mut Stage) {
    let capacity = stage.rng.choice([Some(0), Some(1), Some(4), None]).unwrap();
    let ends = stage.per_step(|| {
        let (sender, receiver) = open(capacity);
        let end = |index: usize| match index % 2 {
            0 => End::Sender(sender.clone()),
            _ => End::Receiver(receiver.clone()),
        };
        (0..stage.actors)
            .map(|index| Some(end(index)).into())
            .collect()
    });
    stage.play(Disconnect {
        post: Post::new(stage),
        ends,
        stayed: stage.per_step(Count::default),
    });
}

impl Scenario for Disconnect {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let end = self.ends[actor.step][actor.index].lock().unwrap().take();
        match end.unwrap() {
            End::Sender(sender) => {
                while !actor.one_in(3) && self.post.send(&sender, actor).await {
                    actor.may_panic();
                }
            }
            End::Receiver(receiver) => {
                while !actor.one_in(6) {
                    if self.post.recv(&receiver, actor).await.is_none() {
                        self.stayed[actor.step].add(1);
                        break;
                    }
                    actor.may_panic();
                }
            }
        }
    }

    fn audit(self, _: &Stage) {
        self.post.audit(|step| self.stayed[step].get() > 0);
    }
}
