//! The safe condition variable, for the guards of either version of lock_api.

/// Defines `Condvar` and `WaitTimeoutResult` for a mutex guard. Its raw mutex is our `RawMutex`, or
/// has one in the field that follows. With a last look, as in parking_lot 0.13, a `wait_while` that
/// has timed out asks its condition once more, and succeeds if that has turned false.
///
/// It is a macro so that the stand-in of parking_lot 0.12 gets the same code with that version's
/// exact signatures.
#[doc(hidden)]
#[macro_export]
macro_rules! define_condvar {
    ($(#[$docs:meta])* for $guard:ident $(, field $field:tt)?; last look: $last_look:literal) => {
        use std::fmt;
        use std::time::{Duration, Instant};

        /// Whether a timed wait on a [`Condvar`] ran out of time.
///
/// ```
/// # use spinpark_sync::{Condvar, Mutex};
/// # use std::time::Duration;
/// let (mutex, never) = (Mutex::new(()), Condvar::new());
/// assert!(never.wait_for(&mut mutex.lock(), Duration::from_millis(1)).timed_out());
/// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct WaitTimeoutResult(bool);

        impl WaitTimeoutResult {
            /// `true` if the wait ended without a notification.
            #[inline]
            pub const fn timed_out(self) -> bool {
                self.0
            }
        }

        $(#[$docs])*
        pub struct Condvar($crate::RawCondvar);

        impl Condvar {
            /// A condition variable on which nobody waits.
            #[inline]
            pub const fn new() -> Condvar {
                Condvar($crate::lock_api::RawCondvar::INIT)
            }

            /// Wakes the thread that has waited longest, and returns whether there was one.
            #[inline]
            pub fn notify_one(&self) -> bool {
                $crate::lock_api::RawCondvar::notify_one(&self.0)
            }

            /// Wakes all waiting threads, and returns how many there were.
            #[inline]
            pub fn notify_all(&self) -> usize {
                $crate::lock_api::RawCondvar::notify_all(&self.0)
            }

            /// Unlocks the mutex, waits for a notification, and locks it again.
            #[inline]
            #[track_caller]
            pub fn wait<T: ?Sized>(&self, guard: &mut $guard<'_, T>) {
                self.wait_once(guard, None);
            }

            /// As [`wait`](Self::wait), but gives up at `deadline`. It locks the mutex again in any case.
            #[inline]
            #[track_caller]
            pub fn wait_until<T: ?Sized>(
                &self,
                guard: &mut $guard<'_, T>,
                deadline: Instant,
            ) -> WaitTimeoutResult {
                self.wait_once(guard, Some(deadline))
            }

            /// As [`wait`](Self::wait), but gives up after `timeout`. It locks the mutex again in any case.
            #[inline]
            #[track_caller]
            pub fn wait_for<T: ?Sized>(
                &self,
                guard: &mut $guard<'_, T>,
                timeout: Duration,
            ) -> WaitTimeoutResult {
                self.wait_once(guard, Instant::now().checked_add(timeout))
            }

            /// Waits for as long as `condition` is true, asking at the start and after each notification.
            #[inline]
            #[track_caller]
            pub fn wait_while<T: ?Sized, F: FnMut(&mut T) -> bool>(
                &self,
                guard: &mut $guard<'_, T>,
                condition: F,
            ) {
                self.wait_repeatedly(guard, condition, None);
            }

            /// As [`wait_while`](Self::wait_while), but gives up at `deadline`.
            #[inline]
            #[track_caller]
            pub fn wait_while_until<T: ?Sized, F: FnMut(&mut T) -> bool>(
                &self,
                guard: &mut $guard<'_, T>,
                condition: F,
                deadline: Instant,
            ) -> WaitTimeoutResult {
                self.wait_repeatedly(guard, condition, Some(deadline))
            }

            /// As [`wait_while`](Self::wait_while), but gives up after `timeout` in all.
            #[inline]
            #[track_caller]
            pub fn wait_while_for<T: ?Sized, F: FnMut(&mut T) -> bool>(
                &self,
                guard: &mut $guard<'_, T>,
                condition: F,
                timeout: Duration,
            ) -> WaitTimeoutResult {
                self.wait_repeatedly(guard, condition, Instant::now().checked_add(timeout))
            }

            #[inline]
            #[track_caller]
            fn wait_once<T: ?Sized>(
                &self,
                guard: &mut $guard<'_, T>,
                deadline: Option<Instant>,
            ) -> WaitTimeoutResult {
                // SAFETY: the guard shows that the mutex is held, and it is borrowed until that is so again.
                let mutex = unsafe { $guard::mutex(guard).raw() };
                // SAFETY: as above.
                WaitTimeoutResult(unsafe { self.0.wait_with(&(*mutex)$(.$field)?, deadline) })
            }

            #[track_caller]
            fn wait_repeatedly<T: ?Sized>(
                &self,
                guard: &mut $guard<'_, T>,
                mut condition: impl FnMut(&mut T) -> bool,
                deadline: Option<Instant>,
            ) -> WaitTimeoutResult {
                while condition(guard) {
                    if self.wait_once(guard, deadline).timed_out() {
                        return WaitTimeoutResult(!$last_look || condition(guard));
                    }
                }
                WaitTimeoutResult(false)
            }
        }

        impl Default for Condvar {
            #[inline]
            fn default() -> Condvar {
                Condvar::new()
            }
        }

        impl fmt::Debug for Condvar {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad("Condvar { .. }")
            }
        }
    };
}
