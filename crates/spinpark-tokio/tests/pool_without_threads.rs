//! The OS refuses a thread while one is alive. Alone in its process, since it lowers a limit.
#![cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(spinpark_loom),
    not(miri)
))]

use std::sync::mpsc;

use spinpark_testkit::{eventually, guarded};
use spinpark_tokio::task::{JoinHandle, spawn_blocking};
use tokio::runtime::Builder;

const STACK: usize = 256 << 20;

/// Leaves room for small allocations, but not for another stack.
fn forbid_another_stack() {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: the call has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    limit_address_space(Some(pages * page + STACK as u64 / 2));
}

fn limit_address_space(bytes: Option<u64>) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the argument is a valid `rlimit`.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) }, 0);
    limit.rlim_cur = bytes.unwrap_or(limit.rlim_max);
    // SAFETY: as above.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

/// Starts a job that holds its thread until the sender is dropped.
fn occupy_a_thread() -> mpsc::Sender<()> {
    let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
    drop(spawn_blocking(move || {
        started.send(()).map(|()| released.recv())
    }));
    has_started.recv().unwrap();
    release
}

#[test]
fn queued_jobs_run_on_the_thread_that_there_is_or_on_the_next_that_can_be_made() {
    guarded(|| {
        for room_comes_back in [false, true] {
            let runtime = Builder::new_current_thread()
                .thread_stack_size(STACK)
                .build()
                .unwrap();
            let _context = runtime.enter();
            let occupant = occupy_a_thread();
            forbid_another_stack();
            let queued = [0, 1, 2].map(|job| spawn_blocking(move || job));
            let _occupant = room_comes_back.then_some(occupant);
            if room_comes_back {
                limit_address_space(None);
            }
            eventually(|| {
                drop(spawn_blocking(|| ()));
                queued.iter().all(JoinHandle::is_finished)
            });
            assert_eq!(queued.map(|job| runtime.block_on(job).unwrap()), [0, 1, 2]);
            limit_address_space(None);
        }
    });
}
