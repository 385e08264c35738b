//! Who sleeps on a channel, and whether it is closed.
//!
//! ```text
//! state: | CLOSED | Offers | Senders | Receivers |
//! ```
//!
//! A lane's flag says that its line may hold a waiter, and changes only under the queue's lock.
//!
//! **No lost wake-up.** A waiter sets its flag, fences, and takes a last look. A notifier makes its
//! change, fences, and reads the flag. One of the two sees the other's write. (A buffer's notifier
//! fences more cheaply: see [`crate::side`].)
//!
//! **One wake-up for each message or free slot.** The woken waiter tries again, and if a newcomer
//! was faster, returns to the front. A future that is dropped passes its wake-up on. A stream or a
//! sink gives no sign when its task loses interest, so a wake-up that reaches one also goes on to
//! the next waiter.
//!
//! Closing empties every line, and nobody joins one afterwards. So not even a leaked future is left
//! in the queue when the channel is freed.

use std::cell::Cell;
use std::sync::atomic::AtomicBool as Hint;

use spinpark_core::queue::{Key, Queue, Token, Visit, Waiter};
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use spinpark_core::sys::atomic::{AtomicU32, fence};
use spinpark_core::{Arm, Place};

use crate::drive::Step;

const CLOSED: u32 = 8;

/// The `want` of a stream or a sink that holds no ticket.
const FICKLE: u64 = u64::MAX;

/// About 500 µs of polls. A task whose every spin succeeds would otherwise never let its worker go
/// idle, which is when that looks at its timers and I/O.
const POLLS_BETWEEN_SLEEPS: u32 = 13_500;

/// A thread that has woken a task sleeps this many times before it yields to the OS again.
const SLEEPS_AFTER_TASK: u8 = 8;

thread_local! {
    static SLEEPS_OWED: Cell<u8> = const { Cell::new(0) };
    /// How often this thread's tasks may poll until one of them goes to sleep on a channel. Waking
    /// a task spends it all, since that task may be next in line for this thread.
    static POLLS_LEFT: Cell<u32> = const { Cell::new(POLLS_BETWEEN_SLEEPS) };
}

/// Tells live threads apart. Every wake-up carries the waker's.
fn this_thread() -> Token {
    POLLS_LEFT.with(|local| std::ptr::from_ref(local).addr() as Token)
}

fn wake(waiter: Waiter) -> Visit {
    if waiter.is_task {
        POLLS_LEFT.set(0);
        SLEEPS_OWED.set(SLEEPS_AFTER_TASK);
    }
    Visit::Wake(this_thread())
}

/// How often a waiting thread may yield to the OS. A peer that is a task suspends after each reply, and
/// then yielding only adds a switch.
#[inline]
pub(crate) fn os_yields() -> u32 {
    if SLEEPS_OWED.get() > 0 { 0 } else { u32::MAX }
}

#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// Those who wait for a message.
    Receivers,
    /// Those who wait for room.
    Senders,
    /// At zero capacity, threads that wait for their message to be taken.
    Offers,
}

impl Lane {
    #[inline]
    fn flag(self) -> u32 {
        1 << self as u32
    }
}

/// What kind of caller waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Thread,
    Future,
    /// A stream or a sink.
    Adapter,
}

/// One waiter's standing with the lines.
pub(crate) struct Standing {
    pub(crate) role: Role,
    /// At zero capacity, the number by which it is woken.
    pub(crate) ticket: Option<u64>,
    /// Whether it has been woken in this wait, and so has earned the front of the line.
    pub(crate) woken: bool,
    #[cfg(feature = "tokio")]
    pub(crate) courtesy: crate::courtesy::Courtesy,
}

