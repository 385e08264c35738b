//! One blocking job: a single allocation that a [`Job`] and a [`Promise`] share.
//!
//! The `Job` owns the closure, and the outcome until it sets `DONE`. The `Promise` sets `DETACHED`
//! when it is dropped. Whichever comes second frees the allocation, so the runner's last touch is
//! the one that publishes the outcome, and no reference count moves the cache line once more.
//!
//! **No lost wake-up.** A task sets `IN_LINE` under the queue's lock as it joins the line. A runner that
//! sees the flag when it sets `DONE` owes the line a wake-up, which goes by address.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::ptr::NonNull;

use spinpark_core::queue::{Key, Queue};
use spinpark_core::sys::UnsafeCell;
use spinpark_core::sys::atomic::AtomicU8;
use spinpark_core::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use spinpark_core::{Arm, Condition, Place};

use super::JoinError;

/// Set with Release, which pairs with the promise's Acquire and shows it the outcome.
const DONE: u8 = 1;
const IN_LINE: u8 = 2;
/// The task in the line will not look again by itself. Wrongly clear, it delays the wake-up a little.
const SUSPENDED: u8 = 16;
const ABORTED: u8 = 4;
/// Set with Release, which pairs with the runner's Acquire and lets it free the allocation.
const DETACHED: u8 = 8;

/// The thread that runs a job, as the job sees it.
pub(super) trait Host {
    /// Nothing slow is left to do for this job. It is said before the result is published, so that a
    /// task that answers with another job finds this thread ready for it.
    fn nearly_done(&mut self);

    /// Takes that back, because a destructor has to run, which may block.
    fn held_up(&mut self);

    /// Wakes the line of `key`, whose task is probably about to look by itself.
    fn wake_soon(&mut self, key: Key);
}

/// For a job that is cancelled, wherever it is dropped.
impl Host for () {
    fn nearly_done(&mut self) {}
    fn held_up(&mut self) {}
    fn wake_soon(&mut self, key: Key) {
        wake(key);
    }
}

/// Wakes the task that awaits the job with `key`, if it still does.
pub(super) fn wake(key: Key) {
    ignore_panic(|| _ = Queue::lock(key).wake_all(0));
}

#[repr(C)] // A pointer to this is one to its `shared`.
struct Allocation<T, F> {
    shared: Shared<T>,
    work: ManuallyDrop<F>,
}

#[repr(C)] // The address of the allocation is that of its `state`.
struct Shared<T> {
    state: AtomicU8,
    outcome: UnsafeCell<Option<Result<T, JoinError>>>,
}

impl<T> Shared<T> {
    fn key(&self) -> Key {
        Key::of(&self.state).lane(Key::JOB_LANE)
    }
}

/// Makes a job of `work`.
#[inline]
pub(super) fn new<T, F>(location: &'static Location<'static>, work: F) -> (Job, Promise<T>)
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let shared = Shared::<T> {
        state: AtomicU8::new(0),
        outcome: UnsafeCell::new(None),
    };
    let allocation = NonNull::from(Box::leak(Box::new(Allocation {
        shared,
        work: ManuallyDrop::new(work),
    })));
    let job = Job {
        allocation: allocation.cast(),
        finish: finish::<T, F>,
        location,
    };
    (
        job,
        Promise {
            shared: allocation.cast(),
            free: free::<T, F>,
        },
    )
}

/// The pool's half. Dropping it cancels the job.
pub(super) struct Job {
    allocation: NonNull<()>,
    finish: unsafe fn(NonNull<()>, bool, &mut dyn Host),
    pub(super) location: &'static Location<'static>,
}

// SAFETY: `new` demands that the closure and its result are `Send`.
unsafe impl Send for Job {}

impl Job {
    /// The key of its line.
    pub(super) fn key(&self) -> Key {
        // SAFETY: the allocation begins with its state, and lives until the job is finished.
        Key::of(unsafe { self.allocation.cast::<AtomicU8>().as_ref() }).lane(Key::JOB_LANE)
    }

    /// Runs the job, unless it was aborted. It never unwinds.
    pub(super) fn run(self, host: &mut dyn Host) {
        // SAFETY: `ManuallyDrop` makes this the only call.
        unsafe { ManuallyDrop::new(self).finish(true, host) }
    }

    /// # Safety
    ///
    /// At most once.
    unsafe fn finish(&mut self, run: bool, host: &mut dyn Host) {
        // SAFETY: `new` made the function for this allocation's types.
        ignore_panic(|| unsafe { (self.finish)(self.allocation, run, host) });
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: `run` forgets the job, so this is the only call.
        unsafe { self.finish(false, &mut ()) }
    }
}

