//! Every scenario, by name.

mod cancel;
mod channel;
mod handoff;
mod locks;
mod pool;
mod tasks;

use super::stage::Stage;

pub struct Entry {
    pub name: &'static str,
    pub play: fn(&mut Stage),
}

const fn entry(name: &'static str, play: fn(&mut Stage)) -> Entry {
    Entry { name, play }
}

/// It loses a wake-up on purpose.
pub const DRILL: &[Entry] = &[entry("drill", handoff::ring::<handoff::Forgetful>)];

pub const ALL: &[Entry] = &[
    entry("mutex", locks::mutex::<spinpark::RawMutex>),
    entry("fair_mutex", locks::mutex::<spinpark::RawFairMutex>),
    entry("spin_lock", locks::spin_lock),
    entry("reentrant_mutex", locks::reentrant_mutex),
    entry("rwlock", locks::rwlock::<false>),
    entry("recursive_rwlock", locks::rwlock::<true>),
    entry("condvar", handoff::condvar),
    entry("once", handoff::once),
    entry("semaphore", handoff::semaphore),
    entry("semaphore_signal", handoff::semaphore_signal),
    entry("event", handoff::event),
    entry("event_ring", handoff::ring::<spinpark::Event>),
    entry("spin_wait", handoff::ring::<handoff::Polled>),
    entry("block_on", handoff::ring::<tokio::sync::Notify>),
    entry("countdown", handoff::countdown),
    entry("barrier", handoff::barrier),
    entry("channel_zero", |stage| channel::flow(stage, Some(0))),
    entry("channel_one", |stage| channel::flow(stage, Some(1))),
    entry("channel_bounded", channel::bounded_flow),
    entry("channel_unbounded", |stage| channel::flow(stage, None)),
    entry("channel_disconnect", channel::disconnect),
    entry("async_mutex", tasks::mutex),
    entry("async_rwlock", tasks::rwlock),
    entry("async_semaphore", tasks::semaphore),
    entry("cancel_recv", cancel::decoy::<cancel::Messages>),
    entry("cancel_send", cancel::decoy::<cancel::Room>),
    entry(
        "cancel_acquire",
        cancel::decoy::<spinpark::tokio::sync::Semaphore>,
    ),
    entry("spawn_blocking", pool::jobs),
    entry("fs", pool::files),
    entry("wake_runtime", pool::wake_runtime),
];
