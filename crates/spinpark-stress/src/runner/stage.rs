//! Plays one episode: starts its threads and tasks, keeps them in step, and waits for them.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{hint, thread};

use fastrand::Rng;
use futures_lite::{FutureExt, future};
use spinpark::tokio::BuilderExt;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Barrier, mpsc};

use super::actor::{Actor, Planned};
use super::evidence::Count;
use super::watchdog::Programme;

/// Who may play a scenario.
pub enum Cast {
    Threads,
    Tasks,
    Both,
}

/// A primitive, what an actor does with it in one step, and what must hold in the end.
///
/// A step may wait for other actors' steps of the same number or lower, and must leave no lock
/// held. A scenario gives one of the two forms of step, or both.
pub trait Scenario: Send + Sync + Sized + 'static {
    const CAST: Cast;

    fn thread_step(&self, actor: &mut Actor) {
        spinpark::block_on(self.task_step(actor));
    }

    fn task_step(&self, actor: &mut Actor) -> impl Future<Output = ()> + Send {
        async { self.thread_step(actor) }
    }

    /// Runs when all actors have ended.
    fn audit(self, stage: &Stage);
}

/// A runtime of a random kind, and its description.
pub fn runtime(rng: &mut Rng) -> (Runtime, String) {
    let (workers, adaptive) = (rng.usize(..4), rng.bool());
    let mut builder = match workers {
        0 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.worker_threads(workers.max(1)).enable_all();
    if rng.bool() {
        // The blocking pool's threads retire while work still comes.
        builder.thread_keep_alive(Duration::from_micros(rng.u64(..2_000)));
    }
    let (built, how) = match adaptive {
        true => (builder.build_adaptive(), "an adaptive"),
        false => (builder.build(), "a stock"),
    };
    let flavour = format!("{how} runtime of {workers} workers");
    (built.expect("building a runtime"), flavour)
}

/// The plan of one episode.
pub struct Stage<'a> {
    title: String,
    pub runtime: &'a Runtime,
    pub rng: Rng,
    pub actors: usize,
    /// How many steps each actor takes.
    pub steps: usize,
    /// How many of them it takes before it waits for the others.
    burst: usize,
    /// Of four actors, how many are tasks on average, where there is a choice.
    tasks_in_four: u8,
    pace: u32,
}

