//! Naps and giving way, on a lock that is only acted.
#![cfg(all(target_os = "linux", not(spinpark_loom)))]

use std::thread;
use std::time::Duration;

use spinpark_core::queue::{Key, Queue, Token};
use spinpark_core::{Arm, Caller, Condition, Kind, Mode, Place, Rule, control};
use spinpark_testkit::{Line, eventually, guarded};

/// A lock that is never free. A waiter that joins its line is woken at once, and gives up after a few
/// such wake-ups.
#[derive(Default)]
struct Taken {
    allows_overtaking: bool,
    turns_per_look: u16,
    turns: std::cell::Cell<u16>,
    attempts: u32,
    wake_ups: u32,
}

impl Condition for Taken {
    /// The number of naps.
    type Output = u32;

    fn key(&self) -> Key {
        Key::of(&self.attempts)
    }

    fn attempt(&mut self) -> Option<u32> {
        self.attempts += 1;
        (self.wake_ups == 5).then(|| self.attempts - 1 - self.wake_ups)
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<u32> {
        Arm::Wait(Place::default())
    }

    fn queued(&mut self) {
        self.wake_ups += 1;
        Queue::lock(self.key()).wake_front(0);
    }

    fn turns(&self) -> Option<u16> {
        Some(
            self.turns
                .replace(self.turns.get().wrapping_add(self.turns_per_look)),
        )
    }

    fn allows_overtaking(&self) -> bool {
        self.allows_overtaking
    }
}

#[test]
fn without_spinning_only_a_waiter_beside_a_busy_lock_that_allows_overtaking_naps() {
    guarded(|| {
        control::set_usable_cpus(Some(2));
        let caller = Caller::here(Kind::MutexLock);
        caller.site().set_rule(Rule {
            mode: Some(Mode::Off),
            spin: None,
        });
        let naps = |allows_overtaking: bool, turns_per_look: u16| {
            let mut lock = Taken {
                allows_overtaking,
                turns_per_look,
                ..Taken::default()
            };
            spinpark_core::wait(&mut lock, caller, None).unwrap()
        };
        for _ in 0..100 {
            assert_eq!((naps(true, 1), naps(false, 1_000)), (0, 0));
        }
        eventually(|| naps(true, 1_000) > 0);
    });
}

/// A lock that is never released, yet lets an overtaker in at its first attempt.
struct Unfair {
    key: Key,
    overtakes: bool,
}

impl Condition for Unfair {
    type Output = Token;

    fn key(&self) -> Key {
        self.key
    }

    fn attempt(&mut self) -> Option<Token> {
        self.overtakes.then_some(0)
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<Token> {
        Arm::Wait(Place::default())
    }

    fn woken(&mut self, token: Token) -> Option<Token> {
        Some(token)
    }

    fn turns(&self) -> Option<u16> {
        Some(0)
    }

    fn allows_overtaking(&self) -> bool {
        true
    }
}

#[test]
fn a_thread_that_keeps_overtaking_wakes_the_sleeper() {
    static LOCK: u8 = 0;
    guarded(|| {
        control::set_usable_cpus(Some(2));
        let wait = |overtakes: bool, caller: Caller| {
            let key = Key::of(&LOCK);
            spinpark_core::wait(&mut Unfair { key, overtakes }, caller, None)
        };
        let line = Line::below(1);
        let sleeper = thread::spawn(move || wait(false, Caller::here(Kind::MutexLock)));
        line.await_parked(Kind::MutexLock);
        let overtaker = Caller::here(Kind::MutexLock);
        overtaker.site().set_rule(Rule {
            mode: None,
            spin: Some(Duration::from_micros(1)),
        });
        while !sleeper.is_finished() {
            wait(true, overtaker);
        }
        assert_eq!(sleeper.join().unwrap(), Some(0));
    });
}
