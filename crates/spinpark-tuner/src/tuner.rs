//! The handle that starts the daemon, reads from it and stops it.

use std::fmt;
#[cfg(feature = "prometheus")]
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::JoinHandle;

use spinpark_core::control;

use crate::config::{Config, Watch};
use crate::daemon::{Daemon, Shared};
#[cfg(feature = "prometheus")]
use crate::export::{self, Endpoint, Server};
use crate::{SiteReport, TunerError, host, report};

/// The background thread that tunes every wait in the process, and exports what it sees.
///
/// Start one early in `main` and keep it. Waits work without it, but only a tuner learns each
/// site's budget, notices a CPU quota or a crowded machine, follows a config file and gives metrics.
/// It needs no async runtime, and works inside one.
///
/// Dropping it stops it. Its learned budgets go, and the config's settings stay in force.
///
/// ```standalone_crate
/// # #[cfg(feature = "prometheus")] {
/// # use spinpark_tuner as spinpark;
/// let tuner = spinpark::Tuner::builder()
///     .listen("127.0.0.1:0".parse()?)
///     .start()?;
/// println!("scrape http://{}/metrics", tuner.local_addr().unwrap());
/// assert!(tuner.render().contains("spinpark_park_cost_seconds"));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the tuner stops when it is dropped"]
pub struct Tuner {
    shared: Arc<Shared>,
    /// The process that has the threads.
    process: u32,
    thread: Option<JoinHandle<()>>,
    #[cfg(feature = "prometheus")]
    server: Option<(SocketAddr, Server)>,
    /// Last, so that the port is free before another tuner can start.
    _only: OnlyTuner,
}

/// The options of a [`Tuner`], which has an example. Each is optional.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing runs until `start` is called"]
pub struct TunerBuilder {
    config_file: Option<PathBuf>,
    #[cfg(feature = "prometheus")]
    listen: Option<SocketAddr>,
}

impl TunerBuilder {
    /// Reads settings from this file, and applies each later edit within two seconds.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.config_file = Some(path.into());
        self
    }

    /// Serves `GET /metrics` on this address, from one more thread. There is no authentication, and
    /// the metrics name your source files.
    #[cfg(feature = "prometheus")]
    pub fn listen(mut self, address: SocketAddr) -> Self {
        self.listen = Some(address);
        self
    }

    /// Starts the tuner. It blocks for a few milliseconds, and returns with the config in force and
    /// the machine calibrated.
    ///
    /// A bad file, a bad `SPINPARK_MODE`, an address in use or another running tuner is an error,
    /// and changes no setting.
    pub fn start(self) -> Result<Tuner, TunerError> {
        let only = OnlyTuner::claim()?;
        control::env_mode().map_err(TunerError::EnvMode)?;
        let (watch, config) = match self.config_file.map(Watch::open).transpose() {
            Ok(Some((watch, config))) => (Some(watch), config),
            Ok(None) => (None, Config::default()),
            Err(error) => return Err(TunerError::Config(error)),
        };
        #[cfg(feature = "prometheus")]
        let endpoint = self
            .listen
            .map(|address| Endpoint::bind(address).map_err(|it| TunerError::Listen(address, it)))
            .transpose()?;

        let daemon = Daemon::new(config, watch);
        let shared = daemon.shared.clone();
        #[cfg(feature = "prometheus")]
        let server = endpoint
            .map(|endpoint| {
                let (address, shared) = (endpoint.address, shared.clone());
                Ok((address, endpoint.serve(move || render(&shared))?))
            })
            .transpose()
            .map_err(TunerError::Spawn)?;
        let thread = host::spawn("spinpark-tuner", || daemon.run()).map_err(TunerError::Spawn)?;
        Ok(Tuner {
            shared,
            process: std::process::id(),
            thread: Some(thread),
            #[cfg(feature = "prometheus")]
            server,
            _only: only,
        })
    }
}

impl Tuner {
    /// The options for a new tuner.
    pub fn builder() -> TunerBuilder {
        TunerBuilder::default()
    }

    /// The metrics as they are now, in the Prometheus text format, for your own server to send.
    #[cfg(feature = "prometheus")]
    pub fn render(&self) -> String {
        render(&self.shared)
    }

    /// The address on which the metrics are served, with the real port if port 0 was asked for.
    #[cfg(feature = "prometheus")]
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.server.as_ref().map(|&(address, _)| address)
    }

    /// Every site that has waited, as it is now, in the order of label and kind.
    pub fn sites(&self) -> Vec<SiteReport> {
        report::sites(&self.shared.status())
    }
}

#[cfg(feature = "prometheus")]
fn render(shared: &Shared) -> String {
    let status = shared.status();
    export::render(&status, &report::sites(&status))
}

impl Drop for Tuner {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // A forked child has no thread to join, and its signal would stop the parent's server.
            std::mem::forget(self.thread.take());
            #[cfg(feature = "prometheus")]
            std::mem::forget(self.server.take());
        }
        if let Some(thread) = self.thread.take() {
            self.shared.stop(thread.thread());
            // A panic there has been reported already, and is no reason for one here.
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Tuner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").finish_non_exhaustive()
    }
}

/// The right to be the process's one tuner.
struct OnlyTuner;

/// Taken with Acquire and given back with Release, so that a tuner's writes follow its forerunner's.
static RUNNING: AtomicBool = AtomicBool::new(false);

impl OnlyTuner {
    fn claim() -> Result<Self, TunerError> {
        match RUNNING.swap(true, Acquire) {
            true => Err(TunerError::AlreadyRunning),
            false => Ok(Self),
        }
    }
}

impl Drop for OnlyTuner {
    fn drop(&mut self) {
        RUNNING.store(false, Release);
    }
}
