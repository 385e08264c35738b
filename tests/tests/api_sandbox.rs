//! A process that seccomp keeps from `membarrier`, or that forks. Each test runs again in a process
//! of its own.

#![cfg(all(target_os = "linux", not(spinpark_portable)))]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, io, thread};

use spinpark::{Mutex, Tuner, channel};

const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const KILL: u32 = libc::SECCOMP_RET_KILL_PROCESS;
const IN_CHILD: &str = "SPINPARK_TEST_CHILD";

/// Answers `membarrier` with `action`, in this thread and in all that it starts.
fn forbid_membarrier(action: u32) -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_ulong};
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_membarrier as u32, 1),
        step(BPF_RET, action, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    let (on, unused): (c_ulong, c_ulong) = (1, 0);
    let filter = c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the arguments are as prctl(2) asks, and the kernel copies the program.
    let failed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused) != 0
            || libc::prctl(libc::PR_SET_SECCOMP, filter, &raw const program) != 0
    };
    if failed {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// Runs the calling test in a child process. `None` in that child.
fn rerun(mode: &str, from_the_start: Option<u32>) -> Option<ExitStatus> {
    if env::var_os(IN_CHILD).is_some() {
        // SAFETY: the call has no preconditions. Its signal ends a child that hangs.
        unsafe { libc::alarm(120) };
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]);
    child.env(IN_CHILD, "1").env("SPINPARK_MODE", mode);
    if let Some(action) = from_the_start {
        // SAFETY: between fork and exec, the closure only makes system calls.
        unsafe { child.pre_exec(move || forbid_membarrier(action)) };
    }
    let output = child.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    println!("{text}");
    assert!(!output.status.success() || text.contains("1 passed"));
    Some(output.status)
}

/// Uses a mutex alone until it unlocks with a plain store, calls `then`, and has a thread sleep on
/// it: the one case in which a mutex needs the heavy fence.
fn contend(then: impl FnOnce()) {
    let count = Mutex::new(0_u32);
    let (sender, receiver) = channel::bounded(1);
    (0..100_000).for_each(|_| *count.lock() += 1);
    then();
    thread::scope(|scope| {
        let held = count.lock();
        scope.spawn(|| {
            assert!(count.try_lock_for(Duration::from_millis(20)).is_none());
            for _ in 0..100 {
                sender.send(1).unwrap();
                *count.lock() += 1;
            }
        });
        receiver.recv().unwrap();
        drop(held);
        assert_eq!(receiver.iter().take(99).sum::<u32>(), 99);
    });
    assert_eq!(count.into_inner(), 100_100);
}

#[test]
fn waits_work_where_membarrier_is_refused_from_the_start() {
    match rerun("balanced", Some(REFUSE)) {
        Some(status) => assert!(status.success(), "{status}"),
        None => contend(|| ()),
    }
}

#[test]
fn waits_work_where_membarrier_is_refused_later() {
    match rerun("balanced", None) {
        Some(status) => assert!(status.success(), "{status}"),
        None => contend(|| forbid_membarrier(REFUSE).unwrap()),
    }
}

#[test]
fn mode_off_survives_a_filter_that_kills() {
    match rerun("off", Some(KILL)) {
        Some(status) => {
            assert!(status.success(), "{status}");
            let tuned = rerun("balanced", Some(KILL)).unwrap();
            assert_eq!(
                tuned.signal(),
                Some(libc::SIGSYS),
                "the filter did not bite"
            );
        }
        None => contend(|| ()),
    }
}

#[test]
fn a_forked_child_can_drop_the_tuner_and_the_parent_serves_on() {
    if let Some(status) = rerun("balanced", None) {
        return assert!(status.success(), "{status}");
    }
    let builder = Tuner::builder().listen(([127, 0, 0, 1], 0).into());
    let tuner = builder.start().unwrap();
    let mut status = -1;
    // SAFETY: the child only frees memory, which the C library keeps possible, and exits.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let panicked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(tuner)));
            libc::_exit(panicked.is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0);

    let mut reply = String::new();
    let mut client = TcpStream::connect(tuner.local_addr().unwrap()).unwrap();
    client.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    client.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("spinpark_park_cost_seconds"), "{reply}");
}
