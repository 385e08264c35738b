//! A mutex with a condition variable, and the semaphore, event and countdown built from one.

use super::handoff::{Countdown, Event, Semaphore};

/// A number behind a mutex, with a condition variable; made at zero.
pub trait Monitor: Default + Send + Sync {
    /// Calls `change` under the lock.
    #[track_caller]
    fn update<R>(&self, change: impl FnOnce(&mut usize) -> R) -> R;
    /// Waits until `pass`, called under the lock, returns true.
    #[track_caller]
    fn wait_until(&self, pass: impl Fn(&mut usize) -> bool);
    /// Wakes one waiter.
    fn notify_one(&self);
    /// Wakes every waiter.
    fn notify_all(&self);
}

/// Defines a [`Monitor`] on the `Mutex` and `Condvar` of a crate with parking_lot's interface.
#[macro_export]
macro_rules! monitor {
    ($name:ident, $library:ident) => {
        #[derive(Default)]
        struct $name($library::Mutex<usize>, $library::Condvar);
        impl $crate::workloads::monitor::Monitor for $name {
            #[inline]
            fn update<R>(&self, change: impl FnOnce(&mut usize) -> R) -> R {
                change(&mut self.0.lock())
            }
            #[inline]
            fn wait_until(&self, pass: impl Fn(&mut usize) -> bool) {
                let mut guard = self.0.lock();
                while !pass(&mut guard) {
                    self.1.wait(&mut guard);
                }
            }
            #[inline]
            fn notify_one(&self) {
                self.1.notify_one();
            }
            #[inline]
            fn notify_all(&self) {
                self.1.notify_all();
            }
        }
    };
}

/// The textbook semaphore, event or countdown on a [`Monitor`].
#[derive(Default)]
pub struct Built<M>(M);

impl<M: Monitor> Semaphore for Built<M> {
    fn release(&self) {
        self.0.update(|permits| *permits += 1);
        self.0.notify_one();
    }

    fn acquire(&self) {
        self.0
            .wait_until(|permits| permits.checked_sub(1).map(|left| *permits = left).is_some());
    }
}

impl<M: Monitor> Event for Built<M> {
    fn set(&self) {
        self.0.update(|set| *set = 1);
        self.0.notify_all();
    }

    fn reset(&self) {
        self.0.update(|set| *set = 0);
    }

    fn wait(&self) {
        self.0.wait_until(|set| *set == 1);
    }
}

impl<M: Monitor> Countdown for Built<M> {
    fn arm(&self, count: usize) {
        self.0.update(|left| *left = count);
    }

    fn signal(&self) {
        let left = self.0.update(|left| {
            *left -= 1;
            *left
        });
        if left == 0 {
            self.0.notify_all();
        }
    }

    fn wait(&self) {
        self.0.wait_until(|left| *left == 0);
    }
}
