//! What all guards and permits are made of.

use std::ops::Deref;

use spinpark_core::Kind;
use tokio::sync::TryAcquireError;

use super::engine::{Closed, Engine};

/// A type that is built on an [`Engine`].
pub(super) trait Lock {
    fn engine(&self) -> &Engine;
}

impl Lock for Engine {
    #[inline]
    fn engine(&self) -> &Engine {
        self
    }
}

/// Permits of the lock behind a reference or an `Arc`. They return to it on drop.
pub(super) struct Held<P: Deref<Target: Lock>> {
    pub(super) lock: P,
    pub(super) permits: usize,
}

impl<P: Deref<Target: Lock>> Held<P> {
    #[inline]
    pub(super) fn new(lock: P, permits: u32) -> Held<P> {
        let permits = permits as usize;
        Held { lock, permits }
    }

    #[inline]
    #[track_caller]
    pub(super) fn try_take(lock: P, permits: u32) -> Result<Held<P>, TryAcquireError> {
        lock.engine().try_acquire(permits)?;
        Ok(Held::new(lock, permits))
    }

    #[track_caller]
    pub(super) fn take_blocking(lock: P, permits: u32, kind: Kind) -> Result<Held<P>, Closed> {
        lock.engine().acquire_blocking(permits, kind)?;
        Ok(Held::new(lock, permits))
    }

    /// Gives back all permits but one.
    pub(super) fn keep_one(mut self) -> Held<P> {
        let rest = std::mem::replace(&mut self.permits, 1) - 1;
        self.lock.engine().release(rest);
        self
    }
}

impl<'a, L: Lock + ?Sized> Held<&'a L> {
    /// The same permits, without the type of the lock.
    #[inline]
    pub(super) fn erase(self) -> Held<&'a Engine> {
        let this = std::mem::ManuallyDrop::new(self);
        let (lock, permits) = (L::engine(this.lock), this.permits);
        Held { lock, permits }
    }
}

impl<P: Deref<Target: Lock>> Drop for Held<P> {
    #[inline]
    fn drop(&mut self) {
        if self.permits != 0 {
            self.lock.engine().release(self.permits);
        }
    }
}

/// Only a semaphore can be closed.
#[inline]
pub(super) fn never_closed<T>(taken: Result<T, Closed>) -> T {
    taken.expect("a lock is never closed")
}

/// Implements `Deref`, `Debug` and `Display`, and with `mut` also `DerefMut`, for a guard whose
/// `data` points to what its `held` permits protect.
macro_rules! guard_traits {
    (mut $guard:ty, [$($parameter:ident),+] => $target:ident) => {
        guard_traits!($guard, [$($parameter),+] => $target);

        impl<$($parameter: ?Sized),+> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut $target {
                // SAFETY: the guard holds all of the lock's permits, and is borrowed exclusively.
                unsafe { &mut *self.data }
            }
        }
    };
    ($guard:ty, [$($parameter:ident),+] => $target:ident) => {
        impl<$($parameter: ?Sized),+> std::ops::Deref for $guard {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                // SAFETY: the guard keeps the lock alive, and its permits keep other writers out.
                unsafe { &*self.data }
            }
        }

        impl<$($parameter: ?Sized),+> std::fmt::Debug for $guard
        where
            $target: std::fmt::Debug,
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&**self, f)
            }
        }

        impl<$($parameter: ?Sized),+> std::fmt::Display for $guard
        where
            $target: std::fmt::Display,
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&**self, f)
            }
        }
    };
}
pub(super) use guard_traits;
