//! The async reader-writer lock: a reader takes one of the engine's permits, and a writer all.

mod guards;
mod owned_guards;

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

pub use guards::{RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard};
pub use owned_guards::{OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard};
use spinpark_core::Kind;

use super::TryLockError;
use super::engine::{Engine, Order};
use super::errors::would_block;
use super::held::{Held, Lock, never_closed};

/// tokio's limit, which fits the engine on a 32-bit target too.
const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for data that tasks read far more often than they write: the one to choose when readers
/// hold their guards across an `.await`.
///
/// It has the API of [`tokio::sync::RwLock`]. New readers wait behind a waiting writer, so a task that
/// asks for a second read guard can deadlock. Otherwise newcomers may overtake a waiter for about half
/// a millisecond, unless the lock was made by [`RwLock::new_fifo`]; the [module](super) lists the
/// differences.
///
/// ```
/// # use spinpark_tokio::sync::RwLock;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let limit = RwLock::new(10);
/// {
///     let (first, second) = (limit.read().await, limit.read().await);
///     assert_eq!(*first, *second);
/// }
/// *limit.write().await = 20;
/// assert_eq!(*limit.read().await, 20);
/// # }
/// ```
pub struct RwLock<T: ?Sized> {
    engine: Engine,
    max_readers: u32,
    value: UnsafeCell<T>,
}

// SAFETY: readers on several threads share the value, and a writer on any thread has it alone.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    /// An unlocked lock around `value`.
    pub const fn new(value: T) -> RwLock<T> {
        RwLock::with_max_readers(value, MAX_READERS)
    }

    /// The same as [`RwLock::new`].
    pub const fn const_new(value: T) -> RwLock<T> {
        RwLock::new(value)
    }

    /// A lock that keeps tokio's strict order: nobody overtakes. Under contention it is slower.
    pub const fn new_fifo(value: T) -> RwLock<T> {
        RwLock::fifo_with_max_readers(value, MAX_READERS)
    }

    /// A lock that admits at most `max_readers` readers at a time.
    ///
    /// # Panics
    ///
    /// If `max_readers` is zero or more than `u32::MAX >> 3`.
    #[track_caller]
    pub const fn with_max_readers(value: T, max_readers: u32) -> RwLock<T> {
        RwLock::with_order(value, max_readers, Order::Overtaking)
    }

    /// The same as [`RwLock::with_max_readers`].
    #[track_caller]
    pub const fn const_with_max_readers(value: T, max_readers: u32) -> RwLock<T> {
        RwLock::with_max_readers(value, max_readers)
    }

    /// As [`RwLock::with_max_readers`], with the order of [`RwLock::new_fifo`].
    #[track_caller]
    pub const fn fifo_with_max_readers(value: T, max_readers: u32) -> RwLock<T> {
        RwLock::with_order(value, max_readers, Order::Fifo)
    }

    #[track_caller]
    const fn with_order(value: T, max_readers: u32, order: Order) -> RwLock<T> {
        assert!(
            max_readers != 0,
            "a RwLock may not be created with 0 readers"
        );
        assert!(
            max_readers <= MAX_READERS,
            "a RwLock may not be created with more than 536870911 readers"
        );
        RwLock {
            engine: Engine::new(max_readers as usize, order),
            max_readers,
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits until no writer holds the lock or is next in line, and shares it until the guard is
    /// dropped.
    ///
    /// Dropping the future gives up its place in the line, and nothing else.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        Held::take(self, 1, Kind::AsyncRwLockRead, |held| {
            RwLockReadGuard::new(never_closed(held))
        })
    }

    /// As [`RwLock::read`], but fails if that would mean waiting.
    #[inline]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        Held::try_take(self, 1)
            .map(RwLockReadGuard::new)
            .map_err(would_block)
    }

    /// As [`RwLock::read`], for code that is not async: it blocks the thread.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_read(&self) -> RwLockReadGuard<'_, T> {
        RwLockReadGuard::new(never_closed(Held::take_blocking(
            self,
            1,
            Kind::AsyncRwLockRead,
        )))
    }

    /// As [`RwLock::read`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    #[track_caller]
    pub fn read_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        Held::take(self, 1, Kind::AsyncRwLockRead, |held| {
            OwnedRwLockReadGuard::new(never_closed(held))
        })
    }

    /// As [`RwLock::try_read`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        Held::try_take(self, 1)
            .map(OwnedRwLockReadGuard::new)
            .map_err(would_block)
    }

    /// As [`RwLock::blocking_read`], with a guard that keeps the `Arc` and borrows nothing.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        OwnedRwLockReadGuard::new(never_closed(Held::take_blocking(
            self,
            1,
            Kind::AsyncRwLockRead,
        )))
    }

    /// Waits until nobody holds the lock, and holds it alone until the guard is dropped.
    ///
    /// Dropping the future gives up its place in the line, and nothing else.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        Held::take(self, self.max_readers, Kind::AsyncRwLockWrite, |held| {
            RwLockWriteGuard::new(never_closed(held))
        })
    }

    /// As [`RwLock::write`], but fails if that would mean waiting.
    #[inline]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        Held::try_take(self, self.max_readers)
            .map(RwLockWriteGuard::new)
            .map_err(would_block)
    }

    /// As [`RwLock::write`], for code that is not async: it blocks the thread.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_write(&self) -> RwLockWriteGuard<'_, T> {
        RwLockWriteGuard::new(never_closed(Held::take_blocking(
            self,
            self.max_readers,
            Kind::AsyncRwLockWrite,
        )))
    }

    /// As [`RwLock::write`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    #[track_caller]
    pub fn write_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        let all = self.max_readers;
        Held::take(self, all, Kind::AsyncRwLockWrite, |held| {
            OwnedRwLockWriteGuard::new(never_closed(held))
        })
    }

    /// As [`RwLock::try_write`], with a guard that keeps the `Arc` and borrows nothing.
    #[inline]
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        let all = self.max_readers;
        Held::try_take(self, all)
            .map(OwnedRwLockWriteGuard::new)
            .map_err(would_block)
    }

    /// As [`RwLock::blocking_write`], with a guard that keeps the `Arc` and borrows nothing.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        let all = self.max_readers;
        OwnedRwLockWriteGuard::new(never_closed(Held::take_blocking(
            self,
            all,
            Kind::AsyncRwLockWrite,
        )))
    }

    /// The value, which needs no locking behind `&mut`.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Lock for RwLock<T> {
    #[inline]
    fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> RwLock<T> {
        RwLock::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> RwLock<T> {
        RwLock::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("RwLock");
        match self.try_read() {
            Ok(guard) => fields.field("data", &guard),
            Err(_) => fields.field("data", &format_args!("<locked>")),
        };
        fields.finish()
    }
}
