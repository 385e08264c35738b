//! The lock beneath the queue, for sections of a few dozen instructions.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::pause::yield_normalized;
use crate::sys::atomic::AtomicU32;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::{Mode, control, sys};

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and a thread may be asleep on the word. Wrongly set, it costs one needless wake.
const CONTENDED: u32 = 2;

/// Looks at a held lock, two yields apart, before sleeping: about 2.4 µs in all.
const LOOKS: u32 = if cfg!(spinpark_loom) { 0 } else { 32 };

/// A futex lock for spinpark's own state. It is no site, never allocates, and never calls
/// `sched_yield`. No caller's code may run while it is held.
#[derive(Debug, Default)]
#[repr(C)] // The word shares a cache line with the start of the value.
pub struct ShortLock<T> {
    word: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for ShortLock<T> {}

impl<T> ShortLock<T> {
    /// An unlocked lock around `value`.
    pub const fn new(value: T) -> Self {
        ShortLock {
            word: AtomicU32::new(FREE),
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the lock.
    #[inline]
    pub fn lock(&self) -> ShortGuard<'_, T> {
        if !try_take(&self.word) {
            take_contended(&self.word);
        }
        ShortGuard {
            lock: self,
            value: PhantomData,
        }
    }

    /// The value, which needs no locking behind `&mut`.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

/// Acquire, here and in the swap below, pairs with the Release of the guard's drop.
#[inline]
fn try_take(word: &AtomicU32) -> bool {
    word.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[cold]
fn take_contended(word: &AtomicU32) {
    // On a throttled or crowded host the holder is still far more often running than not.
    let futile =
        control::mode() == Mode::Off || control::suspension() == Some(crate::Suspension::OneCpu);
    for _ in 0..if futile { 0 } else { LOOKS } {
        yield_normalized(2);
        if word.load(Relaxed) == FREE && try_take(word) {
            return;
        }
    }
    while word.swap(CONTENDED, Acquire) != FREE {
        sys::sleep(word, CONTENDED, None);
    }
}

/// Holds a [`ShortLock`] until it is dropped.
#[must_use]
pub struct ShortGuard<'a, T> {
    lock: &'a ShortLock<T>,
    /// Makes the guard `Sync` only if the value is.
    value: PhantomData<&'a mut T>,
}

impl<T> Deref for ShortGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for ShortGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for ShortGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let word = &self.lock.word;
        if word.swap(FREE, Release) == CONTENDED {
            sys::wake(word);
        }
    }
}
