//! A future that is dropped must not take along a wake-up that another waiter needs.
//!
//! Elsewhere an actor that cancels comes back, and so makes up for that fault. Here it does not.

use std::pin::pin;

use fastrand::Rng;
use futures_lite::future::poll_once;
use spinpark::channel::{Receiver, Sender, bounded};
use spinpark::tokio::sync::Semaphore;

use crate::runner::actor::Actor;
use crate::runner::stage::{Cast, Scenario, Stage};

/// Something that futures wait for, in units. It starts with none.
pub trait Supply: Send + Sync + 'static {
    /// `most` units will be added.
    fn new(most: usize, rng: &mut Rng) -> Self;
    fn add(&self);
    /// Uses up `units`, or just one where only that can be asked for.
    fn take(&self, units: usize) -> impl Future<Output = ()> + Send;
    fn left(&self) -> usize;
}

pub struct Messages(Sender<()>, Receiver<()>);

impl Supply for Messages {
    fn new(most: usize, _: &mut Rng) -> Messages {
        let (sender, receiver) = bounded(most);
        Messages(sender, receiver)
    }

    fn add(&self) {
        self.0.try_send(()).unwrap();
    }

    async fn take(&self, _: usize) {
        self.1.recv_async().await.unwrap();
    }

    fn left(&self) -> usize {
        self.1.len()
    }
}

/// Free slots in a channel.
pub struct Room(Messages);

impl Supply for Room {
    fn new(most: usize, rng: &mut Rng) -> Room {
        let messages = Messages::new(most, rng);
        (0..most).for_each(|_| messages.add());
        Room(messages)
    }

    fn add(&self) {
        self.0.1.try_recv().unwrap();
    }

    async fn take(&self, _: usize) {
        self.0.0.send_async(()).await.unwrap();
    }

    fn left(&self) -> usize {
        self.0.0.capacity().unwrap() - self.0.left()
    }
}

impl Supply for Semaphore {
    fn new(_: usize, rng: &mut Rng) -> Semaphore {
        rng.choice([Semaphore::new, Semaphore::new_fifo]).unwrap()(0)
    }

    fn add(&self) {
        self.add_permits(1);
    }

    async fn take(&self, units: usize) {
        self.acquire_many(units as u32).await.unwrap().forget();
    }

    fn left(&self) -> usize {
        self.available_permits()
    }
}

/// In each step the first actor joins the line, adds a unit for each of the others, and leaves.
struct Decoy<S> {
    supplies: Vec<S>,
    takers: usize,
}

pub fn decoy<S: Supply>(stage: &mut Stage) {
    let (takers, mut rng) = (stage.actors - 1, stage.rng.fork());
    let supplies = stage.per_step(|| S::new(takers, &mut rng));
    stage.play(Decoy { supplies, takers });
}

impl<S: Supply> Scenario for Decoy<S> {
    const CAST: Cast = Cast::Both;

    async fn task_step(&self, actor: &mut Actor) {
        let supply = &self.supplies[actor.step];
        if actor.index > 0 {
            while actor.may_cancel(supply.take(1)).await.is_none() {}
            return;
        }
        let mut decoy = pin!(supply.take(actor.rng.usize(1..=self.takers + 1)));
        // A future may yield a few times before it joins the line.
        for _ in 0..actor.rng.u8(1..8) {
            assert!(
                poll_once(&mut decoy).await.is_none(),
                "it took from nothing"
            );
            actor.dawdle_async().await;
        }
        (0..self.takers).for_each(|_| supply.add());
        actor.dawdle();
    }

    fn audit(self, _: &Stage) {
        let none_left = self.supplies.iter().all(|supply| supply.left() == 0);
        assert!(none_left, "conservation of permits and messages");
    }
}
