//! Locks, channels and a blocking pool that spin, then park, and tune themselves for each call site.
//!
//! A wait spins while that has paid at its line of code, and then sleeps. Most types have the API of
//! the one that they replace, so moving over is a change of import. Nothing needs initialising.
//!
//! ```
//! use spinpark::{Mutex, channel};
//!
//! static TOTAL: Mutex<u64> = Mutex::new(0);
//!
//! let (sender, receiver) = channel::bounded(16);
//! let worker = std::thread::spawn(move || receiver.iter().for_each(|n: u64| *TOTAL.lock() += n));
//! (1..=100).try_for_each(|n| sender.send(n))?;
//! drop(sender);
//! worker.join().unwrap();
//! assert_eq!(*TOTAL.lock(), 5050);
//! # Ok::<(), channel::SendError<u64>>(())
//! ```
//!
//! It helps where waits last microseconds and a core is free. Elsewhere it stops spinning, and is
//! then about as fast as a library that only sleeps.
//!
//! # Which type to choose
//!
//! | To | Use | It replaces |
//! |---|---|---|
//! | Share data between threads, or between tasks without an `.await` under the lock | [`Mutex`] | parking_lot's |
//! | Share data that is read far more often than written | [`RwLock`] | parking_lot's |
//! | Serve sleeping waiters strictly in order | [`FairMutex`] | parking_lot's |
//! | Lock again what this thread already holds | [`ReentrantMutex`], [`RecursiveRwLock`] | parking_lot's |
//! | Wait until locked data changes | [`Condvar`] | parking_lot's |
//! | Initialise once | [`Once`] | parking_lot's |
//! | Pass messages between threads, tasks or both | [`channel`] | crossbeam-channel, without `select!` |
//! | Let a number of threads in at a time | [`Semaphore`] | A counter under a condvar |
//! | Wait for a flag, or for a number of jobs | [`Event`], [`Countdown`] | The same |
//! | Have threads meet after each step | [`Barrier`] | std's |
//! | Wait for a future on a plain thread | [`block_on`] | futures' |
//! | Poll something that cannot wake you | [`SpinWait`], [`yield_normalized`] | A loop of `spin_loop` |
//! | Keep a spin lock from burning time slices | [`SpinLock`] | A classic spin lock |
//! | Hold a lock or a permit across an `.await` | [`tokio::sync`] | tokio's |
//! | Run blocking code or file operations from a task | [`tokio::task::spawn_blocking`], [`tokio::fs`] | tokio's |
//! | Keep a runtime's worker awake between close requests | [`tokio::BuilderExt`] | `Builder::build` |
//!
//! No lock is poisoned by a panic. Import from `spinpark::tokio` by its full path: after
//! `use spinpark::*` the name `tokio` would be ambiguous.
//!
//! # Sites
//!
//! A *site* is the `file:line` that waits. Each has its own spin budget and its own metrics, from
//! its first contended wait on. Put `#[track_caller]` on a function that wraps a lock, or all of its
//! callers share one site. An operation that succeeds at once is not counted.
//!
//! # The tuner
//!
//! By itself a site spins for about what sleeping would cost, and backs off when its spins fail. A
//! [`Tuner`] is one background thread that learns each site's best budget, stops all spinning under
//! a CPU quota or on a crowded host, follows a config file and exports metrics. It changes speed,
//! never results. Start it in a program's `main`, not in a library.
//!
//! ```standalone_crate
//! # #[cfg(feature = "prometheus")] {
//! let tuner = spinpark::Tuner::builder()
//!     .listen("127.0.0.1:0".parse()?) // serves GET /metrics
//!     .start()?;
//! assert!(tuner.render().contains("spinpark_park_cost_seconds"));
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With [`config_file`](TunerBuilder::config_file), an operator can override it as the program runs:
//!
//! ```toml
//! mode = "balanced"
//!
//! [[site]]
//! match = "*src/cache.rs:*"
//! spin = "5us"
//! ```
//!
//! | Mode | A wait |
//! |---|---|
//! | `balanced`, the default | Spins for about what sleeping would cost |
//! | `latency` | Spends CPU for speed, by default for up to 50 µs |
//! | `off` | Sleeps at once, and is still measured |
//!
//! The environment variable `SPINPARK_MODE` sets the mode with or without a tuner. It wins over the
//! file, except that `off` from either wins.
//!
//! # Cargo features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `tokio` | On | The [`tokio`] module; the channel's futures use tokio's cooperative budget |
//! | `tuner` | On | [`Tuner`], with export through the `metrics` facade |
//! | `prometheus` | On | [`TunerBuilder::listen`] and [`Tuner::render`]; implies `tuner` |
//! | `arc_lock`, `owning_ref`, `serde`, `nightly` | Off | What they add to parking_lot |
//! | `send_guard` | Off | `Send` for the guards of blocking locks |
//! | `deadlock_detection` | Off | A build error that says why it is not supported |
//!
//! A library that needs only the blocking types and the channel should set
//! `default-features = false`.
//!
//! # Platforms
//!
//! It needs Rust 1.95. Linux is the tuned platform; there a process registers for `membarrier` before
//! `main`, unless `SPINPARK_MODE` is `off`. Other systems use a portable back end, and their tuner
//! sees no quota or crowd.

#[doc(inline)]
pub use spinpark_channel as channel;
pub use spinpark_core::{SpinWait, yield_normalized};
pub use spinpark_sync::*;
#[cfg(feature = "tuner")]
pub use spinpark_tuner::{SiteReport, Tuner, TunerBuilder, TunerError, config::ConfigError};

/// The types of a [`SiteReport`]'s fields.
///
/// ```standalone_crate
/// use std::time::Duration;
///
/// use spinpark::report::{Kind, Outcome};
///
/// let tuner = spinpark::Tuner::builder().start()?;
/// spinpark::Event::new().wait_for(Duration::from_millis(1));
///
/// let sites = tuner.sites();
/// let site = sites.iter().find(|site| site.kind == Kind::EventWait).unwrap();
/// assert_eq!(site.stats.of(Outcome::TimedOut).waits, 1);
/// # Ok::<(), spinpark::TunerError>(())
/// ```
#[cfg(feature = "tuner")]
pub mod report {
    pub use spinpark_core::{Class, Histogram, Kind, Outcome, Reason, Stats, Suspension, Tally};
}

/// Faster counterparts of tokio's blocking pool, async locks and `fs`, under tokio's own paths.
#[cfg(feature = "tokio")]
pub mod tokio {
    pub use spinpark_tokio::*;
}
