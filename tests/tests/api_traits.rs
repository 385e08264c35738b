//! `Send`, `Sync` and sizes. The library that a type replaces is the reference for its traits: one
//! less would break a user's build, and one more may be unsound.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

type Both = u8;
type OnlySend = Cell<u8>;
type OnlySync = std::sync::MutexGuard<'static, u8>;
type Neither = Rc<u8>;

#[derive(Debug, PartialEq)]
struct Traits {
    send: bool,
    sync: bool,
    unpin: bool,
}

const SHARED: Traits = Traits {
    send: true,
    sync: true,
    unpin: true,
};

/// An inherent method wins over a trait's, but only where its bound holds.
struct Probe<T>(PhantomData<T>);

macro_rules! probes {
    ($($method:ident: $bound:ident),*) => {
        trait Otherwise {
            $(fn $method(&self) -> bool { false })*
        }
        impl<T> Otherwise for Probe<T> {}
        $(impl<T: $bound> Probe<T> { fn $method(&self) -> bool { true } })*
    };
}
probes!(is_send: Send, is_sync: Sync, is_unpin: Unpin);

macro_rules! traits {
    ($type:ty) => {{
        let probe = Probe::<$type>(PhantomData);
        Traits {
            send: probe.is_send(),
            sync: probe.is_sync(),
            unpin: probe.is_unpin(),
        }
    }};
}

/// Compares each named type of `ours` and `theirs`, with each kind of payload for `T`.
macro_rules! compare {
    ($($name:ident $(<$($parameter:tt),*>)?),* $(,)?) => {
        let mut differences: Vec<String> = Vec::new();
        compare!(@with differences, Both, $($name $(<$($parameter),*>)?),*);
        compare!(@with differences, OnlySend, $($name $(<$($parameter),*>)?),*);
        compare!(@with differences, OnlySync, $($name $(<$($parameter),*>)?),*);
        compare!(@with differences, Neither, $($name $(<$($parameter),*>)?),*);
        assert!(differences.is_empty(), "{differences:#?}");
    };
    (@with $differences:ident, $payload:ty, $($name:ident $(<$($parameter:tt),*>)?),*) => {{
        type T = $payload;
        $(
            let ours = traits!(ours::$name $(<$($parameter),*>)?);
            let theirs = traits!(theirs::$name $(<$($parameter),*>)?);
            if ours != theirs {
                let name = std::any::type_name::<ours::$name $(<$($parameter),*>)?>();
                $differences.push(format!("{name}: {ours:?}, but should be {theirs:?}"));
            }
        )*
    }};
}

#[test]
fn the_probe_tells_the_traits_apart() {
    let (send, sync, unpin) = (false, false, false);
    assert_eq!(traits!(Both), SHARED);
    assert_eq!(traits!(OnlySend), Traits { sync, ..SHARED });
    assert_eq!(traits!(OnlySync), Traits { send, ..SHARED });
    assert_eq!(
        traits!(std::marker::PhantomPinned),
        Traits { unpin, ..SHARED }
    );
}

#[test]
fn blocking_locks_have_parking_lots_traits() {
    use {parking_lot as theirs, spinpark as ours};
    compare! {
        Mutex<T>, MutexGuard<'static, T>, MappedMutexGuard<'static, T>,
        FairMutex<T>, FairMutexGuard<'static, T>, MappedFairMutexGuard<'static, T>,
        ReentrantMutex<T>, ReentrantMutexGuard<'static, T>, MappedReentrantMutexGuard<'static, T>,
        RwLock<T>, RwLockReadGuard<'static, T>, RwLockWriteGuard<'static, T>,
        RwLockUpgradableReadGuard<'static, T>,
        MappedRwLockReadGuard<'static, T>, MappedRwLockWriteGuard<'static, T>,
        RecursiveRwLock<T>, RecursiveRwLockReadGuard<'static, T>,
        RecursiveRwLockWriteGuard<'static, T>, RecursiveRwLockUpgradableReadGuard<'static, T>,
        MappedRecursiveRwLockReadGuard<'static, T>, MappedRecursiveRwLockWriteGuard<'static, T>,
        RawMutex, RawFairMutex, RawRwLock, RawRwLockRecursive, RawThreadId,
        Condvar, WaitTimeoutResult, Once, OnceState,
    }
}

