//! The reader-writer locks and their guards.

mod raw;
mod slots;
mod state;
mod traits;
mod waiters;

pub use traits::{RawRwLock, RawRwLockRecursive};

/// A lock that readers share and a writer holds alone. Choose it over a [`Mutex`](crate::Mutex) when
/// reads far outnumber writes, or last long enough to be worth running side by side.
///
/// It has the API of parking_lot's `RwLock`: no poisoning, upgradable reads, downgrades, timed locks
/// and fair unlocks. While readers meet each other and writes are rare, a read writes to no cache
/// line that other CPUs use, so reads scale; when writes become common the lock goes back to one
/// shared count by itself. It takes 16 bytes beside its data.
///
/// Nobody starves. A waiting writer keeps new readers out, and a thread that has waited for half a
/// millisecond is handed the lock. So a thread that reads while it holds a read guard can deadlock
/// with a writer: that needs a [`RecursiveRwLock`].
///
/// Waits count at the caller's line: as `rwlock_read` for plain and upgradable reads, `rwlock_write`
/// and `rwlock_upgrade`. But `with_upgraded` and its timed forms count at lines inside [`lock_api`],
/// which does not pass their caller on.
///
/// ```
/// # use spinpark_sync::{RwLock, RwLockUpgradableReadGuard};
/// let routes = RwLock::new(vec!["/"]);
/// assert_eq!(routes.read().len(), 1);
///
/// // Other readers carry on during the search, and no writer comes between it and the push.
/// let found = routes.upgradable_read();
/// if !found.contains(&"/health") {
///     RwLockUpgradableReadGuard::upgrade(found).push("/health");
/// }
/// ```
pub type RwLock<T> = lock_api::RwLock<RawRwLock, T>;

/// An [`RwLock`] that a thread may read while it already holds a read guard. Choose it only for
/// that: its readers pass a waiting writer, so readers that always overlap starve the writers.
///
/// ```
/// # use spinpark_sync::RecursiveRwLock;
/// let depth = RecursiveRwLock::new(3);
/// let outer = depth.read();
/// assert_eq!(*outer + *depth.read(), 6);
/// ```
pub type RecursiveRwLock<T> = lock_api::RwLock<RawRwLockRecursive, T>;

/// Holds an [`RwLock`] for reading until it is dropped.
///
/// ```
/// # use spinpark_sync::{RwLock, RwLockReadGuard};
/// let lock = RwLock::new(1);
/// let guard: RwLockReadGuard<u8> = lock.read();
/// assert_eq!(*guard, 1);
/// ```
pub type RwLockReadGuard<'a, T> = lock_api::RwLockReadGuard<'a, RawRwLock, T>;

/// Holds an [`RwLock`] for writing until it is dropped.
///
/// ```
/// # use spinpark_sync::{RwLock, RwLockWriteGuard};
/// let lock = RwLock::new(1);
/// let mut guard: RwLockWriteGuard<u8> = lock.write();
/// *guard += 1;
/// assert_eq!(*guard, 2);
/// ```
pub type RwLockWriteGuard<'a, T> = lock_api::RwLockWriteGuard<'a, RawRwLock, T>;

/// Holds an [`RwLock`] beside plain readers, with the sole right to become its writer.
///
/// ```
/// # use spinpark_sync::{RwLock, RwLockUpgradableReadGuard};
/// let lock = RwLock::new(1);
/// *RwLockUpgradableReadGuard::upgrade(lock.upgradable_read()) += 1;
/// assert_eq!(*lock.read(), 2);
/// ```
pub type RwLockUpgradableReadGuard<'a, T> = lock_api::RwLockUpgradableReadGuard<'a, RawRwLock, T>;

/// Holds an [`RwLock`] for reading, and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
/// let lock = RwLock::new((1, 2));
/// let first: MappedRwLockReadGuard<u8> =
///     RwLockReadGuard::map(lock.read(), |pair| &pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedRwLockReadGuard<'a, T> = lock_api::MappedRwLockReadGuard<'a, RawRwLock, T>;

/// Holds an [`RwLock`] for writing, and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedRwLockWriteGuard, RwLock, RwLockWriteGuard};
/// let lock = RwLock::new((1, 2));
/// let first: MappedRwLockWriteGuard<u8> =
///     RwLockWriteGuard::map(lock.write(), |pair| &mut pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedRwLockWriteGuard<'a, T> = lock_api::MappedRwLockWriteGuard<'a, RawRwLock, T>;

/// Holds a [`RecursiveRwLock`] for reading until it is dropped.
///
/// ```
/// # use spinpark_sync::{RecursiveRwLock, RecursiveRwLockReadGuard};
/// let lock = RecursiveRwLock::new(1);
/// let guard: RecursiveRwLockReadGuard<u8> = lock.read();
/// assert_eq!(*guard, 1);
/// ```
pub type RecursiveRwLockReadGuard<'a, T> = lock_api::RwLockReadGuard<'a, RawRwLockRecursive, T>;

/// Holds a [`RecursiveRwLock`] for writing until it is dropped.
///
/// ```
/// # use spinpark_sync::{RecursiveRwLock, RecursiveRwLockWriteGuard};
/// let lock = RecursiveRwLock::new(1);
/// let mut guard: RecursiveRwLockWriteGuard<u8> = lock.write();
/// *guard += 1;
/// assert_eq!(*guard, 2);
/// ```
pub type RecursiveRwLockWriteGuard<'a, T> = lock_api::RwLockWriteGuard<'a, RawRwLockRecursive, T>;

/// Holds a [`RecursiveRwLock`] beside plain readers, with the sole right to become its writer.
///
/// ```
/// # use spinpark_sync::{RecursiveRwLock, RecursiveRwLockUpgradableReadGuard};
/// let lock = RecursiveRwLock::new(1);
/// *RecursiveRwLockUpgradableReadGuard::upgrade(lock.upgradable_read()) += 1;
/// assert_eq!(*lock.read(), 2);
/// ```
pub type RecursiveRwLockUpgradableReadGuard<'a, T> =
    lock_api::RwLockUpgradableReadGuard<'a, RawRwLockRecursive, T>;

/// Holds a [`RecursiveRwLock`] for reading, and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedRecursiveRwLockReadGuard, RecursiveRwLock, RecursiveRwLockReadGuard};
/// let lock = RecursiveRwLock::new((1, 2));
/// let first: MappedRecursiveRwLockReadGuard<u8> =
///     RecursiveRwLockReadGuard::map(lock.read(), |pair| &pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedRecursiveRwLockReadGuard<'a, T> =
    lock_api::MappedRwLockReadGuard<'a, RawRwLockRecursive, T>;

/// Holds a [`RecursiveRwLock`] for writing, and gives access to a part of its data.
///
/// ```
/// # use spinpark_sync::{MappedRecursiveRwLockWriteGuard, RecursiveRwLock, RecursiveRwLockWriteGuard};
/// let lock = RecursiveRwLock::new((1, 2));
/// let first: MappedRecursiveRwLockWriteGuard<u8> =
///     RecursiveRwLockWriteGuard::map(lock.write(), |pair| &mut pair.0);
/// assert_eq!(*first, 1);
/// ```
pub type MappedRecursiveRwLockWriteGuard<'a, T> =
    lock_api::MappedRwLockWriteGuard<'a, RawRwLockRecursive, T>;
