//! What the process uses between phases, and whether that keeps growing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::os;

/// Counts the bytes in use, which show a small leak long before the resident size does.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HEAP: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `block` came from `System`, through `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Each measure, and the rise in it that a tuner or the allocator's caches can explain.
const MEASURES: [(&str, usize); 4] = [
    ("KiB resident", 64 << 10),
    ("KiB heap", 512),
    ("threads", 3),
    ("files", 8),
];

/// A reading of each of [`MEASURES`].
#[derive(Clone, Copy)]
pub struct Usage([usize; MEASURES.len()]);

impl Usage {
    pub fn now() -> Usage {
        let heap = HEAP.load(Relaxed);
        Usage([
            os::resident_bytes() >> 10,
            heap >> 10,
            os::threads().len(),
            os::open_files(),
        ])
    }

    fn lower(self, other: Usage) -> Usage {
        Usage(std::array::from_fn(|at| self.0[at].min(other.0[at])))
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().zip(MEASURES);
        let parts: Vec<_> = parts.map(|(n, (unit, _))| format!("{n} {unit}")).collect();
        f.write_str(&parts.join(", "))
    }
}

/// The lowest usage in each of some equal spans of the run. Its own size is bounded.
#[derive(Default)]
pub struct History {
    floors: Vec<Usage>,
    readings: usize,
    /// A span is two to this power readings long.
    doublings: u32,
}

impl History {
    /// In fewer, a tuner that happens to stay on could pass for growth.
    const FEWEST_READINGS: usize = 128;
    const MOST_SPANS: usize = 64;

    pub fn record(&mut self, usage: Usage) {
        if self.readings >> self.doublings == Self::MOST_SPANS {
            let pairs = self.floors.chunks(2);
            self.floors = pairs.map(|pair| pair[0].lower(pair[1])).collect();
            self.doublings += 1;
        }
        match self.floors.get_mut(self.readings >> self.doublings) {
            Some(floor) => *floor = floor.lower(usage),
            None => self.floors.push(usage),
        }
        self.readings += 1;
    }

    /// The lowest usage in each of the last three quarters of the run, if it is long enough to
    /// tell. The first quarter is for warming up.
    pub fn quarters(&self) -> Option<[Usage; 3]> {
        if self.readings < Self::FEWEST_READINGS {
            return None;
        }
        let mut quarters = self.floors.rchunks(self.floors.len() / 4);
        let mut floor = || quarters.next()?.iter().copied().reduce(Usage::lower);
        let (late, middle, early) = (floor()?, floor()?, floor()?);
        Some([early, middle, late])
    }

    /// Describes a measure whose floor has risen twice in a row, and by more than is explicable.
    pub fn growth(&self) -> Option<String> {
        let quarters = self.quarters()?;
        MEASURES.iter().enumerate().find_map(|(at, (unit, slack))| {
            let [early, middle, late] = quarters.map(|floor| floor.0[at]);
            (early < middle && middle < late && late - early > *slack)
                .then(|| format!("usage keeps growing: {early}, {middle}, {late} {unit}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_complaint(usage: impl Fn(usize) -> [usize; 4]) -> Option<String> {
        let mut history = History::default();
        (0..10_000).find_map(|phase| {
            history.record(Usage(usage(phase)));
            assert!(history.floors.len() <= History::MOST_SPANS);
            history.growth()
        })
    }

    #[test]
    fn a_slow_leak_of_each_measure_is_growth() {
        let leaks = |usage: fn(usize) -> [usize; 4]| first_complaint(usage).unwrap();
        assert!(leaks(|phase| [phase * 20, 0, 0, 0]).ends_with("resident"));
        assert!(leaks(|phase| [0, phase / 4 + phase % 7 * 900, 0, 0]).ends_with("heap"));
        assert!(leaks(|phase| [0, 0, phase / 500, 0]).ends_with("threads"));
        assert!(leaks(|phase| [0, 0, 0, phase / 100]).ends_with("files"));
    }

    #[test]
    fn a_step_or_a_peak_is_not() {
        let step = |phase| [0, if phase < 3_000 { 100 } else { 9_000 }, 2, 4];
        assert_eq!(first_complaint(step), None);
        assert_eq!(first_complaint(|phase| [0, phase % 3 * phase, 2, 4]), None);
    }
}
