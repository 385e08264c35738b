//! The guards that keep the `Arc` of an [`RwLock`]. Their `Send` and `Sync` bounds are those of tokio's.

use std::ptr;
use std::sync::Arc;

use super::RwLock;
use crate::sync::held::{Held, guard_traits};

/// Shares an [`RwLock`], and keeps its `Arc`, until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::RwLock;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let limit = std::sync::Arc::new(RwLock::new(10));
/// let reader = limit.clone().read_owned().await;
/// let doubled = tokio::spawn(async move { *reader * 2 });
/// assert!(limit.try_write().is_err());
/// assert_eq!(doubled.await.unwrap(), 20);
/// # }
/// ```
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T> {
    held: Held<Arc<RwLock<T>>>,
    data: *const U,
}

// SAFETY: the guard is an `Arc` of the lock and shared access to its data.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Sync> Send for OwnedRwLockReadGuard<T, U> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedRwLockReadGuard<T, U> {}

guard_traits!(OwnedRwLockReadGuard<T, U>, [T, U] => U);

impl<T: ?Sized> OwnedRwLockReadGuard<T> {
    #[inline]
    pub(super) fn new(held: Held<Arc<RwLock<T>>>) -> Self {
        let data = held.lock.value.get();
        OwnedRwLockReadGuard { held, data }
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, V: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, V>
    where
        F: FnOnce(&U) -> &V,
    {
        let data = ptr::from_ref(f(&this));
        OwnedRwLockReadGuard {
            held: this.held,
            data,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, V: ?Sized>(this: Self, f: F) -> Result<OwnedRwLockReadGuard<T, V>, Self>
    where
        F: FnOnce(&U) -> Option<&V>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(data) => Ok(OwnedRwLockReadGuard {
                held: this.held,
                data,
            }),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
    #[inline]
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.held.lock
    }
}

/// Holds an [`RwLock`] alone, and keeps its `Arc`, until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::RwLock;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let limit = std::sync::Arc::new(RwLock::new(10));
/// let mut writer = limit.clone().write_owned().await;
/// tokio::spawn(async move { *writer = 20 });
/// assert_eq!(*limit.read().await, 20);
/// # }
/// ```
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T: ?Sized> {
    held: Held<Arc<RwLock<T>>>,
    data: *mut T,
}

// SAFETY: the guard is an `Arc` of the lock and exclusive access to its data.
unsafe impl<T: ?Sized + Send + Sync> Send for OwnedRwLockWriteGuard<T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for OwnedRwLockWriteGuard<T> {}

guard_traits!(mut OwnedRwLockWriteGuard<T>, [T] => T);

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    #[inline]
    pub(super) fn new(held: Held<Arc<RwLock<T>>>) -> Self {
        let data = held.lock.value.get();
        OwnedRwLockWriteGuard { held, data }
    }

    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        OwnedRwLockMappedWriteGuard {
            held: this.held,
            data,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, U: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(OwnedRwLockMappedWriteGuard {
                held: this.held,
                data,
            }),
            None => Err(this),
        }
    }

    /// The same guard as the mapped type.
    #[inline]
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        Self::map(this, |all| all)
    }

    /// Becomes a reader, without letting a writer in between.
    pub fn downgrade(self) -> OwnedRwLockReadGuard<T> {
        Self::downgrade_map(self, |all| all)
    }

    /// Narrows the guard to a part of the data, and then becomes a reader as by [`Self::downgrade`].
    #[inline]
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> OwnedRwLockReadGuard<T, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let data = ptr::from_ref(f(&this));
        OwnedRwLockReadGuard {
            held: this.held.keep_one(),
            data,
        }
    }

    /// As [`Self::downgrade_map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_downgrade_map<F, U: ?Sized>(
        this: Self,
        f: F,
    ) -> Result<OwnedRwLockReadGuard<T, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(data) => Ok(OwnedRwLockReadGuard {
                held: this.held.keep_one(),
                data,
            }),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
    #[inline]
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.held.lock
    }
}

/// Holds an [`RwLock`] alone, keeps its `Arc`, and gives access to a part of its data.
///
/// ```
/// # use spinpark_tokio::sync::{OwnedRwLockWriteGuard, RwLock};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let entry = std::sync::Arc::new(RwLock::new(("limit", 10)));
/// let writer = entry.clone().write_owned().await;
/// let mut limit = OwnedRwLockWriteGuard::map(writer, |entry| &mut entry.1);
/// tokio::spawn(async move { *limit = 20 });
/// assert_eq!(*entry.read().await, ("limit", 20));
/// # }
/// ```
#[clippy::has_significant_drop]
pub struct OwnedRwLockMappedWriteGuard<T: ?Sized, U: ?Sized = T> {
    held: Held<Arc<RwLock<T>>>,
    data: *mut U,
}

// SAFETY: the guard is an `Arc` of the lock and exclusive access to its data.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Send
    for OwnedRwLockMappedWriteGuard<T, U>
{
}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync
    for OwnedRwLockMappedWriteGuard<T, U>
{
}

guard_traits!(mut OwnedRwLockMappedWriteGuard<T, U>, [T, U] => U);

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, V: ?Sized>(mut this: Self, f: F) -> OwnedRwLockMappedWriteGuard<T, V>
    where
        F: FnOnce(&mut U) -> &mut V,
    {
        let data = ptr::from_mut(f(&mut this));
        OwnedRwLockMappedWriteGuard {
            held: this.held,
            data,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, V: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, V>, Self>
    where
        F: FnOnce(&mut U) -> Option<&mut V>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(OwnedRwLockMappedWriteGuard {
                held: this.held,
                data,
            }),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
    #[inline]
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.held.lock
    }
}
