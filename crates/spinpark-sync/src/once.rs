//! One-time initialisation.
//!
//! **No lost wake-up.** A waiter sets `PARKED` under the queue's lock, in the same step in which it
//! sees that it has to wait. A run ends by swapping the whole word, and wakes everyone if it took
//! `PARKED` out.

use std::fmt;

use spinpark_core::queue::{Key, Queue};
use spinpark_core::sys::atomic::AtomicU8;
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::{Arm, Caller, Condition, Kind, Place};

const NEW: u8 = 0;
const POISONED: u8 = 1;
const RUNNING: u8 = 2;
const DONE: u8 = 3;
/// Beside any phase but `DONE`.
const PARKED: u8 = 4;

/// How far a [`Once`] has come.
///
/// ```
/// # use spinpark_sync::{Once, OnceState};
/// let once = Once::new();
/// once.call_once(|| assert_eq!(once.state(), OnceState::InProgress));
/// assert_eq!(once.state(), OnceState::Done);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnceState {
    /// No closure has started.
    New,
    /// The last closure panicked.
    Poisoned,
    /// A closure is running.
    InProgress,
    /// A closure has returned.
    Done,
}

impl OnceState {
    #[inline]
    fn of(word: u8) -> OnceState {
        match word & !PARKED {
            NEW => OnceState::New,
            POISONED => OnceState::Poisoned,
            RUNNING => OnceState::InProgress,
            _ => OnceState::Done,
        }
    }

    /// Whether the last closure panicked.
    #[inline]
    pub const fn is_poisoned(self) -> bool {
        matches!(self, OnceState::Poisoned)
    }

    /// The older name of [`is_poisoned`](Self::is_poisoned).
    #[inline]
    pub const fn poisoned(self) -> bool {
        self.is_poisoned()
    }

    /// Whether a closure has returned.
    #[inline]
    pub const fn is_completed(self) -> bool {
        matches!(self, OnceState::Done)
    }

    /// The older name of [`is_completed`](Self::is_completed).
    #[inline]
    pub const fn done(self) -> bool {
        self.is_completed()
    }
}

/// Runs an initialisation once, however many threads ask for it. Choose it for set-up that yields no
/// value; for one that does, there is [`std::sync::OnceLock`].
///
/// It has the API of parking_lot's `Once`, and takes one byte. Waits count at the caller's line, as
/// `once_wait`. A closure that calls or waits for its own `Once` deadlocks.
///
/// ```
/// # use spinpark_sync::Once;
/// static SET_UP: Once = Once::new();
///
/// let mut runs = 0;
/// SET_UP.call_once(|| runs += 1);
/// SET_UP.call_once(|| runs += 1);
/// assert_eq!(runs, 1);
/// ```
pub struct Once {
    /// Read with Acquire, which pairs with the Release that ends a run.
    word: AtomicU8,
}

impl Once {
    /// One that has yet to run.
    #[inline]
    pub const fn new() -> Once {
        Once {
            word: AtomicU8::new(NEW),
        }
    }

    /// One that counts as having run.
    #[inline]
    pub const fn new_completed() -> Once {
        Once {
            word: AtomicU8::new(DONE),
        }
    }

    /// How far it has come.
    #[inline]
    pub fn state(&self) -> OnceState {
        OnceState::of(self.word.load(Acquire))
    }

    /// Whether a closure has returned. If so, its writes are visible to the caller.
    #[inline]
    pub fn is_completed(&self) -> bool {
        self.word.load(Acquire) == DONE
    }

    /// Runs `f` unless a closure has returned already. If one is running, it waits for that.
    ///
    /// # Panics
    ///
    /// If a closure has panicked, which poisons the `Once`.
    #[inline]
    #[track_caller]
    pub fn call_once<F: FnOnce()>(&self, f: F) {
        if !self.is_completed() {
            self.call(Poison::Panics, |_| f());
        }
    }