impl<'a> Stage<'a> {
    /// `most_actors` is even.
    pub fn new(title: String, runtime: &'a Runtime, most_actors: usize, mut rng: Rng) -> Stage<'a> {
        let actors = rng.usize(2..=most_actors);
        let burst = 1 << rng.u32(..8);
        Stage {
            title,
            runtime,
            actors,
            steps: (rng.usize(100..800) / actors).next_multiple_of(burst),
            burst,
            tasks_in_four: rng.u8(..=4),
            pace: rng.u32(..12),
            rng,
        }
    }

    /// Makes the number of actors even.
    pub fn pair_up(&mut self) {
        self.actors = self.actors.next_multiple_of(2);
    }

    /// Takes fewer steps, for a scenario whose steps are about `factor` times as long as most.
    pub fn shorten(&mut self, factor: usize) {
        self.burst = self.burst.div_ceil(factor);
        self.steps = self.steps.div_ceil(factor).next_multiple_of(self.burst);
    }

    pub fn per_step<T>(&self, make: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(make).take(self.steps).collect()
    }

    pub fn per_actor<T>(&self, make: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(make).take(self.actors).collect()
    }

    pub fn play<S: Scenario>(&mut self, scenario: S) {
        let are_tasks: Vec<bool> = (0..self.actors)
            .map(|_| match S::CAST {
                Cast::Threads => false,
                Cast::Tasks => true,
                Cast::Both => self.rng.u8(..4) < self.tasks_in_four,
            })
            .collect();
        let Stage { actors, burst, .. } = *self;
        let title = format!("{}: {actors} actors, bursts of {burst}", self.title);
        let programme = Programme::announce(title, &are_tasks);
        let episode = Arc::new(Episode {
            scenario,
            programme: programme.clone(),
            actors: self.actors,
            burst: self.burst,
            bursts: self.steps / self.burst,
            meeting: Barrier::new(self.actors),
            awake: Count::default(),
        });
        let (playing, mut ended) = mpsc::channel::<()>(1);
        let mut threads = Vec::new();
        for (index, is_task) in are_tasks.into_iter().enumerate() {
            let player = Player {
                episode: episode.clone(),
                actor: Actor {
                    index,
                    step: 0,
                    is_task,
                    is_exiting: false,
                    rng: self.rng.fork(),
                    pace: self.pace,
                },
                _playing: playing.clone(),
            };
            match is_task {
                true => drop(self.runtime.spawn(player.play_as_task())),
                false => threads.push(thread::spawn(|| player.play_as_thread())),
            }
        }
        drop(playing);
        self.runtime.block_on(ended.recv());
        threads.into_iter().for_each(|it| it.join().unwrap());
        let episode = Arc::into_inner(episode).expect("every actor has ended");
        episode.scenario.audit(self);
    }
}

struct Episode<S> {
    scenario: S,
    programme: Arc<Programme>,
    actors: usize,
    burst: usize,
    bursts: usize,
    /// tokio's, so that it does not depend on the code under test.
    meeting: Barrier,
    /// How many times an actor has left the meeting.
    awake: Count,
}

struct Player<S> {
    episode: Arc<Episode<S>>,
    actor: Actor,
    /// Last, so that the episode has been let go when the stage sees this dropped.
    _playing: mpsc::Sender<()>,
}

/// Runs its closure among a thread's thread-local destructors.
struct LastWords(Cell<Option<Box<dyn FnOnce()>>>);

impl Drop for LastWords {
    fn drop(&mut self) {
        if let Some(words) = self.0.take() {
            words();
        }
    }
}

thread_local! {
    static LAST_WORDS: LastWords = const { LastWords(Cell::new(None)) };
}

impl<S: Scenario> Player<S> {
    fn play_as_thread(mut self) {
        // Destructors run in reverse order of first use, so this one follows the library's.
        LAST_WORDS.with(|_| ());
        for burst in 0..self.episode.bursts {
            future::block_on(self.meet(burst));
            if burst + 1 == self.episode.bursts && self.actor.one_in(4) {
                self.actor.is_exiting = true;
                let words = Box::new(move || self.thread_burst(burst));
                return LAST_WORDS.with(|last| last.0.set(Some(words)));
            }
            self.thread_burst(burst);
        }
    }

    fn thread_burst(&mut self, burst: usize) {
        for step in self.steps_of(burst) {
            self.begin_step(step);
            self.actor.dawdle();
            let step = || self.episode.scenario.thread_step(&mut self.actor);
            forgive_planned(catch_unwind(AssertUnwindSafe(step)));
            self.episode.programme.end_step(self.actor.index);
        }
    }

    async fn play_as_task(mut self) {
        for burst in 0..self.episode.bursts {
            self.meet(burst).await;
            for step in self.steps_of(burst) {
                self.begin_step(step);
                self.actor.dawdle_async().await;
                let step = self.episode.scenario.task_step(&mut self.actor);
                forgive_planned(AssertUnwindSafe(step).catch_unwind().await);
                self.episode.programme.end_step(self.actor.index);
            }
        }
    }

    fn begin_step(&mut self, step: usize) {
        self.actor.step = step;
        self.episode.programme.begin_step(self.actor.index, step);
    }

    fn steps_of(&self, burst: usize) -> Range<usize> {
        burst * self.episode.burst..(burst + 1) * self.episode.burst
    }

    /// Waits for all actors, and then spins briefly until a second one is awake: a short burst would
    /// otherwise be over before anyone could race with it.
    async fn meet(&self, burst: usize) {
        let episode = &*self.episode;
        episode.meeting.wait().await;
        episode.awake.add(1);
        let alone = |_: &u32| episode.awake.get() < burst * episode.actors + 2;
        (0..2_000).take_while(alone).for_each(|_| hint::spin_loop());
    }
}

fn forgive_planned(outcome: thread::Result<()>) {
    match outcome {
        Err(panic) if !panic.is::<Planned>() => resume_unwind(panic),
        _ => {}
    }
}
