//! Every other platform: a futex built on parking_lot_core.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::time::Instant;

use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN, ParkResult};

/// The word's last byte. Once the word is freed, nothing aligned can be parked there, so a late
/// wake cannot reach a parking_lot `Condvar`, which promises no spurious ones.
fn key(word: *const AtomicU32) -> usize {
    word.addr() + 3
}

/// Sleeps while `word` holds `expected`. It may return early; `false` means that the deadline has
/// passed.
pub(crate) fn sleep(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
    let key = key(word);
    let unchanged = || word.load(Ordering::Relaxed) == expected;
    // SAFETY: the key is an address in a word that we own, and no callback panics or parks.
    let result = unsafe {
        parking_lot_core::park(key, unchanged, || {}, |_, _| {}, DEFAULT_PARK_TOKEN, deadline)
    };
    result != ParkResult::TimedOut
}

/// Wakes one thread that sleeps on `word`, which may have been freed by now.
pub(crate) fn wake(word: *const AtomicU32) {
    // SAFETY: the callback does not panic or park. If the address has a new owner, its sleeper
    // gets the default token, which parking_lot's one-byte locks and ours take as "look again".
    unsafe { parking_lot_core::unpark_one(key(word), |_| DEFAULT_UNPARK_TOKEN) };
}

/// Nanoseconds on the monotonic clock.
#[inline]
pub(crate) fn clock() -> u64 {
    static FIRST_READING: LazyLock<Instant> = LazyLock::new(Instant::now);
    FIRST_READING.elapsed().as_nanos() as u64
}

/// The CPU that runs this thread, where the platform tells.
#[inline]
pub fn cpu() -> Option<usize> {
    None
}

/// Whether the process may use one CPU only.
pub(crate) fn confined_to_one_cpu() -> bool {
    std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() == 1)
}

/// Whether the pair may be used. Without it both sides need ordinary atomic operations.
#[inline]
pub fn fences_available() -> bool {
    false
}

/// The free side, which is not free here.
#[inline]
pub fn light_fence() {
    fence(Ordering::SeqCst);
}

/// The paying side.
pub fn heavy_fence() {
    fence(Ordering::SeqCst);
}
