//! The guards that borrow an [`RwLock`]. Their `Send` and `Sync` bounds are those of tokio's.

use std::marker::PhantomData;
use std::ptr;

use super::RwLock;
use crate::sync::engine::Engine;
use crate::sync::held::{Held, guard_traits};

/// Shares an [`RwLock`] until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::{RwLock, RwLockReadGuard};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let entry = RwLock::new(("limit", 10));
/// let limit = RwLockReadGuard::map(entry.read().await, |entry| &entry.1);
/// assert_eq!(*limit, 10);
/// assert!(entry.try_read().is_ok() && entry.try_write().is_err());
/// # }
/// ```
#[clippy::has_significant_drop]
#[must_use = "if unused the RwLock will immediately unlock"]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    held: Held<&'a Engine>,
    data: *const T,
    borrow: PhantomData<&'a T>,
}

// SAFETY: the guard is shared access to its data, and any thread may release permits.
unsafe impl<T: ?Sized + Sync> Send for RwLockReadGuard<'_, T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockReadGuard<'_, T> {}

guard_traits!(RwLockReadGuard<'_, T>, [T] => T);

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    #[inline]
    pub(super) fn new(held: Held<&'a RwLock<T>>) -> Self {
        let data = held.lock.value.get();
        RwLockReadGuard {
            held: held.erase(),
            data,
            borrow: PhantomData,
        }
    }

    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let data = ptr::from_ref(f(&this));
        RwLockReadGuard {
            held: this.held,
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, U: ?Sized>(this: Self, f: F) -> Result<RwLockReadGuard<'a, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(data) => Ok(RwLockReadGuard {
                held: this.held,
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }
}

/// Holds an [`RwLock`] alone until it is dropped.
///
/// ```
/// # use spinpark_tokio::sync::RwLock;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let limit = RwLock::new(10);
/// let mut writer = limit.write().await;
/// *writer = 20;
/// let reader = writer.downgrade();
/// assert_eq!((*reader, *limit.read().await), (20, 20));
/// # }
/// ```
#[clippy::has_significant_drop]
#[must_use = "if unused the RwLock will immediately unlock"]
pub struct RwLockWriteGuard<'a, T: ?Sized> {
    held: Held<&'a Engine>,
    data: *mut T,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: the guard is exclusive access to its data, or shared access after a downgrade.
unsafe impl<T: ?Sized + Send + Sync> Send for RwLockWriteGuard<'_, T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockWriteGuard<'_, T> {}

guard_traits!(mut RwLockWriteGuard<'_, T>, [T] => T);

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    #[inline]
    pub(super) fn new(held: Held<&'a RwLock<T>>) -> Self {
        let data = held.lock.value.get();
        RwLockWriteGuard {
            held: held.erase(),
            data,
            borrow: PhantomData,
        }
    }

    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        RwLockMappedWriteGuard {
            held: this.held,
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, U: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<RwLockMappedWriteGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(RwLockMappedWriteGuard {
                held: this.held,
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }

    /// The same guard as the mapped type.
    #[inline]
    pub fn into_mapped(this: Self) -> RwLockMappedWriteGuard<'a, T> {
        Self::map(this, |all| all)
    }

    /// Becomes a reader, without letting a writer in between.
    pub fn downgrade(self) -> RwLockReadGuard<'a, T> {
        Self::downgrade_map(self, |all| all)
    }

    /// Narrows the guard to a part of the data, and then becomes a reader as by [`Self::downgrade`].
    #[inline]
    pub fn downgrade_map<F, U: ?Sized>(this: Self, f: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        let data = ptr::from_ref(f(&this));
        RwLockReadGuard {
            held: this.held.keep_one(),
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::downgrade_map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_downgrade_map<F, U: ?Sized>(this: Self, f: F) -> Result<RwLockReadGuard<'a, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        match f(&this).map(ptr::from_ref) {
            Some(data) => Ok(RwLockReadGuard {
                held: this.held.keep_one(),
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }
}

/// Holds an [`RwLock`] alone, and gives access to a part of its data. It cannot be downgraded.
///
/// ```
/// # use spinpark_tokio::sync::{RwLock, RwLockWriteGuard};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let entry = RwLock::new(("limit", 10));
/// let mut limit = RwLockWriteGuard::map(entry.write().await, |entry| &mut entry.1);
/// *limit = 20;
/// drop(limit);
/// assert_eq!(*entry.read().await, ("limit", 20));
/// # }
/// ```
#[clippy::has_significant_drop]
pub struct RwLockMappedWriteGuard<'a, T: ?Sized> {
    held: Held<&'a Engine>,
    data: *mut T,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: the guard is exclusive access to its data, and any thread may release permits.
unsafe impl<T: ?Sized + Send + Sync> Send for RwLockMappedWriteGuard<'_, T> {}
// SAFETY: a shared guard gives only shared access.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockMappedWriteGuard<'_, T> {}

guard_traits!(mut RwLockMappedWriteGuard<'_, T>, [T] => T);

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    /// Narrows the guard to a part of the data.
    #[inline]
    pub fn map<F, U: ?Sized>(mut this: Self, f: F) -> RwLockMappedWriteGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        let data = ptr::from_mut(f(&mut this));
        RwLockMappedWriteGuard {
            held: this.held,
            data,
            borrow: PhantomData,
        }
    }

    /// As [`Self::map`], but returns the guard as it was if `f` finds no part.
    #[inline]
    pub fn try_map<F, U: ?Sized>(
        mut this: Self,
        f: F,
    ) -> Result<RwLockMappedWriteGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        match f(&mut this).map(ptr::from_mut) {
            Some(data) => Ok(RwLockMappedWriteGuard {
                held: this.held,
                data,
                borrow: PhantomData,
            }),
            None => Err(this),
        }
    }
}
