//! Warm workers: a runtime that stays awake for a moment when it runs out of work.
//!
//! Stable tokio offers two hooks, one before a worker sleeps and one after. [`warmth`] decides in
//! them whether the last worker awake stays so, [`keeper`] is the task that keeps tokio from putting
//! it to sleep, and [`registry`] exports each runtime's readings. tokio still does all sleeping and
//! waking, so nothing here can lose a wake-up.

mod keeper;
mod registry;
mod warmth;

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, io};

use spinpark_core::{Caller, Kind};
use tokio::runtime::{Builder, Runtime};

use warmth::{Next, Warmth};

/// Builds a runtime whose last worker stays awake for a moment after its last task.
///
/// Choose it when work arrives within some microseconds of the runtime falling idle: from threads
/// that ask tasks, or from a client that sends as soon as it has its reply. The line that builds
/// the runtime is a site of kind `worker_idle`, so the worker stays awake only for as long as that
/// has paid there, and not at all in a quiet service or in mode `off`.
///
/// | Runtime | What the warm worker picks up without a wake-up |
/// |---|---|
/// | Current-thread, or one worker | Tasks woken by other threads, I/O and timers |
/// | Several workers | Tasks woken by other threads. A sleeping worker serves I/O and timers, as always |
/// | Several workers on two CPUs | Nothing: they stay cold unless the config pins the site's budget, since a warm one would delay parallel work |
///
/// The runtime holds one task of spinpark's until it shuts down, which
/// [`num_alive_tasks`](tokio::runtime::RuntimeMetrics::num_alive_tasks) counts. Its metrics are
/// labelled with its [name](Builder::name), or else with its site.
///
/// ```
/// # use spinpark_tokio::BuilderExt;
/// let runtime = tokio::runtime::Builder::new_multi_thread()
///     .name("api")
///     .enable_all()
///     .build_adaptive()?;
/// assert_eq!(runtime.block_on(runtime.spawn(async { 6 * 7 }))?, 42);
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait BuilderExt: sealed::Sealed {
    /// As [`Builder::build`], with a warm worker.
    ///
    /// It replaces the builder's [`on_thread_park`](Builder::on_thread_park) and
    /// [`on_thread_unpark`](Builder::on_thread_unpark) hooks, and no others. To keep yours, pass
    /// them to [`build_adaptive_with`](Self::build_adaptive_with).
    #[track_caller]
    fn build_adaptive(&mut self) -> io::Result<Runtime> {
        self.build_adaptive_with(ParkHooks::new())
    }

    /// As [`build_adaptive`](Self::build_adaptive), with park hooks of your own.
    #[track_caller]
    fn build_adaptive_with(&mut self, hooks: ParkHooks) -> io::Result<Runtime>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for tokio::runtime::Builder {}
}

impl BuilderExt for Builder {
    fn build_adaptive_with(&mut self, hooks: ParkHooks) -> io::Result<Runtime> {
        let caller = Caller::here(Kind::WorkerIdle);
        let link = Arc::new(Link {
            warmth: OnceLock::new(),
            resting: AtomicUsize::new(0),
            hooks: hooks.clone(),
        });
        let (before, after) = (link.clone(), link.clone());
        let built = self
            .on_thread_park(move || before.before_park())
            .on_thread_unpark(move || after.after_unpark())
            .build();
        // Another runtime from this builder must not report to this one.
        let (before, after) = (hooks.park, hooks.unpark);
        self.on_thread_park(move || before())
            .on_thread_unpark(move || after());

        let runtime = built?;
        let label = runtime
            .handle()
            .name()
            .map_or_else(|| caller.site().label().to_string(), String::from);
        let warmth = registry::enrol(label, |parks| Warmth::new(caller, runtime.handle(), parks));
        link.warmth.get_or_init(|| Arc::downgrade(&warmth));
        runtime.spawn(keeper::keep(warmth));
        Ok(runtime)
    }
}

type Hook = Arc<dyn Fn() + Send + Sync>;

/// Your own park hooks, for [`BuilderExt::build_adaptive_with`]: tokio has room for one of each,
/// and spinpark takes it.
///
/// They run in pairs around each sleep of a worker, and not while it is kept warm.
///
/// ```
/// # use spinpark_tokio::{BuilderExt, ParkHooks};
/// let hooks = ParkHooks::new()
///     .on_thread_park(|| println!("a worker goes to sleep"))
///     .on_thread_unpark(|| println!("a worker has woken"));
/// let runtime = tokio::runtime::Builder::new_multi_thread().build_adaptive_with(hooks)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ParkHooks {
    park: Hook,
    unpark: Hook,
}

impl ParkHooks {
    /// Hooks that do nothing.
    pub fn new() -> ParkHooks {
        ParkHooks {
            park: Arc::new(|| {}),
            unpark: Arc::new(|| {}),
        }
    }

    /// As [`Builder::on_thread_park`].
    pub fn on_thread_park(mut self, hook: impl Fn() + Send + Sync + 'static) -> ParkHooks {
        self.park = Arc::new(hook);
        self
    }

    /// As [`Builder::on_thread_unpark`].
    pub fn on_thread_unpark(mut self, hook: impl Fn() + Send + Sync + 'static) -> ParkHooks {
        self.unpark = Arc::new(hook);
        self
    }
}

impl Default for ParkHooks {
    fn default() -> ParkHooks {
        ParkHooks::new()
    }
}

impl fmt::Debug for ParkHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParkHooks").finish_non_exhaustive()
    }
}

/// What tokio's hooks hold. The runtime owns them and a [`Warmth`] holds the runtime, so the link
/// is weak. The keeper owns the `Warmth`, and shutdown drops the keeper.
struct Link {
    warmth: OnceLock<Weak<Warmth>>,
    /// The workers that are between their two hooks. It is kept here because workers fall asleep
    /// before there is a `Warmth`, and tokio may never wake those again.
    resting: AtomicUsize,
    hooks: ParkHooks,
}

thread_local! {
    /// What this thread's park hook decided, for the unpark hook that always follows it.
    static DECIDED: Cell<Next> = const { Cell::new(Next::Sleep) };
}

impl Link {
    fn warmth(&self) -> Option<Arc<Warmth>> {
        self.warmth.get()?.upgrade()
    }

    fn before_park(&self) {
        let place = self.resting.fetch_add(1, Relaxed) + 1;
        let next = self.warmth().map_or(Next::Sleep, |warmth| {
            warmth.before_park(place, &self.resting)
        });
        DECIDED.set(next);
        // Last, because a task that it wakes could not run during a spin.
        if next == Next::Sleep {
            (self.hooks.park)();
        }
    }

    fn after_unpark(&self) {
        self.resting.fetch_sub(1, Relaxed);
        if DECIDED.get() == Next::Sleep {
            if let Some(warmth) = self.warmth() {
                warmth.after_sleep();
            }
            (self.hooks.unpark)();
        }
    }
}
