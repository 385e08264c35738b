//! Async locks with the API of [`tokio::sync`]'s: change the import and nothing else.
//!
//! tokio suspends a task whenever a lock is held, and hands the lock to the next in line, which
//! leaves it idle until that task runs. Here a task first spins, if the holder took the lock on
//! another thread and for as long as spinning has paid at its line of code. A free lock goes to
//! whoever is running. Each wait is counted at its caller's line.
//!
//! ```
//! # use spinpark_tokio::sync::Mutex;
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let names = Mutex::new(Vec::new());
//! names.lock().await.push("first");
//! assert_eq!(names.lock().await.len(), 1);
//! # }
//! ```
//!
//! # Differences from tokio
//!
//! | | tokio, and `new_fifo` here | `new`, `const_new` and the rest |
//! |---|---|---|
//! | Order | Strictly that of the first polls. | A newcomer, or a `try_` call, may overtake a waiter. Once that waiter has waited for half a millisecond, newcomers line up behind it. A smaller request does not overtake the next in line, so readers wait behind a writer as in tokio. |
//! | A woken waiter | Owns the lock before it is polled. | Takes the lock when it is polled, and may have to wait again. |
//! | [`Semaphore::available_permits`], [`Semaphore::forget_permits`] | Leave out permits that waiters have been assigned. | Cover every permit that nobody holds. |
//! | A task that has used up its cooperative budget | Takes a free lock, and yields with it. | Yields without it. |
//! | A waiting future that is kept but no longer polled | Is given the lock, and everyone behind it hangs. | Is passed over; see below. |
//!
//! Choose `new_fifo` where the order is part of the program's logic: requests that must reach a
//! connection in the order in which they were made, or a semaphore whose first waiter must proceed
//! before any permit comes back. Under contention such a lock is slower than tokio's, because it
//! hands over in the same way and also times each wait.
//!
//! In either order:
//!
//! - `lock`, `read`, `acquire` and the like are plain functions that return a future, so that they
//!   can see their caller's line. The futures are `Send` and `Sync` where tokio's are, and larger.
//! - The guards and permits are this module's types. The errors are tokio's own.
//! - Under another executor's `block_on` inside a tokio task, they go on working when the task's
//!   budget is used up. tokio's hang.
//! - tokio-console does not see these locks.
//!
//! # Cancel safety
//!
//! A waiting future may be dropped at any point. It loses its place, no permit is lost, and the next
//! waiter is woken if it was this one's turn.
//!
//! # Futures that are no longer polled
//!
//! A future that loses a `select!` by reference stays in the line. When its turn comes the lock is
//! kept for it for up to two milliseconds, and then goes to the next task that asks for it or is
//! polled, the future's own task included. Whoever was already asleep behind it needs such a visitor.
//! The tuner, if it runs, is one: twice a second it has the first eight tasks of each stalled line
//! polled.
//!
//! A future is handed the lock as in tokio if the lock is a `new_fifo` one, or if the future has
//! already been passed over, and was then polled and had to wait again. The tuner logs a wait that
//! lasts over a second, whatever the cause, and exports its age with its site.

mod engine;
mod errors;
mod held;
mod mutex;
mod rwlock;
mod semaphore;
mod take;

pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
pub use tokio::sync::{AcquireError, TryAcquireError, TryLockError};
