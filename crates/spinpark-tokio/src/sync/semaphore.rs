//! The async semaphore: the engine as it is.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use spinpark_core::Kind;

use super::engine::{self, Engine, Order};
use super::errors::closed;
use super::held::{Held, Lock};
use super::{AcquireError, TryAcquireError};

const KIND: Kind = Kind::AsyncSemaphoreAcquire;

/// A count of permits: the one to choose to limit how many tasks do something at a time.
///
/// It has the API of [`tokio::sync::Semaphore`]. Newcomers may overtake a waiter for about half a
/// millisecond, unless it was made by [`Semaphore::new_fifo`]; the [module](super) lists the
/// differences.
///
/// ```
/// # use spinpark_tokio::sync::Semaphore;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let connections = Semaphore::new(3);
/// let pair = connections.acquire_many(2).await.unwrap();
/// assert!(connections.try_acquire_many(2).is_err());
/// drop(pair);
/// assert_eq!(connections.available_permits(), 3);
/// # }
/// ```
pub struct Semaphore {
    engine: Engine,
}

impl Semaphore {
    /// The most permits that a semaphore can have.
    pub const MAX_PERMITS: usize = engine::MAX_PERMITS;

    /// A semaphore with `permits` free permits.
    ///
    /// # Panics
    ///
    /// If that is more than [`Semaphore::MAX_PERMITS`].
    #[track_caller]
    pub const fn new(permits: usize) -> Semaphore {
        Semaphore {
            engine: Engine::new(permits, Order::Overtaking),
        }
    }

    /// The same as [`Semaphore::new`].
    #[track_caller]
    pub const fn const_new(permits: usize) -> Semaphore {
        Semaphore::new(permits)
    }

    /// A semaphore that keeps tokio's strict order: nobody overtakes. Under contention it is slower.
    #[track_caller]
    pub const fn new_fifo(permits: usize) -> Semaphore {
        Semaphore {
            engine: Engine::new(permits, Order::Fifo),
        }
    }

    /// How many permits are free.
    pub fn available_permits(&self) -> usize {
        self.engine.available()
    }

    /// Adds `n` permits.
    ///
    /// # Panics
    ///
    /// If more than [`Semaphore::MAX_PERMITS`] would be free. Then none is added.
    #[track_caller]
    pub fn add_permits(&self, n: usize) {
        self.engine.add(n);
    }

    /// Removes up to `n` free permits, and returns how many it removed.
    pub fn forget_permits(&self, n: usize) -> usize {
        self.engine.forget(n)
    }

    /// Makes every request fail, those that wait included. Permits that are held stay valid.
    pub fn close(&self) {
        self.engine.close();
    }

    /// Whether [`Semaphore::close`] has been called.
    pub fn is_closed(&self) -> bool {
        self.engine.is_closed()
    }

    /// Waits for a permit. It fails if the semaphore is closed.
    ///
    /// Dropping the future gives up its place in the line, and nothing else.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits until `n` permits are free at once, and takes them. It fails if the semaphore is closed.
    ///
    /// Dropping the future gives up its place in the line, and nothing else.
    #[inline]
    #[track_caller]
    pub fn acquire_many(
        &self,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        Held::take(self, n, KIND, |held| {
            held.map(SemaphorePermit).map_err(closed)
        })
    }

    /// As [`Semaphore::acquire`], but fails if that would mean waiting.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// As [`Semaphore::acquire_many`], but fails if that would mean waiting.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        Held::try_take(self, n).map(SemaphorePermit)
    }

    /// As [`Semaphore::acquire`], for code that is not async: it blocks the thread.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.blocking_acquire_many(1)
    }

    /// As [`Semaphore::acquire_many`], for code that is not async: it blocks the thread.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        Held::take_blocking(self, n, KIND)
            .map(SemaphorePermit)
            .map_err(closed)
    }

    /// As [`Semaphore::acquire`], with a permit that keeps the `Arc`.
    #[inline]
    #[track_caller]
    pub fn acquire_owned(
        self: Arc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        self.acquire_many_owned(1)
    }

    /// As [`Semaphore::acquire_many`], with a permit that keeps the `Arc`.
    #[inline]
    #[track_caller]
    pub fn acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        Held::take(self, n, KIND, |held| {
            held.map(OwnedSemaphorePermit).map_err(closed)
        })
    }

    /// As [`Semaphore::try_acquire`], with a permit that keeps the `Arc`.
    #[inline]
    #[track_caller]
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// As [`Semaphore::try_acquire_many`], with a permit that keeps the `Arc`.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        Held::try_take(self, n).map(OwnedSemaphorePermit)
    }

    /// As [`Semaphore::blocking_acquire`], with a permit that keeps the `Arc`.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.blocking_acquire_many_owned(1)
    }

    /// As [`Semaphore::blocking_acquire_many`], with a permit that keeps the `Arc`.
    ///
    /// # Panics
    ///
    /// On a thread that is driving a runtime, as in tokio.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        Held::take_blocking(self, n, KIND)
            .map(OwnedSemaphorePermit)
            .map_err(closed)
    }
}

