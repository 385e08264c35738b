//! The mutex that its holder may lock again.

use std::num::NonZeroUsize;
use std::ptr::NonNull;

use crate::RawMutex;

/// A mutex that the thread which holds it may lock again. Choose it when code under the lock calls
/// back into code that takes it. Its guards give only shared access, so put a `Cell` or a `RefCell`
/// inside.
///
/// It has the API of parking_lot's `ReentrantMutex`. [`lock_api`] does not pass the caller on, so the
/// waits of all reentrant mutexes count at lines of its own `remutex.rs`.
///
/// ```
/// # use spinpark_sync::ReentrantMutex;
/// let depth = ReentrantMutex::new(std::cell::Cell::new(0));
/// let outer = depth.lock();
/// depth.lock().set(2);
/// assert_eq!(outer.get(), 2);
/// ```
pub type ReentrantMutex<T> = lock_api::ReentrantMutex<RawMutex, RawThreadId, T>;

/// Holds a [`ReentrantMutex`] until it is dropped.
///
/// ```
/// # use spinpark_sync::{ReentrantMutex, ReentrantMutexGuard};
/// let lock = ReentrantMutex::new(1);
/// let guard: ReentrantMutexGuard<u8> = lock.lock();
/// assert_eq!(*guard, 1);
/// ```
pub type ReentrantMutexGuard<'a, T> = lock_api::ReentrantMutexGuard<'a, RawMutex, RawThreadId, T>;

/// Holds a [`ReentrantMutex`], and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedReentrantMutexGuard, ReentrantMutex, ReentrantMutexGuard};
/// let lock = ReentrantMutex::new((1, 2));
/// let first: MappedReentrantMutexGuard<u8> =
///     ReentrantMutexGuard::map(lock.lock(), |pair| &pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedReentrantMutexGuard<'a, T> =
    lock_api::MappedReentrantMutexGuard<'a, RawMutex, RawThreadId, T>;

/// Tells threads apart for a [`ReentrantMutex`].
///
/// ```
/// # use spinpark_sync::{RawThreadId, lock_api::GetThreadId};
/// let id = || RawThreadId.nonzero_thread_id();
/// assert_ne!(id(), std::thread::spawn(id).join().unwrap());
/// ```
#[derive(Debug)]
pub struct RawThreadId;

// SAFETY: no two live threads have a thread-local of non-zero size at the same address.
unsafe impl lock_api::GetThreadId for RawThreadId {
    const INIT: RawThreadId = RawThreadId;

    #[inline]
    fn nonzero_thread_id(&self) -> NonZeroUsize {
        thread_local!(static MARK: u8 = const { 0 });
        MARK.with(|mark| NonNull::from(mark).addr())
    }
}
