//! The settings of the whole process. The tuner writes them, and every wait reads them.
//!
//! They steer speed and never results, so all accesses are `Relaxed`.

use std::ffi::CStr;
use std::fmt;
use std::io::{Cursor, Write};
use std::sync::OnceLock;
use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed,
};
use std::time::Duration;

use crate::{Mode, Site, Suspension, sys};

/// The limit on every budget until a config sets another.
pub const DEFAULT_MAX_SPIN: Duration = Duration::from_micros(50);

/// The highest limit that can be set.
pub const LONGEST_SPIN: Duration = Duration::from_millis(10);

/// What a park is taken to cost until it has been seen to cost more, or the tuner has measured it.
pub const DEFAULT_PARK_COST: Duration = Duration::from_micros(16);

/// A measured park cost is held within these bounds. Below them, the two threads shared a core;
/// above them, they queued for one, and then spinning for longer is the wrong answer.
const PARK_COST_RANGE: (Duration, Duration) = (Duration::from_micros(5), Duration::from_micros(50));

/// Wake-ups revise the cost of a park at most this often, so that its cache line is rarely written.
const REVISION_PERIOD_NANOS: u64 = 100_000;

const ENV_UNREAD: u8 = u8::MAX;

// Values of `cpus`. Any other value is the one CPU on which waits have been seen so far.
const CPUS_UNKNOWN: usize = usize::MAX;
const CPUS_GUESSING: usize = usize::MAX - 1;
const CPUS_MANY: usize = usize::MAX - 2;
const CPUS_ONE: usize = usize::MAX - 3;

/// On a line of its own, which stays in every core's cache.
#[repr(align(128))]
struct Settings {
    env_mode: AtomicU8,
    mode: AtomicU8,
    suspension: AtomicU8,
    max_spin: AtomicU32,
    park_cost: AtomicU32,
    /// When a wake-up may next revise `park_cost`: never, once the tuner has set it.
    next_revision: AtomicU64,
    cpus: AtomicUsize,
}

static SETTINGS: Settings = Settings {
    env_mode: AtomicU8::new(ENV_UNREAD),
    mode: AtomicU8::new(0),
    suspension: AtomicU8::new(0),
    max_spin: AtomicU32::new(DEFAULT_MAX_SPIN.as_nanos() as u32),
    park_cost: AtomicU32::new(DEFAULT_PARK_COST.as_nanos() as u32),
    next_revision: AtomicU64::new(0),
    cpus: AtomicUsize::new(CPUS_UNKNOWN),
};

/// Whether [`doubt_cpus`] has made a guess that stands unconfirmed.
static DOUBTED: AtomicBool = AtomicBool::new(false);

static SITE_HOOK: OnceLock<fn(&'static Site)> = OnceLock::new();

/// `SPINPARK_MODE` is set to something that is no mode. It keeps the start of the value in place,
/// so neither making nor displaying it allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidEnvMode {
    start: [u8; Self::KEPT],
    length: usize,
}

impl InvalidEnvMode {
    const KEPT: usize = 32;

    fn new(value: &[u8]) -> Self {
        Self {
            start: std::array::from_fn(|at| value.get(at).copied().unwrap_or(0)),
            length: value.len(),
        }
    }

    /// A wait has no way to return the error. It must not take stderr's lock, which its own thread's
    /// partner may hold.
    fn warn(self) {
        // An escaped byte takes at most six.
        let mut line = Cursor::new([0; 128 + 6 * Self::KEPT]);
        let _ = writeln!(line, "spinpark: {self}; ignoring it");
        // SAFETY: a cursor that has only been written to stands within its array.
        unsafe { libc::write(2, line.get_ref().as_ptr().cast(), line.position() as _) };
    }
}

impl fmt::Display for InvalidEnvMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SPINPARK_MODE must be balanced, latency or off, not \"")?;
        for chunk in self.start[..self.length.min(Self::KEPT)].utf8_chunks() {
            let (text, rest) = (chunk.valid().escape_debug(), chunk.invalid().escape_ascii());
            write!(f, "{text}{rest}")?;
        }
        f.write_str(if self.length > Self::KEPT {
            "\"..."
        } else {
            "\""
        })
    }
}

impl std::error::Error for InvalidEnvMode {}

/// What `SPINPARK_MODE` says now. An empty value counts as unset. It does not allocate.
pub fn env_mode() -> Result<Option<Mode>, InvalidEnvMode> {
    // SAFETY: the name is a C string. The result is null or a C string that lasts until the
    // environment is changed, and whoever changes it must exclude readers such as this one.
    let value = unsafe {
        let value = libc::getenv(c"SPINPARK_MODE".as_ptr());
        if value.is_null() {
            c""
        } else {
            CStr::from_ptr(value)
        }
    };
    match value.to_str().map(str::trim) {
        Ok("") => Ok(None),
        name => name
            .ok()
            .and_then(Mode::from_name)
            .map(Some)
            .ok_or_else(|| InvalidEnvMode::new(value.to_bytes())),
    }
}