    /// As [`call_once`](Self::call_once), but it also runs `f` if the `Once` is poisoned, and tells it
    /// so. If `f` returns, the poison is gone.
    #[inline]
    #[track_caller]
    pub fn call_once_force<F: FnOnce(OnceState)>(&self, f: F) {
        if !self.is_completed() {
            self.call(Poison::Ignored, f);
        }
    }

    /// Waits until some other thread's closure has returned.
    ///
    /// # Panics
    ///
    /// If the `Once` is or becomes poisoned.
    #[inline]
    #[track_caller]
    pub fn wait(&self) {
        if !self.is_completed() {
            self.arrive(Role::Watcher, Poison::Panics);
        }
    }

    /// As [`wait`](Self::wait), but it waits on through poison.
    #[inline]
    #[track_caller]
    pub fn wait_force(&self) {
        if !self.is_completed() {
            self.arrive(Role::Watcher, Poison::Ignored);
        }
    }

    #[cold]
    #[track_caller]
    fn call(&self, poison: Poison, f: impl FnOnce(OnceState)) {
        let found = self.arrive(Role::Runner, poison);
        if !found.is_completed() {
            let mut run = Run {
                once: self,
                result: POISONED,
            };
            f(found);
            run.result = DONE;
        }
    }

    /// Returns `Done`, or the state from which the caller has started a run.
    #[cold]
    #[track_caller]
    fn arrive(&self, role: Role, poison: Poison) -> OnceState {
        let caller = Caller::here(Kind::OnceWait);
        let mut visitor = Visitor {
            once: self,
            role,
            poison,
        };
        let found = visitor
            .attempt()
            .or_else(|| spinpark_core::wait(&mut visitor, caller, None))
            .expect("a wait without a deadline does not time out");
        assert!(
            !visitor.refuses(found),
            "Once instance has previously been poisoned"
        );
        found
    }
}

impl Default for Once {
    #[inline]
    fn default() -> Once {
        Once::new()
    }
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Once")
            .field("state", &self.state())
            .finish()
    }
}

/// Ends a run when dropped, whether the closure returned or panicked.
struct Run<'a> {
    once: &'a Once,
    result: u8,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if self.once.word.swap(self.result, Release) & PARKED != 0 {
            Queue::lock(Key::of(&self.once.word)).wake_all(0);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Runner,
    Watcher,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Poison {
    Panics,
    Ignored,
}

struct Visitor<'a> {
    once: &'a Once,
    role: Role,
    poison: Poison,
}

impl Visitor<'_> {
    fn refuses(&self, state: OnceState) -> bool {
        state.is_poisoned() && self.poison == Poison::Panics
    }

    fn is_final(&self, state: OnceState) -> bool {
        state.is_completed() || self.refuses(state)
    }

    fn must_wait(&self, state: OnceState) -> bool {
        state == OnceState::InProgress || self.role == Role::Watcher && !self.is_final(state)
    }
}

impl Condition for Visitor<'_> {
    type Output = OnceState;

    fn key(&self) -> Key {
        Key::of(&self.once.word)
    }

    fn attempt(&mut self) -> Option<OnceState> {
        let start = |word: u8| {
            let state = OnceState::of(word);
            (!self.must_wait(state) && !self.is_final(state)).then_some(word & PARKED | RUNNING)
        };
        let (Ok(word) | Err(word)) = self.once.word.fetch_update(Acquire, Acquire, start);
        Some(OnceState::of(word)).filter(|&state| !self.must_wait(state))
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<OnceState> {
        loop {
            let flag = |word: u8| self.must_wait(OnceState::of(word)).then_some(word | PARKED);
            if self.once.word.fetch_update(Relaxed, Relaxed, flag).is_ok() {
                return Arm::Wait(Place::default());
            }
            if let Some(found) = self.attempt() {
                return Arm::Ready(found);
            }
        }
    }
}
