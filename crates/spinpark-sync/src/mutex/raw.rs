//! The mutex protocol.
//!
//! | `state` | Meaning |
//! |---|---|
//! | 0 | Free. Anyone may take it, whoever waits. |
//! | `LOCKED` | Held. |
//! | `LOCKED \| CALL` | Held, and the unlock must call at the queue. |
//!
//! **No lost wake-up.** A waiter sets `CALL` before it sleeps. An unlock clears it, and wakes the front
//! waiter; if others remain, that one gets the *baton*, which is the duty to set `CALL` again once it
//! has the mutex. So while the line is not empty, `CALL` is set or a baton is on its way, and a busy
//! holder makes one wake call for each sleep and not one at each unlock. Wrongly set, `CALL` costs one
//! visit to the queue.
//!
//! **Unlocking with a plain store.** A mutex on which nobody has had to set `CALL` for a while is
//! promoted to `PLAIN`, which halves its cost. But a plain store would overwrite a `CALL` set after
//! the unlocker last looked. So whoever sets `CALL` first demotes the mutex:
//!
//! | Unlocker | Waiter, under the queue's lock |
//! |---|---|
//! | read `EPOCH`; see `PLAIN` | write `NOISY` |
//! | store 0 | advance `EPOCH` |
//! | light fence | heavy fence |
//! | read `EPOCH`; if it moved, wake the whole line | set `CALL` if the mutex is held; join the line |
//!
//! If the heavy fence comes after the light one, the waiter sees the store and `CALL` survives. If
//! it comes before, the unlocker sees the new epoch, and its wake takes the queue's lock after the
//! waiter has joined. The second look goes to a global, and the wake goes by address, because
//! another thread may free the mutex as soon as the store lands.

use std::time::Instant;

use spinpark_core::queue::{Key, Queue, Sleeper, Token};
use spinpark_core::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use spinpark_core::sys::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicUsize};
use spinpark_core::sys::fence;
use spinpark_core::{Arm, Caller, Condition, Mode, Place, control};

const LOCKED: u8 = 1;
const CALL: u8 = 2;

// The values of `unlocking`. At the end of each period of turns it moves one step towards `PLAIN`.
/// Someone has set `CALL` in this period.
const NOISY: u16 = 2;
const QUIET: u16 = 0;
const PLAIN: u16 = 1;

/// Long enough that a heavy fence once in two periods costs far less than the plain stores save.
const PERIOD: u16 = if cfg!(spinpark_loom) { 2 } else { 1 << 14 };

/// The waiter competes for the mutex like any newcomer. It may come at any time.
pub(crate) const RETRY: Token = 0;
/// As `RETRY`, with the baton.
const BATON: Token = 1;
/// The waiter holds the mutex.
const HANDED: Token = 2;

/// What a waiter that keeps being woken in vain tells the unlocker. Any other tells it `first_turn`.
const OVERTAKEN: u64 = 1 << 16;

/// One loss says little: the woken thread may have taken the holder's CPU. Then CPUs are short, and
/// a hand-over would leave the mutex idle while the waiter queues for one.
const MANY_LOSSES: u8 = 3;

/// With no more unlocks than this while a waiter became overdue, the holds are long.
const FEW_TURNS: u16 = 4;

#[repr(align(128))]
struct Epoch(AtomicUsize);

/// Counts the demotions of all mutexes. They are rare, so the line stays in every core's cache.
static EPOCH: Epoch = Epoch(AtomicUsize::new(0));

/// The lock beneath [`Mutex`](crate::Mutex), for use with [`lock_api`].
///
/// ```
/// # use spinpark_sync::{RawMutex, lock_api};
/// let lock = lock_api::Mutex::<RawMutex, u8>::new(1);
/// assert_eq!(*lock.lock(), 1);
/// ```
#[derive(Debug)]
pub struct RawMutex {
    /// Taken with Acquire, which pairs with the Release that frees it.
    state: AtomicU8,
    /// Written under the queue's lock.
    unlocking: AtomicU16,
    /// Set whenever the line is not empty, so that a fair unlock need not wait for a baton. Written
    /// under the queue's lock.
    has_sleepers: AtomicBool,
    /// Counts unlocks. Only the holder writes it.
    turns: AtomicU16,
}

/// In which order a mutex serves its waiters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// Newcomers may overtake sleepers.
    Any,
    /// Every unlock is fair, so a waiter sleeps in the line only.
    Arrival,
}

