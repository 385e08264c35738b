//! Seeded sequences of operations on a semaphore, checked against a count and a list.

use std::collections::VecDeque;

use fastrand::Rng;
use spinpark_tokio::sync::{AcquireError, Semaphore, SemaphorePermit};

use crate::Manual;

struct Waiter<'a> {
    want: usize,
    /// In FIFO order: the reference has set its permits aside.
    served: bool,
    future: Manual<'a, Result<SemaphorePermit<'a>, AcquireError>>,
}

struct Trial<'a> {
    semaphore: &'a Semaphore,
    fifo: bool,
    closed: bool,
    /// Neither held nor set aside.
    free: usize,
    waiters: VecDeque<Waiter<'a>>,
    held: Vec<SemaphorePermit<'a>>,
}

impl Trial<'_> {
    fn has_line(&self) -> bool {
        !self.closed && self.waiters.iter().any(|waiter| !waiter.served)
    }

    /// In FIFO order a line has a claim on all free permits.
    fn available(&self) -> usize {
        if self.fifo && self.has_line() {
            0
        } else {
            self.free
        }
    }

    /// Whether a newcomer succeeds, unless that depends on how long others have waited.
    fn admits(&self, want: usize) -> Option<bool> {
        let fits = !self.closed && want <= self.available();
        (!fits || want == 0 || self.fifo || !self.has_line()).then_some(fits)
    }

    fn serve_in_order(&mut self) {
        for waiter in self.waiters.iter_mut().filter(|waiter| !waiter.served) {
            if !self.fifo || self.closed || waiter.want > self.free {
                break;
            }
            self.free -= waiter.want;
            waiter.served = true;
        }
    }

    fn remove(&mut self, index: usize) {
        let waiter = self.waiters.remove(index).unwrap();
        self.free += if waiter.served { waiter.want } else { 0 };
    }

    fn poll(&mut self, index: usize) -> bool {
        let waiter = &mut self.waiters[index];
        let result = waiter.future.poll();
        if self.closed || self.fifo {
            assert_eq!(result.is_some(), self.closed || waiter.served);
        }
        let Some(result) = result else {
            return false;
        };
        assert_eq!(result.is_err(), self.closed);
        self.remove(index);
        if let Ok(permits) = result {
            self.free -= permits.num_permits();
            self.held.push(permits);
        }
        true
    }

    /// Polls whoever is woken. Then those who sleep must have a reason to.
    fn run_to_rest(&mut self) {
        while let Some(index) = self
            .waiters
            .iter()
            .position(|waiter| waiter.future.is_woken())
        {
            self.poll(index);
        }
        assert!(
            self.waiters
                .iter()
                .all(|waiter| !waiter.served && !self.closed)
        );
        let largest = self.waiters.iter().map(|waiter| waiter.want).max();
        assert!(
            largest.is_none_or(|want| want > self.free),
            "a wake-up was lost"
        );
    }

    fn step(&mut self, random: &mut Rng, largest: usize) {
        let want = if random.u8(..20) == 0 {
            0
        } else {
            random.usize(1..=largest)
        };
        let (waiters, admits) = (self.waiters.len(), self.admits(want));
        let operation = random.u8(..100);
        match operation {
            0..25 => {
                let future = Manual::new(self.semaphore.acquire_many(want as u32));
                let served = self.fifo && admits == Some(true);
                self.free -= if served { want } else { 0 };
                self.waiters.push_back(Waiter {
                    want,
                    served,
                    future,
                });
                let ended = self.poll(waiters);
                assert!(admits.is_none_or(|admits| ended == (admits || self.closed)));
            }
            25..35 => {
                let permits = self.semaphore.try_acquire_many(want as u32).ok();
                assert!(admits.is_none_or(|admits| admits == permits.is_some()));
                self.free -= if permits.is_some() { want } else { 0 };
                self.held.extend(permits);
            }
            35..65 if !self.held.is_empty() => {
                let permits = self.held.swap_remove(random.usize(..self.held.len()));
                self.free += permits.num_permits();
            }
            65..75 if waiters > 0 => drop(self.poll(random.usize(..waiters))),
            75..83 if waiters > 0 => self.remove(random.usize(..waiters)),
            83..86 => {
                self.semaphore.add_permits(want);
                self.free += want;
            }
            86..90 => {
                let removed = want.min(self.semaphore.available_permits());
                assert_eq!(self.semaphore.forget_permits(want), removed);
                self.free -= removed;
            }
            90..98 => self.run_to_rest(),
            98 if random.u8(..10) == 0 => {
                self.semaphore.close();
                self.closed = true;
            }
            99 if random.u8(..10) == 0 => std::thread::sleep(crate::A_WHILE),
            _ => {}
        }
        self.serve_in_order();
        // Outside FIFO order, time decides whether a woken waiter has been handed its permits.
        let woken = self.waiters.iter().filter(|w| w.future.is_woken());
        let handed: usize = woken.filter(|_| !self.fifo).map(|w| w.want).sum();
        let expected = self.available().saturating_sub(handed)..=self.available();
        let available = self.semaphore.available_permits();
        assert!(
            expected.contains(&available),
            "{available} is not in {expected:?} after operation {operation}"
        );
    }
}

#[test]
fn random_operations_agree_with_the_reference() {
    for seed in 0..600 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let (fifo, free, largest) = (random.bool(), random.usize(..5), random.usize(1..4));
        let new = if fifo {
            Semaphore::new_fifo
        } else {
            Semaphore::new
        };
        let semaphore = &new(free);
        let (closed, waiters, held) = Default::default();
        let mut trial = Trial {
            semaphore,
            fifo,
            closed,
            free,
            waiters,
            held,
        };
        (0..300).for_each(|_| trial.step(&mut random, largest));
        trial.run_to_rest();
    }
}
