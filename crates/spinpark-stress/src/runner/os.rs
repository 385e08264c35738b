//! What the runner asks of Linux. All of it concerns this process alone, or its child.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{
    SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal, raise, sigaction,
};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{Pid, SysconfVar, sysconf};

/// Runs this program again with one more argument, and exits as that run does.
pub fn run_as_child(argument: &str) -> ! {
    let mut child = Command::new(env::current_exe().expect("finding this program"));
    child.args(env::args_os().skip(1)).arg(argument);
    let status = child.status().expect("starting the child");
    if status.signal().is_some() {
        eprintln!("FAILED with {status}");
    }
    process::exit(status.code().unwrap_or(1))
}

pub fn end_with_parent() {
    set_pdeathsig(Signal::SIGKILL).expect("tying the child to its parent");
}

pub fn threads() -> Vec<Pid> {
    fs::read_dir("/proc/self/task")
        .expect("listing /proc/self/task")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .map(Pid::from_raw)
        .collect()
}

pub fn open_files() -> usize {
    let files = fs::read_dir("/proc/self/fd").expect("listing /proc/self/fd");
    files.count()
}

/// Less the free memory that the allocator can return, which creeps up with each new peak.
pub fn resident_bytes() -> usize {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no preconditions.
    let _ = unsafe { libc::malloc_trim(0) };
    let statm = fs::read_to_string("/proc/self/statm").expect("reading /proc/self/statm");
    let pages: usize = statm.split(' ').nth(1).unwrap().parse().unwrap();
    pages * sysconf(SysconfVar::PAGE_SIZE).unwrap().unwrap() as usize
}

/// The CPUs that this thread may use.
pub fn cpus() -> Vec<usize> {
    let set = sched_getaffinity(Pid::from_raw(0)).expect("reading the affinity");
    (0..CpuSet::count())
        .filter(|&cpu| set.is_set(cpu) == Ok(true))
        .collect()
}

/// Confines `thread` to `cpus`, unless it has ended.
pub fn pin(thread: Pid, cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu).unwrap());
    // The id of a thread that has ended may have gone to another process.
    if signal(thread, 0) {
        let _ = sched_setaffinity(thread, &set);
    }
}

/// Makes [`interrupt`] end a thread's system call with `EINTR`.
pub fn allow_interrupts() {
    extern "C" fn nothing(_: libc::c_int) {}
    let handler = SigHandler::Handler(nothing);
    let action = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler does nothing, and the one that it replaces is not used.
    unsafe { sigaction(Signal::SIGUSR1, &action) }.expect("handling SIGUSR1");
}

/// Signals `thread`, unless it has ended.
pub fn interrupt(thread: Pid) {
    signal(thread, libc::SIGUSR1);
}

/// Returns whether `thread` is one of this process. Signal zero only asks that.
fn signal(thread: Pid, number: libc::c_int) -> bool {
    let (process, thread) = (Pid::this().as_raw(), thread.as_raw());
    // SAFETY: the call takes three integers, and reaches only a thread of this process.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, number) == 0 }
}

/// Stops the whole process for about `pause`.
pub fn stop_for(pause: Duration) {
    let resume = SigEvent::new(SigevNotify::SigevSignal {
        signal: Signal::SIGCONT,
        si_value: 0,
    });
    let mut timer = Timer::new(ClockId::CLOCK_MONOTONIC, resume).expect("creating a timer");
    // It repeats, in case the first signal comes before the stop.
    let repeating = Expiration::Interval(pause.into());
    timer.set(repeating, TimerSetTimeFlags::empty()).unwrap();
    raise(Signal::SIGSTOP).unwrap();
}
