//! The run's clock, the check for progress, and the report of a failure.
//!
//! Nothing here waits on a spinpark primitive, and its counters are `Relaxed`, so that they order
//! nothing that the primitives should have ordered.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

const TICK: Duration = Duration::from_millis(20);

static CLOCK_NANOS: AtomicU64 = AtomicU64::new(0);
static STEPS: AtomicU64 = AtomicU64::new(0);
static FAILING: AtomicBool = AtomicBool::new(false);
static EPISODES: Mutex<Vec<Weak<Programme>>> = Mutex::new(Vec::new());

/// Starts the clock. From now on a panic on any thread, or `hang` without a step, ends the process.
pub fn start(seed: u64, hang: Duration) {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !FAILING.swap(true, Relaxed) {
            print_panic(panic);
            fail(seed);
        }
        loop {
            thread::park();
        }
    }));
    thread::spawn(move || {
        let (mut seen, mut seen_at) = (0, Duration::ZERO);
        let mut last_tick = Instant::now();
        loop {
            thread::sleep(TICK);
            let now = Instant::now();
            // After a longer gap the process was stopped, frozen or starved.
            let passed = (now - last_tick).min(2 * TICK);
            last_tick = now;
            CLOCK_NANOS.fetch_add(passed.as_nanos() as u64, Relaxed);
            if steps() != seen {
                (seen, seen_at) = (steps(), clock());
            }
            assert!(clock() - seen_at < hang, "no progress for {hang:?}");
        }
    });
}

/// How long the process has been allowed to run.
pub fn clock() -> Duration {
    Duration::from_nanos(CLOCK_NANOS.load(Relaxed))
}

/// How many steps all actors have finished.
pub fn steps() -> u64 {
    STEPS.load(Relaxed)
}

/// An episode under way, and where its actors are, for the report of a failure.
pub struct Programme {
    title: String,
    roles: Vec<Role>,
}

/// On a cache line of its own, so that it does not slow the race that it watches.
#[repr(align(128))]
struct Role {
    is_task: bool,
    step: AtomicUsize,
}

impl Programme {
    const BETWEEN_STEPS: usize = usize::MAX;

    /// Failures name the episode for as long as the result lives.
    pub fn announce(title: String, are_tasks: &[bool]) -> Arc<Programme> {
        let role = |&is_task| Role {
            is_task,
            step: Self::BETWEEN_STEPS.into(),
        };
        let roles = are_tasks.iter().map(role).collect();
        let programme = Arc::new(Programme { title, roles });
        let mut episodes = EPISODES.lock().unwrap();
        episodes.retain(|episode| episode.strong_count() > 0);
        episodes.push(Arc::downgrade(&programme));
        programme
    }

    pub fn begin_step(&self, actor: usize, step: usize) {
        self.roles[actor].step.store(step, Relaxed);
    }

    pub fn end_step(&self, actor: usize) {
        self.roles[actor].step.store(Self::BETWEEN_STEPS, Relaxed);
        STEPS.fetch_add(1, Relaxed);
    }

    fn report(&self) {
        eprintln!("  playing {}", self.title);
        for (index, role) in self.roles.iter().enumerate() {
            let who = if role.is_task { "task" } else { "thread" };
            match role.step.load(Relaxed) {
                Self::BETWEEN_STEPS => {}
                step => eprintln!("    actor {index}, a {who}, is in step {step}"),
            }
        }
    }
}

fn fail(seed: u64) -> ! {
    eprintln!("FAILED after {:.1?} with --seed {seed}", clock());
    for episode in EPISODES.lock().unwrap().iter().filter_map(Weak::upgrade) {
        episode.report();
    }
    // On another thread, since the fault may have left a part of the queue locked.
    let (answer, waits) = mpsc::channel();
    thread::spawn(move || answer.send(spinpark_core::oldest_waits()));
    match waits.recv_timeout(Duration::from_secs(5)) {
        Ok(waits) if waits.is_empty() => eprintln!("  nobody is in the waiter queue"),
        Ok(waits) => {
            for (site, age) in waits {
                let (kind, label) = (site.kind().name(), site.label());
                eprintln!("  waiting for {age:.1?} in {kind} at {label}");
            }
        }
        Err(_) => eprintln!("  the waiter queue is locked"),
    }
    process::exit(1)
}