#[cold]
fn read_env_mode() -> Option<Mode> {
    let read = env_mode();
    let mode = read.unwrap_or(None);
    let first = SETTINGS.env_mode.swap(Mode::pack(mode), Relaxed) == ENV_UNREAD;
    if first && let Err(error) = read {
        error.warn();
    }
    mode
}

/// Sets the config file's mode, and reads `SPINPARK_MODE` again.
pub fn set_mode(mode: Mode) {
    read_env_mode();
    SETTINGS.mode.store(Mode::pack(Some(mode)), Relaxed);
}

/// The mode in force at sites that have none of their own.
#[inline]
pub fn mode() -> Mode {
    mode_with(None)
}

/// The mode in force at a site whose rule says `rule`.
#[inline]
pub(crate) fn mode_with(rule: Option<Mode>) -> Mode {
    let env = match SETTINGS.env_mode.load(Relaxed) {
        ENV_UNREAD => read_env_mode(),
        packed => Mode::unpack(packed),
    };
    resolve(env, Mode::unpack(SETTINGS.mode.load(Relaxed)), rule)
}

/// `off` from anywhere wins; then the environment, the site's rule and the file, in that order.
#[inline]
fn resolve(env: Option<Mode>, file: Option<Mode>, rule: Option<Mode>) -> Mode {
    if file == Some(Mode::Off) || rule == Some(Mode::Off) {
        return Mode::Off;
    }
    env.or(rule).or(file).unwrap_or_default()
}

/// Sets the limit on every budget, up to [`LONGEST_SPIN`].
pub fn set_max_spin(limit: Duration) {
    SETTINGS
        .max_spin
        .store(limit.min(LONGEST_SPIN).as_nanos() as u32, Relaxed);
}

/// The limit on every budget.
#[inline]
pub fn max_spin() -> Duration {
    Duration::from_nanos(SETTINGS.max_spin.load(Relaxed).into())
}

/// Sets the cost of a park: the round trip of a sleeping hand-off. It is held within 5 to 50 µs.
pub fn set_park_cost(cost: Duration) {
    let cost = cost.clamp(PARK_COST_RANGE.0, PARK_COST_RANGE.1);
    SETTINGS.next_revision.store(u64::MAX, Relaxed);
    SETTINGS.park_cost.store(cost.as_nanos() as u32, Relaxed);
}

/// Notes that this thread was signalled when [`sys::now`] read `signalled`, and has just woken.
///
/// Without a tuner this is how the cost of a park is found. Where idle CPUs sleep deeply, as in many
/// virtual machines, a wake-up outlasts the default budget; two threads that had both parked would
/// then never catch each other again.
pub fn note_wake_up(signalled: u64) {
    let due = SETTINGS.next_revision.load(Relaxed);
    if signalled < due {
        return;
    }
    let now = sys::now();
    let cost = revised(
        park_cost(),
        Duration::from_nanos(now.saturating_sub(signalled)),
    );
    let next = now + REVISION_PERIOD_NANOS;
    if cost != park_cost()
        && SETTINGS
            .next_revision
            .compare_exchange(due, next, Relaxed, Relaxed)
            .is_ok()
    {
        SETTINGS.park_cost.store(cost.as_nanos() as u32, Relaxed);
    }
}

/// Steps `cost` towards a round trip of two such wake-ups, so that it settles where a third are slower.
/// The quick ones shared their waker's CPU, and no spin could have caught those.
fn revised(cost: Duration, wake_up: Duration) -> Duration {
    let step = cost / 8;
    let stepped = match wake_up.saturating_mul(2) {
        trip if trip > cost + step => cost + step,
        trip if trip < cost - step => cost - step / 2,
        _ => cost,
    };
    stepped.clamp(DEFAULT_PARK_COST, PARK_COST_RANGE.1)
}

/// The cost of a park that budgets are based on.
#[inline]
pub fn park_cost() -> Duration {
    Duration::from_nanos(SETTINGS.park_cost.load(Relaxed).into())
}

/// Stops spinning for a reason, or allows it again.
pub fn set_suspension(suspension: Option<Suspension>) {
    SETTINGS
        .suspension
        .store(suspension.map_or(0, |reason| reason as u8 + 1), Relaxed);
}

