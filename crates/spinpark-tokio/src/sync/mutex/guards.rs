//! The mutex's guards. Their `Send` and `Sync` bounds are those of tokio's.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use super::Mutex;
use crate::sync::engine::Engine;
use crate::sync::held::{Held, guard_traits};

/// Holds a [`Mutex`] until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::Mutex;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let count = Mutex::new(0);
/// let mut guard = count.lock().await;
/// *guard += 1;
/// assert!(count.try_lock().is_err());
/// drop(guard);
/// assert_eq!(*count.lock().await, 1);
/// # }
/// ```
#[clippy::has_significant_drop]
#[must_use = "if unused the Mutex will immediately unlock"]
pub struct MutexGuard<'a, T: ?Sized> {
    held: Held<&'a Mutex<T>>,
    data: *mut T,
}

// SAFETY: the guard is exclusive access to its data, and any thread may release permits.
unsafe impl<T: ?Sized + Send> Send for MutexGuard<'_, T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for MutexGuard<'_, T> {}

guard_traits!(mut MutexGuard<'_, T>, [T] => T);

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    #[inline]
    pub(super) fn new(held: Held<&'a Mutex<T>>) -> Self {
        let data = held.lock.value.get();
        MutexGuard { held, data }
    }

    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<U: ?Sized, F>(mut this: Self, f: F) -> MappedMutexGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        MappedMutexGuard {
            held: this.held.erase(),
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<U: ?Sized, F>(mut this: Self, f: F) -> Result<MappedMutexGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(MappedMutexGuard {
                held: this.held.erase(),
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
    #[inline]
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.held.lock
    }
}

/// Holds a [`Mutex`], and gives access to a part of its data.
///
/// ```
/// # use spinpark_tokio::sync::{Mutex, MutexGuard};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let entry = Mutex::new(("hits", 0));
/// let mut hits = MutexGuard::map(entry.lock().await, |entry| &mut entry.1);
/// *hits += 1;
/// drop(hits);
/// assert_eq!(*entry.lock().await, ("hits", 1));
/// # }
/// ```
#[clippy::has_significant_drop]
#[must_use = "if unused the Mutex will immediately unlock"]
pub struct MappedMutexGuard<'a, T: ?Sized> {
    held: Held<&'a Engine>,
    data: *mut T,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: the guard is exclusive access to its data, and any thread may release permits.
unsafe impl<T: ?Sized + Send> Send for MappedMutexGuard<'_, T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Sync> Sync for MappedMutexGuard<'_, T> {}

guard_traits!(mut MappedMutexGuard<'_, T>, [T] => T);

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<U: ?Sized, F>(mut this: Self, f: F) -> MappedMutexGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        MappedMutexGuard {
            held: this.held,
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<U: ?Sized, F>(mut this: Self, f: F) -> Result<MappedMutexGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(MappedMutexGuard {
                held: this.held,
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }
}

/// Holds a [`Mutex`] and its `Arc` until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::Mutex;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let count = std::sync::Arc::new(Mutex::new(0));
/// let mut guard = count.clone().lock_owned().await;
/// tokio::spawn(async move { *guard += 1 });
/// assert_eq!(*count.lock().await, 1);
/// # }
/// ```
#[clippy::has_significant_drop]
pub struct OwnedMutexGuard<T: ?Sized> {
    held: Held<Arc<Mutex<T>>>,
    data: *mut T,
}

// SAFETY: the guard is exclusive access to its data, and the last `Arc` drops the `T`.
unsafe impl<T: ?Sized + Send> Send for OwnedMutexGuard<T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for OwnedMutexGuard<T> {}

guard_traits!(mut OwnedMutexGuard<T>, [T] => T);

impl<T: ?Sized> OwnedMutexGuard<T> {
    #[inline]
    pub(super) fn new(held: Held<Arc<Mutex<T>>>) -> Self {
        let data = held.lock.value.get();
        OwnedMutexGuard { held, data }
    }

    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<U: ?Sized, F>(mut this: Self, f: F) -> OwnedMappedMutexGuard<T, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        OwnedMappedMutexGuard {
            held: this.held,
            data,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<U: ?Sized, F>(mut this: Self, f: F) -> Result<OwnedMappedMutexGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(OwnedMappedMutexGuard {
                held: this.held,
                data,
            }),
            None => Err(this),
        }
    }

    /// The lock that this guard holds.
    #[inline]
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        &this.held.lock
    }
}

/// Holds a [`Mutex`] and its `Arc`, and gives access to a part of its data.
///
/// ```
/// # use spinpark_tokio::sync::{Mutex, OwnedMutexGuard};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let entry = std::sync::Arc::new(Mutex::new(("hits", 0)));
/// let guard = entry.clone().lock_owned().await;
/// let mut hits = OwnedMutexGuard::map(guard, |entry| &mut entry.1);
/// tokio::spawn(async move { *hits += 1 });
/// assert_eq!(*entry.lock().await, ("hits", 1));
/// # }
/// ```
#[clippy::has_significant_drop]
#[must_use = "if unused the Mutex will immediately unlock"]
pub struct OwnedMappedMutexGuard<T: ?Sized, U: ?Sized = T> {
    held: Held<Arc<Mutex<T>>>,
    data: *mut U,
}

// SAFETY: the guard is exclusive access to its data, and the last `Arc` drops the `T`.
unsafe impl<T: ?Sized + Send, U: ?Sized + Send> Send for OwnedMappedMutexGuard<T, U> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedMappedMutexGuard<T, U> {}

guard_traits!(mut OwnedMappedMutexGuard<T, U>, [T, U] => U);

impl<T: ?Sized, U: ?Sized> OwnedMappedMutexGuard<T, U> {
    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<S: ?Sized, F>(mut this: Self, f: F) -> OwnedMappedMutexGuard<T, S>
    where
        F: FnOnce(&mut U) -> &mut S,
    {
        let data = ptr::from_mut(f(&mut this));
        OwnedMappedMutexGuard {
            held: this.held,
            data,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<S: ?Sized, F>(mut this: Self, f: F) -> Result<OwnedMappedMutexGuard<T, S>, Self>
    where
        F: FnOnce(&mut U) -> Option<&mut S>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(OwnedMappedMutexGuard {
                held: this.held,
                data,
            }),
            None => Err(this),
        }
    }
}
