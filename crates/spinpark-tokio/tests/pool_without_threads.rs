//! The OS refuses a thread while one is alive. Alone in its process, since it lowers a limit.
#![cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(spinpark_loom),
    not(miri)
))]

use std::sync::mpsc;

use spinpark_testkit::guarded;
use spinpark_tokio::task::spawn_blocking;

const STACK: usize = 256 << 20;

/// Leaves room for small allocations, but not for another stack.
fn forbid_another_stack() {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: the call has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let limit = pages * page + STACK as u64 / 2;
    let limit = libc::rlimit {
        rlim_cur: limit,
        rlim_max: limit,
    };
    // SAFETY: the argument is a valid `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

#[test]
fn queued_jobs_run_on_the_thread_that_there_is() {
    guarded(|| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_stack_size(STACK)
            .build()
            .unwrap();
        runtime.block_on(async {
            let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
            let first = spawn_blocking(move || {
                started.send(()).unwrap();
                released.recv().unwrap()
            });
            has_started.recv().unwrap();
            forbid_another_stack();
            let queued = [1, 2, 3].map(|job| spawn_blocking(move || job));
            release.send(0).unwrap();
            for (expected, job) in std::iter::once(first).chain(queued).enumerate() {
                assert_eq!(job.await.unwrap(), expected);
            }
        });
    });
}