impl Standing {
    #[inline]
    pub(crate) fn new(role: Role) -> Standing {
        Standing {
            role,
            ticket: None,
            woken: false,
            #[cfg(feature = "tokio")]
            courtesy: Default::default(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Lines {
    state: AtomicU32,
    /// For each lane, whether its last woken task was woken by a thread other than the one that then
    /// polled it. Either error costs only time.
    woken_from_afar: [Hint; 3],
}

impl Lines {
    #[inline]
    pub(crate) fn key(&self, lane: Lane) -> Key {
        Key::of(&self.state).lane(lane as u8)
    }

    /// Whether all senders or all receivers are gone.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        // Acquire: pairs with `close`, to show every message that was sent before it.
        self.state.load(Acquire) & CLOSED != 0
    }

    /// Closes the channel, and wakes everybody.
    pub(crate) fn close(&self) {
        // A waiter's flag is in the same word, so either it sees this or this sees it.
        if self.state.fetch_or(CLOSED, Release) & !CLOSED == 0 {
            return;
        }
        let mut queue = Queue::lock(self.key(Lane::Receivers));
        for lane in [Lane::Receivers, Lane::Senders, Lane::Offers] {
            queue.switch_lane(lane as u8).wake_where(wake);
            self.tidy(lane, &queue);
        }
    }

    /// Wakes a waiter for one message or one free slot.
    pub(crate) fn notify(&self, lane: Lane) {
        // Pairs with the fence in `arm`.
        fence(SeqCst);
        self.notify_fenced(lane);
    }

    /// As `notify`, for a caller that has seen to the fence.
    #[inline]
    pub(crate) fn notify_fenced(&self, lane: Lane) {
        if self.has_waiters(lane) {
            self.wake_next(lane);
        }
    }

    /// Wakes the holder of `ticket`, if it sleeps.
    pub(crate) fn notify_ticket(&self, lane: Lane, ticket: u64) {
        // As in `notify`.
        fence(SeqCst);
        if self.has_waiters(lane) {
            self.wake_until(lane, |want| want == ticket);
        }
    }

    #[inline]
    fn has_waiters(&self, lane: Lane) -> bool {
        self.state.load(Relaxed) & lane.flag() != 0
    }

    #[cold]
    fn wake_next(&self, lane: Lane) {
        self.wake_until(lane, |want| want != FICKLE);
    }

    /// Wakes the first waiter whose `want` makes it the `last`, and the fickle ones ahead of it.
    fn wake_until(&self, lane: Lane, last: impl Fn(u64) -> bool) {
        let mut queue = Queue::lock(self.key(lane));
        let mut done = false;
        queue.wake_where(|waiter| {
            if done {
                return Visit::Stop;
            }
            done = last(waiter.want);
            if done || waiter.want == FICKLE {
                wake(waiter)
            } else {
                Visit::Skip
            }
        });
        self.tidy(lane, &queue);
    }

    /// Clears the lane's flag if its line is empty.
    pub(crate) fn tidy(&self, lane: Lane, queue: &Queue) {
        if queue.is_empty() {
            self.state.fetch_and(!lane.flag(), Relaxed);
        }
    }

    /// Takes a waiter's last look. It must try again if the channel is closed or
    /// `ready`, but a message cannot be moved while the queue is locked.
    #[inline]
    pub(crate) fn arm(
        &self,
        lane: Lane,
        queue: &Queue,
        standing: &Standing,
        ready: impl FnOnce() -> bool,
    ) -> Arm<Step> {
        let closed = self.state.fetch_or(lane.flag(), Relaxed) & CLOSED != 0;
        // Pairs with the notifier's fence.
        fence(SeqCst);
        if closed || ready() {
            self.tidy(lane, queue);
            return Arm::Ready(Step::Again);
        }
        POLLS_LEFT.set(POLLS_BETWEEN_SLEEPS);
        SLEEPS_OWED.set(SLEEPS_OWED.get().saturating_sub(1));
        let plain = if standing.role == Role::Adapter {
            FICKLE
        } else {
            0
        };
        Arm::Wait(Place {
            want: standing.ticket.unwrap_or(plain),
            at_front: standing.woken,
            spin: false,
        })
    }

    /// Notes that a waiter was woken with `token`.
    #[inline]
    pub(crate) fn woken(&self, lane: Lane, standing: &mut Standing, token: Token) {
        standing.woken = true;
        let (hint, afar) = (&self.woken_from_afar[lane as usize], token != this_thread());
        if standing.role != Role::Thread && hint.load(Relaxed) != afar {
            hint.store(afar, Relaxed);
        }
    }

    /// Whether the other side can be running while this waiter spins. A task's peer may need the
    /// very thread that the task would spin on.
    #[inline]
    pub(crate) fn may_spin(&self, lane: Lane, role: Role) -> bool {
        role == Role::Thread
            || self.woken_from_afar[lane as usize].load(Relaxed)
                && POLLS_LEFT.replace(POLLS_LEFT.get().saturating_sub(1)) > 0
    }
}

#[cfg(all(test, not(spinpark_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_task_spins_only_for_a_peer_on_another_thread() {
        let (lines, lane) = (Lines::default(), Lane::Receivers);
        let spins_after = |token| {
            lines.woken(lane, &mut Standing::new(Role::Future), token);
            lines.may_spin(lane, Role::Future)
        };
        let afar = std::thread::spawn(this_thread).join().unwrap();
        assert!(lines.may_spin(lane, Role::Thread) && !lines.may_spin(lane, Role::Future));
        assert!(spins_after(afar));
        assert!(!spins_after(this_thread()));

        let (sender, receiver) = crate::bounded(1);
        let mut peer = std::pin::pin!(receiver.recv_async());
        let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
        assert!(peer.as_mut().poll(context).is_pending());
        sender.send(()).unwrap();
        assert!(!spins_after(afar));
    }

    #[test]
    fn a_task_that_has_spun_for_long_must_sleep_before_it_spins_again() {
        let (lines, lane) = (Lines::default(), Lane::Receivers);
        let mut standing = Standing::new(Role::Future);
        let afar = std::thread::spawn(this_thread).join().unwrap();
        lines.woken(lane, &mut standing, afar);
        for _ in 0..2 {
            let polls = (0..u32::MAX).take_while(|_| lines.may_spin(lane, Role::Future));
            assert_eq!(polls.count(), POLLS_BETWEEN_SLEEPS as usize);
            lines.arm(lane, &Queue::lock(lines.key(lane)), &standing, || false);
        }
    }
}