impl RawMutex {
    pub(crate) const fn new() -> RawMutex {
        RawMutex {
            state: AtomicU8::new(0),
            unlocking: AtomicU16::new(QUIET),
            has_sleepers: AtomicBool::new(false),
            turns: AtomicU16::new(0),
        }
    }

    #[inline]
    fn key(&self) -> Key {
        Key::of(&self.state).lane(Key::MUTEX_LANE)
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.state.load(Relaxed) != 0
    }

    /// Whether a thread may be asleep in the line.
    #[inline]
    pub(crate) fn has_sleepers(&self) -> bool {
        self.has_sleepers.load(Relaxed)
    }

    #[inline]
    pub(crate) fn try_acquire(&self) -> bool {
        self.state
            .compare_exchange(0, LOCKED, Acquire, Relaxed)
            .is_ok()
    }

    /// Waits for the mutex after [`Self::try_acquire`] has failed. `false` means a timeout.
    #[cold]
    pub(crate) fn acquire_slow(
        &self,
        caller: Caller,
        order: Order,
        deadline: Option<Instant>,
    ) -> bool {
        let mut locker = Locker::new(self, order);
        spinpark_core::wait(&mut locker, caller, deadline).is_some()
    }

    /// Takes the mutex on behalf of a thread that [`Self::adopt`] may have moved to its line, and
    /// that woke with `token`.
    #[inline]
    pub(crate) fn acquire_woken(&self, caller: Caller, token: Token) {
        let mut locker = Locker::new(self, Order::Any);
        if locker.woken(token).or_else(|| locker.take()).is_none() {
            locker.wait(caller);
        }
    }

    /// # Safety
    ///
    /// The caller holds the mutex.
    #[inline]
    pub(crate) unsafe fn release(&self) {
        let turns = self.count_turn();
        // Acquire: if this is the epoch of a demotion, the next load sees that demotion.
        let epoch = EPOCH.0.load(Acquire);
        if self.unlocking.load(Relaxed) == PLAIN {
            let key = self.key();
            self.state.store(0, Release);
            fence::light();
            if EPOCH.0.load(Relaxed) != epoch {
                wake_line(key);
            }
        } else if turns.is_multiple_of(PERIOD) || !self.try_release() {
            self.release_slow(turns.is_multiple_of(PERIOD));
        }
    }

    /// Releases the mutex to the thread that has slept longest, if there is one.
    ///
    /// # Safety
    ///
    /// The caller holds the mutex.
    #[inline]
    pub(crate) unsafe fn release_fair(&self) {
        self.count_turn();
        if self.has_sleepers() || !self.try_release() {
            self.release_fair_slow();
        }
    }

    #[inline]
    fn count_turn(&self) -> u16 {
        let turns = self.turns.load(Relaxed).wrapping_add(1);
        self.turns.store(turns, Relaxed);
        turns
    }

    #[inline]
    fn try_release(&self) -> bool {
        self.state
            .compare_exchange(LOCKED, 0, Release, Relaxed)
            .is_ok()
    }

    #[cold]
    fn release_slow(&self, period_ended: bool) {
        let mut queue = Queue::lock(self.key());
        if self.state.load(Relaxed) & CALL != 0 {
            let deserving = self.front_deserves_a_hand_over(&queue);
            if queue.take_fair_turn() {
                if deserving {
                    return self.hand_over(&mut queue);
                }
                // A woken thread may wait a whole time slice for a CPU. One baton at a time would
                // then take as many slices to reach the end of the line as it has threads.
                queue.wake_front(BATON);
            }
            queue.wake_front(if queue.has_several() { BATON } else { RETRY });
            self.has_sleepers.store(!queue.is_empty(), Relaxed);
        } else if period_ended && fence::available() && control::mode() != Mode::Off {
            let noisy = self.unlocking.load(Relaxed) == NOISY;
            self.unlocking
                .store(if noisy { QUIET } else { PLAIN }, Relaxed);
        }
        self.state.store(0, Release);
    }

    #[cold]
    fn release_fair_slow(&self) {
        let mut queue = Queue::lock(self.key());
        if queue.is_empty() {
            self.has_sleepers.store(false, Relaxed);
            self.state.store(0, Release);
        } else {
            self.hand_over(&mut queue);
        }
    }

    /// A hand-over leaves the mutex idle until the waiter has woken. That is a small price beside long
    /// holds. Between short ones a woken waiter nearly always gets in by spinning, so it tries first.
    fn front_deserves_a_hand_over(&self, queue: &Queue) -> bool {
        let turns = self.turns.load(Relaxed);
        queue.front().is_some_and(|front| {
            front.want == OVERTAKEN || turns.wrapping_sub(front.want as u16) <= FEW_TURNS
        })
    }

