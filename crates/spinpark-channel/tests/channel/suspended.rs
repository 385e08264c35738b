//! A signal stops a sender wherever it happens to be.

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use spinpark_channel::{RecvTimeoutError, bounded};
use spinpark_testkit::{eventually, guarded};

static STOPPED: AtomicBool = AtomicBool::new(false);
static TRIES: AtomicU64 = AtomicU64::new(0);

extern "C" fn stop(_: libc::c_int) {
    STOPPED.store(true, SeqCst);
    while STOPPED.load(SeqCst) {
        thread::sleep(Duration::from_micros(100));
    }
}

#[test]
fn a_sender_that_is_suspended_halfway_holds_up_no_receiver() {
    // SAFETY: the handler only touches an atomic and sleeps, and nothing else uses this signal.
    unsafe { libc::signal(libc::SIGUSR1, stop as *const () as libc::sighandler_t) };
    guarded(|| {
        for capacity in [0, 4_000] {
            let (sender, receiver) = bounded(capacity);
            let sending = thread::spawn(move || {
                let mut number = 0_u64;
                loop {
                    match sender.try_send(number) {
                        Err(error) if error.is_disconnected() => return,
                        result => number += u64::from(result.is_ok()),
                    }
                    TRIES.fetch_add(1, SeqCst);
                }
            });
            let mut expected = 0..;
            for _ in 0..40 {
                // By then the sender is out of the waiter queue, whose lock is shared.
                let tries = TRIES.load(SeqCst);
                eventually(|| TRIES.load(SeqCst) > tries + 2);
                // SAFETY: the thread has not been joined.
                unsafe { libc::pthread_kill(sending.as_pthread_t() as _, libc::SIGUSR1) };
                eventually(|| STOPPED.load(SeqCst));
                assert!(
                    receiver
                        .try_iter()
                        .all(|number| Some(number) == expected.next())
                );
                if capacity > 0 {
                    let result = receiver.recv_timeout(Duration::from_micros(200));
                    assert_eq!(result, Err(RecvTimeoutError::Timeout));
                }
                STOPPED.store(false, SeqCst);
            }
            drop(receiver);
            sending.join().unwrap();
        }
    });
}
