//! The parts that are the same on every real platform.

/// Nanoseconds on a monotonic clock whose zero lies at least a second before its first reading.
#[inline]
pub fn now() -> u64 {
    // The head start lets a wait date its beginning back from the first reading.
    super::platform::clock() + 1_000_000_000
}

/// One `pause` on x86, one `isb` on aarch64.
#[inline(always)]
pub(crate) fn pause() {
    std::hint::spin_loop();
}

/// `std`'s cell behind loom's interface.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    /// Wraps `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    /// Runs `read` on a pointer to the value.
    #[inline]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    /// Runs `write` on a pointer to the value.
    #[inline]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
