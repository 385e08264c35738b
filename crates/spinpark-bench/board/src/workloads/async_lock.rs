//! Tasks that share an async mutex, reader-writer lock or semaphore.

use crossbeam_utils::CachePadded;

use crate::round::{Round, Task};
use crate::row::Primitive;

/// Something that a task waits for and then holds.
pub trait AsyncLock: Sync + 'static {
    /// Makes one; only a semaphore reads `permits`.
    fn new(permits: usize) -> Self;
    /// Takes it in the usual way: a mutex's lock, a read, or a permit.
    #[track_caller]
    fn usual(&'static self) -> impl Future<Output = impl Send> + Send;
    /// Takes it for a row's rare operation: a write, where there is such a thing.
    #[track_caller]
    fn rare(&'static self) -> impl Future<Output = impl Send> + Send;
}

/// The workload for an async lock type, given how to make it and one or two ways to take it.
#[macro_export]
macro_rules! async_lock {
    ($type:ty, |$permits:pat_param| $argument:expr, $usual:ident) => {
        $crate::async_lock!($type, |$permits| $argument, $usual, $usual)
    };
    ($type:ty, |$permits:pat_param| $argument:expr, $usual:ident, $rare:ident) => {{
        struct Entrant($type);
        impl $crate::workloads::async_lock::AsyncLock for Entrant {
            fn new($permits: usize) -> Self {
                Self(<$type>::new($argument))
            }
            #[inline]
            fn usual(&'static self) -> impl Future<Output = impl Send> + Send {
                self.0.$usual()
            }
            #[inline]
            fn rare(&'static self) -> impl Future<Output = impl Send> + Send {
                self.0.$rare()
            }
        }
        $crate::workloads::async_lock::run::<Entrant>
    }};
}

/// Runs one round. A rare operation is a write on a reader-writer lock, and otherwise yields to
/// the runtime while it holds the lock.
pub fn run<L: AsyncLock>(round: &'static Round) {
    let lock: &'static L = Box::leak(Box::new(CachePadded::new(L::new(round.load().width))));
    let rare_yields = round.load().primitive != Primitive::AsyncRwLock;
    round.on_tasks((0..round.load().threads).map(|task| -> Task {
        Box::pin(async move {
            let (mut hold, mut gap, mut rare) =
                (round.hold(task), round.gap(task), round.rare(task));
            let mut lap = round.meter.lap();
            while lap.next() {
                let start = lap.start();
                if rare.is_next() {
                    let _held = lock.rare().await;
                    hold.spend_in_task().await;
                    if rare_yields {
                        tokio::task::yield_now().await;
                    }
                } else {
                    let _held = lock.usual().await;
                    hold.spend_in_task().await;
                }
                lap.stop(start);
                gap.spend_in_task().await;
            }
            lap.finish();
        })
    }));
}
