//! tokio's own error types, so that code which names or converts them keeps working. They have no
//! public constructors, so each is got from a tokio lock that fails.

use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use tokio::sync::{AcquireError, Mutex, Semaphore, TryAcquireError, TryLockError};

use super::engine::Closed;

pub(super) fn would_block(_: TryAcquireError) -> TryLockError {
    static HELD: LazyLock<Mutex<()>> = LazyLock::new(|| {
        let mutex = Mutex::const_new(());
        std::mem::forget(mutex.try_lock());
        mutex
    });
    HELD.try_lock().expect_err("the mutex is held for good")
}

#[cold]
pub(super) fn closed(_: Closed) -> AcquireError {
    let semaphore = Semaphore::const_new(0);
    semaphore.close();
    let acquire = pin!(tokio::task::coop::unconstrained(semaphore.acquire()));
    match acquire.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Err(error)) => error,
        _ => unreachable!("a closed semaphore fails at once"),
    }
}
