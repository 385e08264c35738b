//! The async mutex: an engine with one permit.

mod guards;

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

pub use guards::{MappedMutexGuard, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
use spinpark_core::Kind;

use super::TryLockError;
use super::engine::{Engine, Order};
use super::errors::would_block;
use super::held::{Held, Lock, never_closed};

/// A lock for data that tasks share: the one to choose when the guard has to live across an `.await`.
/// If it never does, the blocking `spinpark::Mutex` is smaller and faster.
///
/// It has the API of [`tokio::sync::Mutex`]. Newcomers may overtake a waiter for about half a
/// millisecond, unless it was made by [`Mutex::new_fifo`]; the [module](super) lists the differences.
///
/// ```
/// # use spinpark_tokio::sync::Mutex;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// static LOG: Mutex<Vec<&str>> = Mutex::const_new(Vec::new());
///
/// let task = tokio::spawn(async {
///     let mut log = LOG.lock().await;
///     log.push("request");
///     tokio::task::yield_now().await;
///     log.push("reply");
/// });
/// task.await.unwrap();
/// assert_eq!(*LOG.lock().await, ["request", "reply"]);
/// # }
/// ```
pub struct Mutex<T: ?Sized> {
    engine: Engine,
    value: UnsafeCell<T>,
}

// SAFETY: the one permit gives one thread at a time access to the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// An unlocked mutex around `value`.
    pub const fn new(value: T) -> Mutex<T> {
        Mutex::with_order(value, Order::Overtaking)
    }

    /// The same as [`Mutex::new`].
    pub const fn const_new(value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    /// A mutex that keeps tokio's strict order: nobody overtakes. Under contention it is slower.
    pub const fn new_fifo(value: T) -> Mutex<T> {
        Mutex::with_order(value, Order::Fifo)
    }

    const fn with_order(value: T, order: Order) -> Mutex<T> {
        Mutex {
            engine: Engine::new(1, order),
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the mutex, and holds it until the guard is dropped.
    ///
    /// Dropping the future gives up its place in the line, and nothing else.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        Held::take(self, 1, Kind::AsyncMutexLock, |held| {
            MutexGuard::new(never_closed(held))
        })
    }

    /// As [`Mutex::lock`], but fails if that would mean waiting.
    #[inline]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        Held::try_take(self, 1)
            .map(MutexGuard::new)
            .map_err(would_block)
    }

    /// As [`Mutex::lock`], for code that is not async: it blocks the thread.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        MutexGuard::new(never_closed(Held::take_blocking(
            self,
            1,
            Kind::AsyncMutexLock,
        )))
    }

    /// As [`Mutex::lock`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    #[track_caller]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        Held::take(self, 1, Kind::AsyncMutexLock, |held| {
            OwnedMutexGuard::new(never_closed(held))
        })
    }

    /// As [`Mutex::try_lock`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        Held::try_take(self, 1)
            .map(OwnedMutexGuard::new)
            .map_err(would_block)
    }

    /// As [`Mutex::blocking_lock`], with a guard that keeps the `Arc` and borrows nothing.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        OwnedMutexGuard::new(never_closed(Held::take_blocking(
            self,
            1,
            Kind::AsyncMutexLock,
        )))
    }

    /// The value, which needs no locking behind `&mut`.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Lock for Mutex<T> {
    #[inline]
    fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Mutex<T> {
        Mutex::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Mutex<T> {
        Mutex::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Mutex");
        match self.try_lock() {
            Ok(guard) => fields.field("data", &guard),
            Err(_) => fields.field("data", &format_args!("<locked>")),
        };
        fields.finish()
    }
}
