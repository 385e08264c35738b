//! What a primitive tells the wait loop.

use crate::queue::{Key, Queue, Token};

/// The state of one wait on one primitive. The same condition serves a thread, through
/// [`wait`](crate::wait()), and a task, through [`Waiting`](crate::Waiting).
///
/// The loop is: [`attempt`](Self::attempt) while the budget lasts; lock the queue and
/// [`arm`](Self::arm); join the line and sleep; hear [`woken`](Self::woken); start again.
pub trait Condition {
    /// What a successful wait yields.
    type Output;

    /// The line to wait in. It must not change while the waiter is in it.
    fn key(&self) -> Key;

    /// Tries to succeed, without the queue. It is called in a tight loop, so it should write to
    /// shared memory only when a load says that it may succeed.
    fn attempt(&mut self) -> Option<Self::Output>;

    /// Takes the last look, with the queue locked. Either it succeeds, or it makes sure, atomically
    /// with seeing that it cannot, that whoever changes that will come to the queue.
    fn arm(&mut self, queue: &mut Queue) -> Arm<Self::Output>;

    /// The waiter has joined the line and unlocked the queue, and is about to sleep.
    fn queued(&mut self) {}

    /// The waiter was woken with `token`. With `None` it spins, and may sleep, again.
    fn woken(&mut self, token: Token) -> Option<Self::Output> {
        let _ = token;
        None
    }

    /// The waiter has left the line unwoken, because its deadline passed or its future was dropped.
    /// The queue is locked: clear flags, or wake those who waited only because of this one.
    fn cancelled(&mut self, queue: &mut Queue) {
        let _ = queue;
    }

    /// The waiter was woken with `token` but will not act on it, because its future was dropped.
    /// Give back what it was handed, or pass the wake-up on. The queue is not locked.
    fn abandoned(&mut self, token: Token) {
        let _ = token;
    }

    /// Whether to go on spinning outside the line. It is asked before each attempt but the first.
    fn may_spin(&self) -> bool {
        true
    }

    /// For a lock: a wrapping count of its releases. When that shows the lock being retaken in a
    /// tight loop, the waiter looks rarely for a while, so that the holder keeps the cache line.
    /// With `None` the condition is an event, and is polled eagerly.
    fn turns(&self) -> Option<u16> {
        None
    }

    /// Whether this is a lock or a semaphore whose sleepers may be overtaken. A thread then gives way
    /// now and then to those whom it keeps overtaking, and where it may not spin and the
    /// [`turns`](Self::turns) are quick, it may sleep outside the line for a moment. Any waiter in this
    /// line must take a wake-up with token zero, at any time, as "look again".
    fn allows_overtaking(&self) -> bool {
        false
    }

    /// How many times a thread may offer its CPU to the OS, and attempt again, before it parks.
    /// The loop has limits of its own, and yields only where that has been measured to pay, so
    /// `u32::MAX` suits any wait for a thread that may itself be waiting for a CPU.
    fn os_yields(&self) -> u32 {
        0
    }

    /// A wrapping count of the operations that succeed in this waiter's stead. A yield that gave away
    /// a time slice is no loss if others did the waiter's work meanwhile.
    fn rivals_served(&self) -> u64 {
        0
    }
}

/// The result of [`Condition::arm`].
#[derive(Debug)]
pub enum Arm<T> {
    /// The wait is over.
    Ready(T),
    /// Join the line.
    Wait(Place),
}

/// How a waiter joins its line. The default is at the back, to sleep at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// What wakers will see as [`Waiter::want`](crate::queue::Waiter::want).
    pub want: u64,
    /// Ahead of the others: for a waiter that was woken and lost the race.
    pub at_front: bool,
    /// Spend what is left of the budget in the line, watching for the wake-up. This is how a waiter
    /// spins without losing its turn.
    pub spin: bool,
}
