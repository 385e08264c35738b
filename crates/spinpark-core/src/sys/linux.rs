//! Linux: futex, `sched_getcpu` and `membarrier`. Nothing here allocates.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, compiler_fence};
use std::time::{Duration, Instant};

use rustix::process::getpid;
use rustix::thread::futex::{self, Timespec};
use rustix::thread::{MembarrierCommand, membarrier, sched_getaffinity};

use crate::Mode;

/// Sleeps while `word` holds `expected`. It may return early; `false` means that the deadline has
/// passed.
pub(crate) fn sleep(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    if left.is_some_and(|left| left.is_zero()) {
        return false;
    }
    let timeout = left.and_then(|left| Timespec::try_from(left).ok());
    futex::wait(word, futex::Flags::PRIVATE, expected, timeout.as_ref())
        != Err(rustix::io::Errno::TIMEDOUT)
}

/// Wakes one thread that sleeps on `word`, which may have been freed by now.
pub(crate) fn wake(word: *const AtomicU32) {
    // SAFETY: a private FUTEX_WAKE uses the address as a key and never reads through it. rustix's
    // wrapper takes a reference, which must not dangle.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

/// Nanoseconds on the monotonic clock, without the checked arithmetic of an `Instant`.
#[inline]
pub(crate) fn clock() -> u64 {
    // SAFETY: all zeros is a `timespec`, and the pointer is to that one. rustix's wrapper may allocate
    // at its first call.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The CPU that runs this thread, where the platform tells.
#[inline]
pub fn cpu() -> Option<usize> {
    // SAFETY: the call has no arguments and no preconditions. libc's reads the thread's rseq area,
    // which is faster than the vDSO.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Whether this thread and the main thread may both use one and the same CPU only.
pub(crate) fn confined_to_one_cpu() -> bool {
    match (sched_getaffinity(None), sched_getaffinity(Some(getpid()))) {
        (Ok(own), Ok(main)) => own == main && own.count() == 1,
        _ => false,
    }
}

static FENCES_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Registers for `membarrier` before `main`. That takes a microsecond while the process has one
/// thread, and a whole RCU grace period, milliseconds, once it has two.
#[used]
#[unsafe(link_section = ".init_array")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        let wanted = !cfg!(miri) && crate::control::env_mode() != Ok(Some(Mode::Off));
        let registered = wanted && membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok();
        FENCES_AVAILABLE.store(registered, Ordering::Relaxed);
    }
    register
};

/// Whether the pair may be used. Without it both sides need ordinary atomic operations.
#[inline]
pub fn fences_available() -> bool {
    FENCES_AVAILABLE.load(Ordering::Relaxed)
}

/// The free side: it only keeps the compiler from reordering.
#[inline(always)]
pub fn light_fence() {
    compiler_fence(Ordering::SeqCst);
}

/// The paying side: it runs a full fence on every CPU that runs a thread of this process.
#[cold]
pub fn heavy_fence() {
    if membarrier(MembarrierCommand::PrivateExpedited).is_err() {
        // A sandbox closed after start-up. Stop new uses of the pair, and outwait the ones in
        // flight: a store leaves its CPU's buffer within microseconds, and at the latest with the
        // next timer interrupt.
        FENCES_AVAILABLE.store(false, Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(10));
    }
}
