//! The public names and their shapes, on which other programs rely. A change that breaks this file
//! breaks them.

use std::net::SocketAddr;
use std::time::Duration;
use std::{io, thread};

use spinpark::channel::{self, Receiver, Sender};
use spinpark::tokio::task::{JoinError, JoinHandle, spawn_blocking};
use spinpark::tokio::{BuilderExt, fs, sync};
use spinpark::{
    Barrier, Condvar, Countdown, Event, FairMutex, Mutex, Once, RawMutex, RecursiveRwLock,
    ReentrantMutex, RwLock, Semaphore, SemaphorePermit, SpinLock, SpinWait, Tuner, block_on,
    lock_api, yield_normalized,
};

#[test]
fn parking_lots_names_work_in_statics() {
    static MUTEX: lock_api::Mutex<RawMutex, u8> = Mutex::new(1);
    static FAIR: FairMutex<u8> = FairMutex::new(2);
    static REENTRANT: ReentrantMutex<u8> = ReentrantMutex::new(3);
    static RWLOCK: RwLock<u8> = RwLock::new(4);
    static RECURSIVE: RecursiveRwLock<u8> = RecursiveRwLock::new(5);
    static CONDVAR: Condvar = Condvar::new();
    static ONCE: Once = Once::new();

    ONCE.call_once(|| *RWLOCK.write() += *MUTEX.lock() + *FAIR.lock());
    assert_eq!(*RWLOCK.read(), 7);
    assert_eq!(*REENTRANT.lock() + *REENTRANT.lock(), 6);
    assert_eq!(*RECURSIVE.read() + *RECURSIVE.read(), 10);
    assert!(
        CONDVAR
            .wait_for(&mut MUTEX.lock(), Duration::ZERO)
            .timed_out()
    );
    assert_eq!((CONDVAR.notify_one(), CONDVAR.notify_all()), (false, 0));
}

#[test]
fn the_signals_work_in_statics() {
    static BARRIER: Barrier = Barrier::new(1);
    static SEMAPHORE: Semaphore = Semaphore::new(1);
    static EVENT: Event = Event::new();
    static COUNTDOWN: Countdown = Countdown::new(1);

    assert!(BARRIER.wait().is_leader());

    let permit: SemaphorePermit<'_> = SEMAPHORE.acquire();
    drop(permit);
    SEMAPHORE.acquire().forget();
    SEMAPHORE.add_permits(2);
    assert_eq!(SEMAPHORE.available_permits(), 2);

    EVENT.set();
    EVENT.wait();
    assert!(EVENT.is_set());
    EVENT.reset();
    assert!(!EVENT.is_set());

    COUNTDOWN.add(1);
    assert_eq!([COUNTDOWN.signal(), COUNTDOWN.signal()], [false, true]);
    COUNTDOWN.wait();
}

#[test]
fn the_spinning_names() {
    let lock = SpinLock::new(0);
    let guard = lock.lock();
    assert!(lock.try_lock().is_none());
    drop(guard);

    let mut spinner = SpinWait::new().sleep_after(3);
    while !spinner.should_park() {
        spinner.spin();
    }
    assert!(spinner.rounds() <= 3);
    spinner.reset();
    assert_eq!(spinner.rounds(), 0);
    yield_normalized(1);
}

#[test]
fn the_channel_serves_threads_and_futures() {
    let ends: [(Sender<u8>, Receiver<u8>); 2] = [channel::bounded(2), channel::unbounded()];
    for (sender, receiver) in ends {
        sender.send(1).unwrap();
        block_on(sender.send_async(2)).unwrap();
        assert_eq!(block_on(receiver.recv_async()), Ok(1));
        assert_eq!(receiver.recv(), Ok(2));
    }
}

#[test]
fn tokios_names() -> io::Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime: io::Result<tokio::runtime::Runtime> = builder.build_adaptive();
    runtime?.block_on(async {
        let job: JoinHandle<thread::ThreadId> = spawn_blocking(|| thread::current().id());
        let result: Result<thread::ThreadId, JoinError> = job.await;
        assert_ne!(result?, thread::current().id());

        assert_eq!(*sync::Mutex::new(1).lock().await, 1);
        assert_eq!(*sync::RwLock::new(2).read().await, 2);
        assert!(sync::Semaphore::new(1).acquire().await.is_ok());

        let folder = tempfile::tempdir()?;
        let path = folder.path().join("file");
        fs::write(&path, "text").await?;
        let file: tokio::fs::File = fs::File::open(&path).await?;
        assert_eq!(file.metadata().await?.len(), 4);
        Ok(())
    })
}

#[test]
fn the_tuner_is_built_with_optional_setters() -> io::Result<()> {
    let config = tempfile::NamedTempFile::new()?;
    let address = SocketAddr::from(([127, 0, 0, 1], 0));
    drop(Tuner::builder().start()?);
    let tuner = Tuner::builder()
        .config_file(config.path())
        .listen(address)
        .start()?;
    let text: String = tuner.render();
    assert!(text.contains("spinpark_park_cost_seconds"));
    Ok(())
}