#[test]
fn a_spin_lock_has_a_mutexs_traits() {
    use spinpark as ours;
    mod theirs {
        pub use parking_lot::{Mutex as SpinLock, MutexGuard as SpinLockGuard};
    }
    compare! { SpinLock<T>, SpinLockGuard<'static, T> }
}

#[test]
fn async_locks_have_tokios_traits() {
    use {spinpark::tokio::sync as ours, tokio::sync as theirs};
    compare! {
        Mutex<T>, MutexGuard<'static, T>, MappedMutexGuard<'static, T>, OwnedMutexGuard<T>,
        OwnedMappedMutexGuard<T, Both>, OwnedMappedMutexGuard<Both, T>,
        RwLock<T>, RwLockReadGuard<'static, T>, RwLockWriteGuard<'static, T>,
        RwLockMappedWriteGuard<'static, T>, OwnedRwLockWriteGuard<T>,
        OwnedRwLockReadGuard<T, Both>, OwnedRwLockReadGuard<Both, T>,
        OwnedRwLockMappedWriteGuard<T, Both>, OwnedRwLockMappedWriteGuard<Both, T>,
        Semaphore, SemaphorePermit<'static>, OwnedSemaphorePermit,
    }
}

#[test]
fn the_pool_and_fs_have_tokios_traits() {
    mod ours {
        pub use spinpark::tokio::{fs::*, task::*};
    }
    mod theirs {
        pub use tokio::{fs::*, task::*};
    }
    compare! { JoinHandle<T>, JoinError, ReadDir, DirEntry }
}

#[test]
fn the_channel_has_crossbeams_traits() {
    use {crossbeam_channel as theirs, spinpark::channel as ours};
    compare! {
        Sender<T>, Receiver<T>, Iter<'static, T>, TryIter<'static, T>, IntoIter<T>,
        SendError<T>, TrySendError<T>, SendTimeoutError<T>, RecvError, TryRecvError, RecvTimeoutError,
    }
}

#[test]
fn the_channels_futures_are_send_exactly_when_the_message_is() {
    use spinpark::channel::{RecvFuture, RecvStream, SendFuture, SendSink};
    macro_rules! sendable {
        ($payload:ty) => {
            [
                traits!(SendFuture<'static, $payload>).send,
                traits!(RecvFuture<'static, $payload>).send,
                traits!(SendSink<$payload>).send,
                traits!(RecvStream<$payload>).send,
            ]
        };
    }
    assert_eq!(sendable!(OnlySend), [true; 4]);
    assert_eq!(sendable!(OnlySync), [false; 4]);
}

#[test]
fn signals_and_the_tuner_can_be_shared() {
    assert_eq!(traits!(spinpark::Barrier), SHARED);
    assert_eq!(traits!(spinpark::Countdown), SHARED);
    assert_eq!(traits!(spinpark::Event), SHARED);
    assert_eq!(traits!(spinpark::Semaphore), SHARED);
    assert_eq!(traits!(spinpark::SemaphorePermit<'static>), SHARED);
    assert_eq!(traits!(spinpark::SiteReport), SHARED);
    assert_eq!(traits!(spinpark::Tuner), SHARED);
    assert_eq!(traits!(spinpark::TunerBuilder), SHARED);
    assert_eq!(traits!(spinpark::TunerError), SHARED);
    assert!(traits!(spinpark::SpinWait).send);
}

#[tokio::test]
async fn a_spawned_task_can_await_while_it_holds_async_guards() {
    use spinpark::tokio::{fs, sync, task};
    let holder = tokio::spawn(async {
        let mutex = sync::Mutex::new(Cell::new(0));
        let owned = Arc::new(sync::Mutex::new(Cell::new(0)));
        let (read, written) = (sync::RwLock::new(0), sync::RwLock::new(0));
        let semaphore = sync::Semaphore::new(1);
        let _guards = (
            mutex.lock().await,
            owned.lock_owned().await,
            read.read().await,
            written.write().await,
            semaphore.acquire().await,
        );
        task::spawn_blocking(|| ()).await.is_ok() && fs::metadata(".").await.is_ok()
    });
    assert!(holder.await.unwrap());
}

/// Upper bounds, since users put these by the million in their own structures.
#[test]
#[cfg(target_pointer_width = "64")]
fn nothing_grows_unnoticed() {
    macro_rules! at_most {
        ($($bytes:literal: $($type:ty),*;)*) => {$($(
            let size = size_of::<$type>();
            assert!(size <= $bytes, "{} takes {size} bytes", stringify!($type));
        )*)*};
    }
    use spinpark::tokio::{sync, task};
    use spinpark::{
        Barrier, Condvar, Countdown, Event, FairMutex, Mutex, MutexGuard, Once, ReentrantMutex,
        RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SpinLock, channel,
    };
    at_most! {
        1: Once;
        6: Mutex<()>, FairMutex<()>, SpinLock<()>;
        8: Event, Countdown, Semaphore;
        8: MutexGuard<u8>, RwLockReadGuard<u8>, RwLockWriteGuard<u8>;
        8: channel::Sender<u8>, channel::Receiver<u8>;
        16: RwLock<()>, Condvar, Barrier;
        24: ReentrantMutex<()>;
        96: sync::Mutex<()>, sync::Semaphore;
        104: sync::RwLock<()>;
        168: task::JoinHandle<u8>;
    }
}