/// As in tokio, a panic in a destructor or a waker has nobody to be reported to but the panic hook.
fn ignore_panic(action: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(action)) {
        // The payload's own destructor may panic too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
    }
}

/// # Safety
///
/// `allocation` is a live `Allocation<T, F>` on which this has not been called before.
unsafe fn finish<T, F: FnOnce() -> T>(allocation: NonNull<()>, run: bool, host: &mut dyn Host) {
    let allocation = allocation.cast::<Allocation<T, F>>();
    // SAFETY: the allocation lives until we set `DONE`, and the closure is ours to take, once.
    let (shared, work) = unsafe {
        let allocation = allocation.as_ptr();
        (
            &(*allocation).shared,
            ManuallyDrop::into_inner((&raw const (*allocation).work).read()),
        )
    };
    let run = run && shared.state.load(Relaxed) & ABORTED == 0;
    let outcome = match catch_unwind(AssertUnwindSafe(|| run.then(work))) {
        Ok(output) => output.ok_or_else(JoinError::cancelled),
        Err(payload) => Err(JoinError::panicked(payload)),
    };
    let store = |outcome: Result<T, JoinError>| {
        shared.outcome.with_mut(|place| {
            // SAFETY: until `DONE` is set, only this side touches the outcome.
            unsafe { place.write(Some(outcome)) }
        });
    };
    if shared.state.load(Acquire) & DETACHED != 0 {
        store(outcome);
    } else {
        host.nearly_done();
        store(outcome);
        let key = shared.key();
        let state = shared.state.fetch_or(DONE, AcqRel);
        if state & DETACHED == 0 {
            if state & SUSPENDED != 0 {
                wake(key);
            } else if state & IN_LINE != 0 {
                host.wake_soon(key);
            }
            return;
        }
        host.held_up();
    }
    // SAFETY: the promise is gone, and left the allocation to us.
    unsafe { free::<T, F>(allocation.cast()) }
}

/// # Safety
///
/// `shared` is a live `Allocation<T, F>` whose closure has been taken, and nobody else will use it.
unsafe fn free<T, F>(shared: NonNull<Shared<T>>) {
    // SAFETY: by this function's contract; `new` leaked it from a box.
    drop(unsafe { Box::from_raw(shared.cast::<Allocation<T, F>>().as_ptr()) });
}

/// The caller's half. Dropping it lets the job run on unobserved.
pub(super) struct Promise<T> {
    shared: NonNull<Shared<T>>,
    free: unsafe fn(NonNull<Shared<T>>),
}

// SAFETY: the promise moves the output, or drops it, on whichever thread has it.
unsafe impl<T: Send> Send for Promise<T> {}
// SAFETY: a shared reference reaches only the atomic state.
unsafe impl<T: Send> Sync for Promise<T> {}

impl<T> Promise<T> {
    #[inline]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: the allocation lives at least until the promise is dropped.
        unsafe { self.shared.as_ref() }
    }

    #[inline]
    pub(super) fn is_done(&self) -> bool {
        self.shared().state.load(Acquire) & DONE != 0
    }

    pub(super) fn abort(&self) {
        self.shared().state.fetch_or(ABORTED, Relaxed);
    }

    /// Says that the task in the line is suspended now.
    pub(super) fn stop_watching(&self) {
        self.shared().state.fetch_or(SUSPENDED, Relaxed);
    }

    /// The outcome, once: when the job is done and it has not been taken yet.
    #[inline]
    pub(super) fn take(&mut self) -> Option<Result<T, JoinError>> {
        if !self.is_done() {
            return None;
        }
        // SAFETY: once `DONE` is set, only this side touches the outcome.
        let take = |outcome: *mut Option<_>| unsafe { (*outcome).take() };
        self.shared().outcome.with_mut(take)
    }
}

impl<T> Drop for Promise<T> {
    #[inline]
    fn drop(&mut self) {
        if self.is_done() || self.shared().state.fetch_or(DETACHED, AcqRel) & DONE != 0 {
            // SAFETY: the job is done with the allocation, and `new` made the function for it.
            ignore_panic(|| unsafe { (self.free)(self.shared) });
        }
    }
}

impl<T> Condition for Promise<T> {
    type Output = ();

    fn key(&self) -> Key {
        self.shared().key()
    }

    fn attempt(&mut self) -> Option<()> {
        self.is_done().then_some(())
    }

    fn arm(&mut self, _: &mut Queue) -> Arm<()> {
        self.shared().state.fetch_or(IN_LINE, Relaxed);
        self.attempt()
            .map_or(Arm::Wait(Place::default()), Arm::Ready)
    }
}
