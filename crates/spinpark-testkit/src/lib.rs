//! Hang guards and site look-ups for spinpark's own tests.

use std::panic::Location;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use spinpark_core::{Kind, Outcome, Site, Stats};

/// Far longer than any test needs, even emulated or on a crowded machine.
pub const HANG: Duration = Duration::from_secs(60);

/// Runs `test` on a thread of its own, and fails with a list of who waits where if it hangs.
#[track_caller]
pub fn guarded<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let runner = thread::spawn(move || {
        let _alive = alive;
        test()
    });
    let hung = ended.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout);
    assert!(
        !hung,
        "the test hangs; waiting: {:?}",
        spinpark_core::oldest_waits()
    );
    runner
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Polls until `condition` holds, and fails if that takes as long as a hang.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG, "the condition never held");
        thread::sleep(Duration::from_micros(200));
    }
}

/// A line of a test, through which to look at the sites of that line.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    file: &'static str,
    line: u32,
}

impl Line {
    /// The line `offset` lines below the caller's.
    #[track_caller]
    pub fn below(offset: u32) -> Line {
        let here = Location::caller();
        Line {
            file: here.file(),
            line: here.line() + offset,
        }
    }

    fn holds(self, site: &Site, kind: Kind) -> bool {
        let place = site.location().map(|at| (at.file(), at.line()));
        site.kind() == kind && place == Some((self.file, self.line))
    }

    /// This line's site, once it has begun a wait of this kind.
    pub fn site(self, kind: Kind) -> Option<&'static Site> {
        spinpark_core::sites().find(|site| self.holds(site, kind))
    }

    /// The totals of this line's finished waits.
    pub fn stats(self, kind: Kind) -> Stats {
        self.site(kind).map(Site::stats).unwrap_or_default()
    }

    /// How many of this line's waits ended in `outcome`.
    pub fn waits(self, kind: Kind, outcome: Outcome) -> u64 {
        self.stats(kind).of(outcome).waits
    }

    /// Returns once a thread or task of this line is in the queue.
    #[track_caller]
    pub fn await_parked(self, kind: Kind) {
        eventually(|| {
            spinpark_core::oldest_waits()
                .iter()
                .any(|(site, _)| self.holds(site, kind))
        });
    }
}
