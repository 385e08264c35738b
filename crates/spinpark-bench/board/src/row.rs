//! What a row of the scoreboard is: a load, a host to run it on, a metric and goals.

use serde::{Deserialize, Serialize};

use crate::inputs::Span;

/// The family of types that compete on a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Primitive {
    /// A pool for blocking jobs.
    Pool,
    /// Async file system calls.
    Fs,
    /// A blocking mutex.
    Mutex,
    /// A mutex that serves its waiters in order.
    FairMutex,
    /// A blocking reader-writer lock.
    RwLock,
    /// A lock with no queue of waiters.
    SpinLock,
    /// A condition variable with its mutex.
    Condvar,
    /// A blocking counting semaphore.
    Semaphore,
    /// A manual-reset event.
    Event,
    /// A counter that is awaited until it reaches zero.
    Countdown,
    /// A reusable barrier.
    Barrier,
    /// A bounded channel between threads.
    Channel,
    /// An executor for one future.
    BlockOn,
    /// A tokio runtime with a channel between threads and tasks.
    Runtime,
    /// A mutex for tasks.
    AsyncMutex,
    /// A reader-writer lock for tasks.
    AsyncRwLock,
    /// A semaphore for tasks.
    AsyncSemaphore,
    /// A way to turn a spin budget into a number of pauses.
    Pacer,
}

/// What the threads of a row do with its primitive. Each is described at its workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shape {
    /// The primitive's ordinary use: lock, hand off, meet, offload, stat or ask.
    Plain,
    Hog,
    FirstWait,
    Permits,
    Broadcast,
    Stream,
    TimerBeside,
    SocketBeside,
    Walk,
    Echo,
    EchoAtRate,
    BurstFromThread,
    BurstFromTask,
    SpinLength,
}

/// The part of a row that a workload reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub primitive: Primitive,
    pub shape: Shape,
    /// Threads, or tasks, that use the primitive.
    pub threads: usize,
    /// The runtime's worker threads.
    pub workers: usize,
    /// Jobs in flight, or permits.
    pub width: usize,
    /// The length of a simulated pause instruction.
    pub pause_ns: f64,
}

/// The machine as a row's processes find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Free,
    /// One busy thread on each CPU, in another process.
    Crowded,
    OneCpu,
    /// Every CPU during the warm-up, then one.
    Narrowed,
    /// A quota of half a CPU.
    Quota,
    /// A quota of two CPUs during the warm-up, then half of one.
    QuotaLowered,
}

/// The figure that a row is judged by. Each is in nanoseconds, and lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Metric {
    Time,
    Cpu,
    P50,
    P99,
    Longest,
    Throttled,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time/op",
            Self::Cpu => "CPU/op",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::Longest => "longest wait",
            Self::Throttled => "throttled/op",
        }
    }
}

/// What spinpark has to reach on a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Goal {
    /// This many times better than the best peer.
    BestPeer(f64),
    /// This many times better than the named entrant.
    Entrant(String, f64),
    /// At most this many nanoseconds.
    Under(f64),
    /// Within a fraction `tolerance` of `ns`, on either side.
    Near { ns: f64, tolerance: f64 },
}

impl Goal {
    /// Whether it is a goal against this very entrant.
    pub fn names(&self, entrant: &str) -> bool {
        matches!(self, Goal::Entrant(name, _) if name == entrant)
    }
}

/// One line of the scoreboard.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// Words joined by dots, from general to particular.
    pub name: String,
    pub section: &'static str,
    pub about: String,
    pub load: Load,
    /// Time spent inside the lock or the job, or by the side that answers.
    pub hold: Span,
    /// Time spent between operations, by the side that asks.
    pub gap: Span,
    /// One operation in this many is the rare kind (a write, or an await under the lock); 0: none.
    pub rare_one_in: u32,
    pub host: Host,
    pub metric: Metric,
    pub goals: Vec<Goal>,
    /// How many times longer than usual a round is, for loads that are slow to even out.
    pub stretch: u32,
}

impl Row {
    pub fn new(name: impl Into<String>, primitive: Primitive, about: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            section: "",
            about: about.into(),
            load: Load {
                primitive,
                shape: Shape::Plain,
                threads: 1,
                workers: 1,
                width: 1,
                pause_ns: 0.0,
            },
            hold: Span::None,
            gap: Span::None,
            rare_one_in: 0,
            host: Host::Free,
            metric: Metric::Time,
            goals: Vec::new(),
            stretch: 1,
        }
    }

    /// Whether every sample needs a process that has never waited.
    pub fn is_cold(&self) -> bool {
        self.load.shape == Shape::FirstWait
    }

    /// Whether spinpark runs under its settings. The calibration rows use no site, and a tuner
    /// would calibrate before a process's first wait, which is to pay for that itself.
    pub fn heeds_settings(&self) -> bool {
        self.load.primitive != Primitive::Pacer && !self.is_cold()
    }

    pub fn has_goal_against(&self, entrant: &str) -> bool {
        self.goals.iter().any(|goal| goal.names(entrant))
    }

    pub fn shape(mut self, shape: Shape) -> Self {
        self.load.shape = shape;
        self
    }

    pub fn threads(mut self, threads: usize) -> Self {
        self.load.threads = threads;
        self
    }

    pub fn workers(mut self, workers: usize) -> Self {
        self.load.workers = workers;
        self
    }

    pub fn width(mut self, width: usize) -> Self {
        self.load.width = width;
        self
    }

    pub fn pause_ns(mut self, pause_ns: f64) -> Self {
        self.load.pause_ns = pause_ns;
        self
    }

    pub fn spans(self, hold: Span, gap: Span) -> Self {
        Self { hold, gap, ..self }
    }

    pub fn rare_one_in(self, rare_one_in: u32) -> Self {
        Self {
            rare_one_in,
            ..self
        }
    }

    pub fn host(self, host: Host) -> Self {
        Self { host, ..self }
    }

    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    pub fn stretch(self, stretch: u32) -> Self {
        Self { stretch, ..self }
    }

    pub fn goal(mut self, goal: Goal) -> Self {
        self.goals.push(goal);
        self
    }

    pub fn beats_peers(self, times: f64) -> Self {
        self.goal(Goal::BestPeer(times))
    }

    pub fn beats(self, entrant: &str, times: f64) -> Self {
        self.goal(Goal::Entrant(entrant.to_owned(), times))
    }
}