impl Lock for Semaphore {
    #[inline]
    fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// Permits of a [`Semaphore`], which return to it when this is dropped.
///
/// ```
/// # use spinpark_tokio::sync::Semaphore;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let slots = Semaphore::new(3);
/// let mut all = slots.acquire_many(3).await.unwrap();
/// all.split(1).unwrap().forget();
/// drop(all);
/// assert_eq!(slots.available_permits(), 2);
/// # }
/// ```
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct SemaphorePermit<'a>(Held<&'a Semaphore>);

impl SemaphorePermit<'_> {
    /// Keeps the permits from returning to the semaphore.
    pub fn forget(mut self) {
        self.0.permits = 0;
    }

    /// Takes over the permits of `other`.
    ///
    /// # Panics
    ///
    /// If they belong to another semaphore, or the sum is more than [`Semaphore::MAX_PERMITS`].
    #[track_caller]
    pub fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    /// Splits off `n` of the permits, if there are that many.
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.0.split(n).map(Self)
    }

    /// The semaphore that they belong to.
    pub fn semaphore(&self) -> &Semaphore {
        self.0.lock
    }

    /// How many permits this holds.
    pub fn num_permits(&self) -> usize {
        self.0.permits
    }
}

/// Permits of a [`Semaphore`] and its `Arc`. They return to it when this is dropped.
///
/// ```
/// # use spinpark_tokio::sync::Semaphore;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let slots = std::sync::Arc::new(Semaphore::new(1));
/// let permit = slots.clone().acquire_owned().await.unwrap();
/// let task = tokio::spawn(async move { drop(permit) });
/// assert_eq!(slots.available_permits(), 0);
/// task.await.unwrap();
/// assert_eq!(slots.available_permits(), 1);
/// # }
/// ```
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct OwnedSemaphorePermit(Held<Arc<Semaphore>>);

impl OwnedSemaphorePermit {
    /// Keeps the permits from returning to the semaphore.
    pub fn forget(mut self) {
        self.0.permits = 0;
    }

    /// Takes over the permits of `other`.
    ///
    /// # Panics
    ///
    /// If they belong to another semaphore, or the sum is more than [`Semaphore::MAX_PERMITS`].
    #[track_caller]
    pub fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    /// Splits off `n` of the permits, if there are that many.
    pub fn split(&mut self, n: usize) -> Option<Self> {
        self.0.split(n).map(Self)
    }

    /// The semaphore that they belong to.
    pub fn semaphore(&self) -> &Arc<Semaphore> {
        &self.0.lock
    }

    /// How many permits this holds.
    pub fn num_permits(&self) -> usize {
        self.0.permits
    }
}

impl<P: Deref<Target = Semaphore> + Clone> Held<P> {
    #[track_caller]
    fn merge(&mut self, mut other: Held<P>) {
        assert!(
            std::ptr::eq(&*self.lock, &*other.lock),
            "merging permits from different semaphore instances"
        );
        let sum = self.permits + other.permits;
        assert!(
            sum <= Semaphore::MAX_PERMITS,
            "number of permits overflowed"
        );
        (self.permits, other.permits) = (sum, 0);
    }

    fn split(&mut self, permits: usize) -> Option<Held<P>> {
        self.permits = self.permits.checked_sub(permits)?;
        let lock = self.lock.clone();
        Some(Held { lock, permits })
    }
}

impl<P: Deref<Target = Semaphore>> fmt::Debug for Held<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {:?}", self.permits, *self.lock)
    }
}
