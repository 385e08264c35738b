//! The vocabulary of a wait: what was waited for, and how the wait ended.

use std::fmt;

/// What a wait says about the service, in the order in which an operator should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// Contention: someone else holds what the caller needs.
    Lock,
    /// The caller needs the result of work that is under way elsewhere.
    Work,
    /// The caller has nothing to do. A long wait is healthy.
    Idle,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal, $class:ident;)*) => {
        /// The primitive and the operation that waited: the `kind` label of the metrics.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            /// Every kind, in the order of its discriminant.
            pub const ALL: &'static [Kind] = &[$(Kind::$kind,)*];

            /// The name used in metrics and in the config file.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Kind::$kind => $name,)*
                }
            }

            /// Whether this is contention, waiting for work, or idling.
            pub const fn class(self) -> Class {
                match self {
                    $(Kind::$kind => Class::$class,)*
                }
            }
        }
    };
}

kinds! {
    /// Locking a mutex, be it plain, fair or reentrant.
    MutexLock = "mutex_lock", Lock;
    /// Taking a read lock.
    RwLockRead = "rwlock_read", Lock;
    /// Taking a write lock.
    RwLockWrite = "rwlock_write", Lock;
    /// Taking an upgradable read lock, or upgrading it.
    RwLockUpgrade = "rwlock_upgrade", Lock;
    /// Locking a spin lock.
    SpinLockLock = "spinlock_lock", Lock;
    /// Waiting while another thread runs a `Once`.
    OnceWait = "once_wait", Lock;
    /// Locking an async mutex.
    AsyncMutexLock = "async_mutex_lock", Lock;
    /// Taking an async read lock.
    AsyncRwLockRead = "async_rwlock_read", Lock;
    /// Taking an async write lock.
    AsyncRwLockWrite = "async_rwlock_write", Lock;
    /// Acquiring permits of an async semaphore.
    AsyncSemaphoreAcquire = "async_semaphore_acquire", Lock;
    /// Acquiring a permit of a blocking semaphore, which is as often a signal as a limit.
    SemaphoreAcquire = "semaphore_acquire", Work;
    /// Waiting for the other parties of a barrier.
    BarrierWait = "barrier_wait", Work;
    /// Waiting for a countdown to reach zero.
    CountdownWait = "countdown_wait", Work;
    /// Sending on a full channel.
    ChannelSend = "channel_send", Work;
    /// Awaiting the result of a blocking job.
    PoolJoin = "pool_join", Work;
    /// A caller's own loop around `SpinWait`.
    SpinWait = "spin_wait", Work;
    /// Waiting on a condition variable.
    CondvarWait = "condvar_wait", Idle;
    /// Waiting for an event to be set.
    EventWait = "event_wait", Idle;
    /// Receiving from an empty channel.
    ChannelRecv = "channel_recv", Idle;
    /// A thread waiting for a future to be woken.
    BlockOn = "block_on", Idle;
    /// A pool thread waiting for its next job.
    PoolIdle = "pool_idle", Idle;
    /// A runtime worker waiting for its next task.
    WorkerIdle = "worker_idle", Idle;
}

impl Kind {
    /// The kind that [`Kind::name`] calls `name`.
    pub fn from_name(name: &str) -> Option<Kind> {
        Kind::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How a wait ended: the `outcome` label of the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It succeeded without sleeping or suspending.
    Spun,
    /// It succeeded after the thread slept or the task suspended.
    Parked,
    /// Its deadline passed, or its future was dropped.
    TimedOut,
}

impl Outcome {
    /// Every outcome, in the order of its discriminant.
    pub const ALL: [Outcome; 3] = [Outcome::Spun, Outcome::Parked, Outcome::TimedOut];

    /// The name used in metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Outcome::Spun => "spun",
            Outcome::Parked => "parked",
            Outcome::TimedOut => "timed_out",
        }
    }
}
