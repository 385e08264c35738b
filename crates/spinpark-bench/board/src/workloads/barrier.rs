//! Threads that meet at a barrier again and again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use crate::round::Round;

/// One thread's handle on a reusable barrier.
pub trait Barrier: Clone + Send {
    /// A barrier for `threads` threads.
    fn new(threads: usize) -> Self;
    /// Waits for the others.
    #[track_caller]
    fn wait(&mut self);
}

/// The workload for a barrier type with std's interface.
#[macro_export]
macro_rules! barrier {
    ($type:ty) => {{
        #[derive(Clone)]
        struct Entrant(std::sync::Arc<$type>);
        impl $crate::workloads::barrier::Barrier for Entrant {
            fn new(threads: usize) -> Self {
                Self(<$type>::new(threads).into())
            }
            #[inline]
            fn wait(&mut self) {
                self.0.wait();
            }
        }
        $crate::workloads::barrier::run::<Entrant>
    }};
}

/// Runs one round. Between meetings the first thread spends a gap, and each other a hold.
pub fn run<B: Barrier>(round: &'static Round) {
    let threads = round.load().threads;
    // Relaxed: that meeting carries the store to each reader, and an early look does not match.
    let last_meeting = CachePadded::new(AtomicU64::new(u64::MAX));
    round.on_threads(vec![B::new(threads); threads], |thread, mut barrier| {
        if thread > 0 {
            let mut hold = round.hold(thread);
            for meeting in 0.. {
                hold.spend();
                barrier.wait();
                if last_meeting.load(Relaxed) == meeting {
                    break;
                }
            }
            return 0;
        }
        let (mut gap, mut lap) = (round.gap(0), round.meter.lap());
        while lap.next() {
            gap.spend();
            let start = lap.start();
            barrier.wait();
            lap.stop(start);
        }
        last_meeting.store(lap.finish(), Relaxed);
        barrier.wait();
        0
    });
}
