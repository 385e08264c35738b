//! A round's inputs: hold times and gaps, drawn from a seed before the round begins.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

const TABLE_LEN: usize = 1024;

/// A distribution of durations, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Span {
    None,
    /// Computing, for this long give or take a fifth.
    Work(u32),
    /// Computing, for anything up to this long.
    UpTo(u32),
    /// Computing: as much time in long spans as in short ones, in random order.
    Mixed {
        short: u32,
        long: u32,
    },
    /// As `Mixed`, but a run of short spans and a run of long ones take turns.
    Shifting {
        short: u32,
        long: u32,
    },
    /// Sleeping, for this long give or take a fifth.
    Sleep(u32),
}

/// Draws from a [`Span`]: steps of [`work`], or nanoseconds of sleep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    pub asleep: bool,
    pub values: Vec<u32>,
}

impl Span {
    pub fn draw(self, rng: &mut Rng, steps_per_ns: f64) -> Table {
        let about = |rng: &mut Rng, ns: u32| rng.u32(ns - ns / 5..=ns + ns / 5);
        let mut values: Vec<u32> = match self {
            Self::None => Vec::new(),
            Self::Work(ns) | Self::Sleep(ns) => (0..TABLE_LEN).map(|_| about(rng, ns)).collect(),
            Self::UpTo(ns) => (0..TABLE_LEN).map(|_| rng.u32(..=ns)).collect(),
            Self::Mixed { short, long } | Self::Shifting { short, long } => {
                let longs = TABLE_LEN * short as usize / (short + long) as usize;
                (0..TABLE_LEN)
                    .map(|i| about(rng, if i < longs { long } else { short }))
                    .collect()
            }
        };
        match self {
            Self::Mixed { .. } => rng.shuffle(&mut values),
            // A slow entrant reads only part of the table, so the long run must fall anywhere.
            Self::Shifting { .. } => values.rotate_left(rng.usize(..TABLE_LEN)),
            _ => {}
        }
        let asleep = matches!(self, Self::Sleep(_));
        if !asleep {
            for value in &mut values {
                *value = (f64::from(*value) * steps_per_ns).round() as u32;
            }
        }
        Table { asleep, values }
    }
}

/// Draws the distances between rare operations, so that on average one in `one_in` is rare.
pub(crate) fn draw_rare(rng: &mut Rng, one_in: u32) -> Table {
    let len = if one_in == 0 { 0 } else { TABLE_LEN };
    Table {
        asleep: false,
        values: (0..len).map(|_| rng.u32(1..2 * one_in)).collect(),
    }
}

/// Computes for `steps` steps. Each depends on the last, so they neither overlap nor fold.
#[inline]
pub(crate) fn work(mut state: u64, steps: u32) -> u64 {
    for _ in 0..steps {
        state = (state ^ (state >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }
    black_box(state)
}

/// How fast this machine runs [`work`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct WorkSpeed {
    pub steps_per_ns: f64,
    /// The time for twice the steps over the time for the steps: 2, unless the loop was folded.
    pub doubling: f64,
}

impl WorkSpeed {
    pub fn measure() -> Self {
        const STEPS: u32 = 20_000;
        let time = |steps: u32| {
            let start = Instant::now();
            work(black_box(1), black_box(steps));
            start.elapsed().as_nanos() as f64
        };
        let (mut single, mut double) = (f64::MAX, f64::MAX);
        for _ in 0..100 {
            single = single.min(time(STEPS));
            double = double.min(time(2 * STEPS));
        }
        Self {
            steps_per_ns: f64::from(2 * STEPS) / double,
            doubling: double / single,
        }
    }
}

/// One thread's place in a [`Table`], which it reads round and round.
#[derive(Clone)]
pub(crate) struct Cursor {
    values: &'static [u32],
    asleep: bool,
    at: usize,
}

thread_local! {
    /// All spans of a thread continue one chain. The CPU would overlap two short ones that did not.
    static CHAIN: Cell<u64> = const { Cell::new(1) };
}

impl Cursor {
    pub fn new(table: &'static Table, thread: usize) -> Self {
        // A stride coprime to the table's length gives each thread a start of its own.
        Self {
            values: &table.values,
            asleep: table.asleep,
            at: thread * 389 % TABLE_LEN,
        }
    }

    #[inline]
    pub fn draw(&mut self) -> Option<u32> {
        let value = *self.values.get(self.at)?;
        self.at = (self.at + 1) % TABLE_LEN;
        Some(value)
    }

    /// Computes or sleeps for the next span.
    #[inline]
    pub fn spend(&mut self) {
        match self.draw() {
            Some(ns) if self.asleep => std::thread::sleep(Duration::from_nanos(ns.into())),
            Some(steps) => CHAIN.set(work(CHAIN.get(), steps)),
            None => {}
        }
    }

    /// As [`Self::spend`], but sleeps on tokio's timer.
    #[inline]
    pub async fn spend_in_task(&mut self) {
        if !self.asleep {
            self.spend();
        } else if let Some(ns) = self.draw() {
            tokio::time::sleep(Duration::from_nanos(ns.into())).await;
        }
    }

    /// The next span as a job for another thread, which returns `answer`.
    #[inline]
    pub fn job(&mut self, answer: u64) -> impl FnOnce() -> u64 + Send + use<> {
        let steps = self.draw().unwrap_or(0);
        move || {
            work(1, steps);
            answer
        }
    }
}

/// Tells one thread which of its operations are the rare kind.
pub(crate) struct Rare {
    distances: Cursor,
    left: u64,
}

impl Rare {
    pub fn new(distances: Cursor) -> Self {
        let mut rare = Self { distances, left: 0 };
        rare.refill();
        rare
    }

    #[inline]
    pub fn is_next(&mut self) -> bool {
        self.left -= 1;
        let now = self.left == 0;
        if now {
            self.refill();
        }
        now
    }

    #[inline]
    fn refill(&mut self) {
        self.left = self.distances.draw().map_or(u64::MAX, u64::from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_decides_the_draw() {
        let draw = |seed| Span::Work(1000).draw(&mut Rng::with_seed(seed), 0.5);
        assert_eq!(draw(1), draw(1));
        assert_ne!(draw(1), draw(2));
        assert!(
            draw(1)
                .values
                .iter()
                .all(|steps| (400..=600).contains(steps))
        );
    }

    #[test]
    fn mixed_and_shifting_spans_differ_in_order() {
        let (short, long) = (1000, 31_000);
        let changes = |span: Span| {
            let table = span.draw(&mut Rng::with_seed(3), 1.0);
            assert_eq!(
                table.values.iter().filter(|&&ns| ns > 2 * short).count(),
                TABLE_LEN / 32
            );
            table
                .values
                .windows(2)
                .filter(|w| (w[0] > 2 * short) != (w[1] > 2 * short))
                .count()
        };
        assert!(changes(Span::Shifting { short, long }) <= 2);
        assert!(changes(Span::Mixed { short, long }) > 32);
    }

    #[test]
    fn rare_operations_come_at_their_rate() {
        for (one_in, expected) in [(0, 0..=0), (1, 100_000..=100_000), (20, 4700..=5300)] {
            let table = Box::leak(Box::new(draw_rare(&mut Rng::with_seed(4), one_in)));
            let mut rare = Rare::new(Cursor::new(table, 3));
            let count = (0..100_000).filter(|_| rare.is_next()).count();
            assert!(expected.contains(&count), "one in {one_in}: {count}");
        }
    }
}