    /// Makes the front waiter the holder. Its wake-up orders our writes before its reads.
    fn hand_over(&self, queue: &mut Queue) {
        queue.wake_front(HANDED);
        if queue.is_empty() {
            self.has_sleepers.store(false, Relaxed);
            self.state.store(LOCKED, Relaxed);
        }
    }

    /// Makes sure that the holder will come to the locked queue. `false` if the mutex is free instead.
    fn ask_for_call(&self, _locked: &mut Queue) -> bool {
        if self.unlocking.swap(NOISY, Relaxed) == PLAIN {
            // Release: pairs with the unlocker's first load of the epoch.
            EPOCH.0.fetch_add(1, Release);
            fence::heavy();
        }
        let mark = |state: u8| (state != 0).then_some(LOCKED | CALL);
        self.state.fetch_update(Relaxed, Relaxed, mark).is_ok()
    }

    /// What the baton asks of the new holder. No plain unlock can be under way, so it needs no fence.
    fn honour_baton(&self, queue: &Queue) {
        if !queue.is_empty() {
            self.unlocking.store(NOISY, Relaxed);
            self.state.store(LOCKED | CALL, Relaxed);
        }
    }

    /// Takes over notified threads that will want this mutex: `first`, and those that `others`
    /// yields. They sleep on in its line, except for the first if the mutex is free.
    pub(crate) fn adopt(&self, mut first: Sleeper, others: impl Iterator<Item = Sleeper>) {
        let mut others = others.peekable();
        if others.peek().is_none() && !self.is_held() {
            return;
        }
        let mut queue = Queue::lock(self.key());
        if self.is_held() && self.ask_for_call(&mut queue) {
            queue.adopt(first);
        } else {
            first.set_token(BATON);
        }
        others.for_each(|sleeper| queue.adopt(sleeper));
        self.has_sleepers.store(!queue.is_empty(), Relaxed);
    }
}

#[cold]
fn wake_line(key: Key) {
    Queue::lock(key).wake_all(RETRY);
}

struct Locker<'a> {
    mutex: &'a RawMutex,
    order: Order,
    has_baton: bool,
    /// How often it has been woken without getting the mutex yet.
    losses: u8,
    /// The mutex's `turns` when it first joined the line.
    first_turn: Option<u16>,
}

impl Locker<'_> {
    #[inline]
    fn new(mutex: &RawMutex, order: Order) -> Locker<'_> {
        Locker {
            mutex,
            order,
            has_baton: false,
            losses: 0,
            first_turn: None,
        }
    }

    #[inline]
    fn take(&mut self) -> Option<()> {
        self.mutex.try_acquire().then(|| {
            if self.has_baton {
                self.mutex.honour_baton(&Queue::lock(self.mutex.key()));
            }
        })
    }

    #[cold]
    fn wait(&mut self, caller: Caller) {
        spinpark_core::wait(self, caller, None);
    }
}

impl Condition for Locker<'_> {
    type Output = ();

    fn key(&self) -> Key {
        self.mutex.key()
    }

    #[inline]
    fn attempt(&mut self) -> Option<()> {
        if self.mutex.is_held() {
            None
        } else {
            self.take()
        }
    }

    fn arm(&mut self, queue: &mut Queue) -> Arm<()> {
        while !self.mutex.try_acquire() {
            if self.mutex.ask_for_call(queue) {
                self.mutex.has_sleepers.store(true, Relaxed);
                let turns = self.mutex.turns.load(Relaxed);
                let first_turn = *self.first_turn.get_or_insert(turns);
                return Arm::Wait(Place {
                    want: if self.losses >= MANY_LOSSES {
                        OVERTAKEN
                    } else {
                        first_turn.into()
                    },
                    at_front: self.losses > 0,
                    spin: false,
                });
            }
        }
        if self.has_baton {
            self.mutex.honour_baton(queue);
        }
        Arm::Ready(())
    }

    #[inline]
    fn woken(&mut self, token: Token) -> Option<()> {
        self.losses = self.losses.saturating_add(1);
        self.has_baton = token == BATON;
        (token == HANDED).then_some(())
    }

    fn allows_overtaking(&self) -> bool {
        self.order == Order::Any
    }

    fn turns(&self) -> Option<u16> {
        Some(self.mutex.turns.load(Relaxed))
    }
}