/// Why spinning is stopped at the moment, if the host is the reason.
#[inline]
pub fn suspension() -> Option<Suspension> {
    let cpus = match SETTINGS.cpus.load(Relaxed) {
        CPUS_UNKNOWN => guess_cpus(),
        known => known,
    };
    if cpus <= CPUS_ONE {
        return Some(Suspension::OneCpu);
    }
    Suspension::ALL
        .get(usize::from(
            SETTINGS.suspension.load(Relaxed).wrapping_sub(1),
        ))
        .copied()
}

/// Whether the process is known to have one CPU. It asks the OS nothing, so it is safe under any lock.
#[inline]
pub fn has_one_cpu() -> bool {
    SETTINGS.cpus.load(Relaxed) <= CPUS_ONE
}

/// Says how many CPUs the process's threads may use between them. With `None` the waits go back to
/// finding that out for themselves.
pub fn set_usable_cpus(cpus: Option<usize>) {
    let cpus = cpus.map_or(
        CPUS_UNKNOWN,
        |cpus| if cpus > 1 { CPUS_MANY } else { CPUS_ONE },
    );
    DOUBTED.fetch_and(cpus != CPUS_ONE, Relaxed);
    SETTINGS.cpus.store(cpus, Relaxed);
}

/// A wait cannot list all threads' masks, so it looks at two. [`note_cpu`] corrects the guess.
#[cold]
fn guess_cpus() -> usize {
    let replace = |old: usize, new: usize| {
        SETTINGS
            .cpus
            .compare_exchange(old, new, Relaxed, Relaxed)
            .is_ok()
    };
    // Stored first: where the question allocates, the allocator may wait and come back here.
    if replace(CPUS_UNKNOWN, CPUS_GUESSING) {
        let one = sys::confined_to_one_cpu().then(|| sys::cpu().unwrap_or(CPUS_ONE));
        replace(CPUS_GUESSING, one.unwrap_or(CPUS_MANY));
    }
    SETTINGS.cpus.load(Relaxed)
}

/// A site's spins keep failing, perhaps because the process has been narrowed to one CPU.
///
/// A service that pins each thread can look like that too, so a guess that the tuner has not
/// confirmed is not made again.
#[cold]
pub(crate) fn doubt_cpus() {
    // A platform that does not tell the CPU could never correct the guess.
    if let Some(cpu) = sys::cpu()
        && !DOUBTED.load(Relaxed)
        && sys::confined_to_one_cpu()
    {
        DOUBTED.store(true, Relaxed);
        let _ = (SETTINGS.cpus).compare_exchange(CPUS_MANY, cpu, Relaxed, Relaxed);
    }
}

/// Notes that a thread waits or wakes on `cpu`. A second CPU ends the guess that there is only one,
/// as in a service that pins each of its threads.
#[inline]
pub(crate) fn note_cpu(cpu: Option<usize>) {
    let only = SETTINGS.cpus.load(Relaxed);
    if only < CPUS_ONE && cpu.is_some_and(|cpu| cpu != only) {
        SETTINGS.cpus.store(CPUS_MANY, Relaxed);
    }
}

/// Has `hook` called for each new site, before any wait uses it. The first hook stays for good.
///
/// It runs on the waiting thread, possibly inside a global allocator: it must not allocate, block
/// or panic.
pub fn set_site_hook(hook: fn(&'static Site)) {
    SITE_HOOK.get_or_init(|| hook);
}

pub(crate) fn run_site_hook(site: &'static Site) {
    if let Some(hook) = SITE_HOOK.get() {
        hook(site);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Mode::{Balanced, Latency, Off};

    #[test]
    fn the_cost_of_a_park_follows_wake_ups_within_its_range() {
        let after = |start: Duration, micros: u64| {
            (0..40).fold(start, |cost, _| {
                revised(cost, Duration::from_micros(micros))
            })
        };
        let slow = after(DEFAULT_PARK_COST, 20);
        assert!((35..=45).contains(&slow.as_micros()), "{slow:?}");
        assert_eq!(after(slow, 3_000), PARK_COST_RANGE.1);
        assert_eq!(after(slow, 1), DEFAULT_PARK_COST);
    }

    #[test]
    fn off_wins_then_the_environment_then_the_rule() {
        assert_eq!(resolve(None, None, None), Balanced);
        assert_eq!(resolve(None, Some(Latency), None), Latency);
        assert_eq!(resolve(None, Some(Balanced), Some(Latency)), Latency);
        assert_eq!(
            resolve(Some(Balanced), Some(Latency), Some(Latency)),
            Balanced
        );
        assert_eq!(resolve(Some(Off), Some(Latency), Some(Latency)), Off);
        assert_eq!(resolve(Some(Latency), Some(Off), Some(Latency)), Off);
        assert_eq!(resolve(Some(Latency), Some(Latency), Some(Off)), Off);
    }
}
