//! A contended mutex inside the global allocator, which the tuner's threads use as well.

#![cfg(target_os = "linux")]

mod tuner_support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use spinpark::{Mutex, Tuner};
use spinpark_testkit::{eventually, guarded};
use tuner_support::{await_value, value};

struct Locked(Mutex<()>);

#[global_allocator]
static ALLOCATOR: Locked = Locked(Mutex::new(()));

static REENTERED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

impl Locked {
    #[track_caller]
    fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        if INSIDE.replace(true) {
            REENTERED.store(true, Relaxed);
            return work();
        }
        let guard = self.0.lock();
        let result = work();
        drop(guard);
        INSIDE.set(false);
        result
    }
}

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Locked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that `System` asks for.
        self.with_lock(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        self.with_lock(|| unsafe { System.dealloc(pointer, layout) });
    }
}

#[test]
fn waits_allocate_nothing_while_the_tuner_reloads_and_exports() {
    static DONE: AtomicBool = AtomicBool::new(false);
    guarded(|| {
        let rule = |spin| format!("[[site]]\nmatch = '*allocator.rs:*'\nspin = '{spin}'");
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, rule("3us")).unwrap();
        let tuner = Tuner::builder().config_file(file.path()).start().unwrap();
        let churn = || {
            while !DONE.load(Relaxed) {
                black_box(Box::new(0_u8));
            }
        };
        let threads = [thread::spawn(churn), thread::spawn(churn)];

        eventually(|| value(&tuner.render(), "spinpark_waits_total", &[]) > Some(10.0));
        fs::write(&file, rule("0us")).unwrap();
        await_value(&tuner, "spinpark_spin_budget_seconds", &[], 0.0);
        drop(tuner);
        DONE.store(true, Relaxed);
        threads.into_iter().for_each(|it| it.join().unwrap());
    });
    assert!(!REENTERED.load(Relaxed));
}
