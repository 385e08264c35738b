//! The comparison: the same phases of load on both builds of the service.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spinpark::Tuner;

use super::load::{Arrivals, Running, Service, Storage};
use super::report::{Figures, Phase, Report, SiteState};
use super::usage::Usage;
use super::{adaptive, stock};
use crate::scrape::Scrape;

/// Every latency is kept, so the length of a run is bounded.
const LONGEST: Duration = Duration::from_mins(10);

/// The share of each phase that passes before measuring starts, while caches fill, pools grow and
/// the tuner learns.
const WARM_UP: f64 = 0.2;

const PHASES: [(&str, Arrivals, Storage); 3] = [
    ("flat out", Arrivals::FlatOut, Storage::Fast),
    ("steady", Arrivals::Paced(1000.0), Storage::Fast),
    ("slow storage", Arrivals::Paced(400.0), Storage::Slow),
];

/// What both builds have in common.
struct Trial {
    workers: usize,
    phase_length: Duration,
    seed: u64,
    progress: ProgressBar,
}

/// Measures both builds, in about `length` altogether.
pub fn run(length: Duration, workers: usize) -> Result<Report> {
    ensure!(
        length <= LONGEST,
        "without --serve, --seconds is at most {}",
        LONGEST.as_secs()
    );
    let steps = 2 * PHASES.len() as u32;
    let style = ProgressStyle::with_template("{spinner} {bar:30} {elapsed:>3}  {msg}")?;
    let progress = ProgressBar::new(steps.into()).with_style(style);
    progress.enable_steady_tick(Duration::from_millis(250));
    let trial = Trial {
        workers,
        phase_length: length / steps,
        seed: fastrand::u32(..).into(),
        progress: progress.with_finish(ProgressFinish::AndClear),
    };

    let stock = trial.run::<stock::Catalog, _>("stock", || Ok(()))?;
    // Only now, so that the tuner's own cost counts against spinpark alone.
    let tuner = Tuner::builder().start()?;
    let tuned = trial.run::<adaptive::Catalog, _>("spinpark", || Scrape::parse(&tuner.render()))?;

    let phases = PHASES.iter().zip(stock).zip(tuned);
    let phases = phases.map(
        |((&(name, ..), (stock, _)), (spinpark, [start, end]))| Phase {
            name,
            stock,
            spinpark,
            sites: SiteState::all(end.since(&start)),
        },
    );
    Ok(Report {
        workers,
        optimised: !cfg!(debug_assertions),
        phases: phases.collect(),
    })
}

impl Trial {
    /// Each phase's figures, and what `observe` returned at its start and at its end.
    fn run<S: Service, T>(
        &self,
        build: &str,
        observe: impl Fn() -> Result<T>,
    ) -> Result<Vec<(Figures, [T; 2])>> {
        let running = Running::<S>::start(self.workers)?;
        let mut seeds = fastrand::Rng::with_seed(self.seed);
        let phase = |(name, arrivals, storage)| {
            self.progress.set_message(format!("{build}: {name}"));
            let mut load = |share: f64| {
                running.load(
                    arrivals,
                    storage,
                    self.phase_length.mul_f64(share),
                    seeds.u64(..),
                )
            };
            load(WARM_UP)?;

            let at_start = observe()?;
            let (start, usage) = (Instant::now(), Usage::now());
            let latencies = load(1.0 - WARM_UP)?;
            let (elapsed, usage) = (start.elapsed(), usage.zip(Usage::now()));
            let at_end = observe()?;

            self.progress.inc(1);
            Ok((Figures::new(latencies, elapsed, usage), [at_start, at_end]))
        };
        PHASES.into_iter().map(phase).collect()
    }
}
