use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::thread;

use spinpark_channel::{Sender, bounded, unbounded};
use spinpark_testkit::guarded;

use crate::support::{CAPACITIES, Task, channel};

#[derive(Default)]
struct Drops(Arc<AtomicUsize>);

struct Message {
    drops: Arc<AtomicUsize>,
    panics: bool,
}

impl Drops {
    fn message(&self, panics: bool) -> Message {
        Message {
            drops: self.0.clone(),
            panics,
        }
    }

    fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        self.drops.fetch_add(1, SeqCst);
        if self.panics {
            resume_unwind(Box::new("a destructor"));
        }
    }
}

struct Panics;

impl Wake for Panics {
    fn wake(self: Arc<Self>) {
        resume_unwind(Box::new("a waker"));
    }
}

fn panics<T>(action: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(action)).is_err()
}

/// Leaves `future` waiting with a waker that panics.
fn booby_trap<F: Future>(future: F) -> std::pin::Pin<Box<F>> {
    let (mut future, waker) = (Box::pin(future), Waker::from(Arc::new(Panics)));
    assert!(
        future
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
    );
    future
}

#[test]
fn the_last_receiver_drops_each_message_once_whichever_destructors_panic() {
    for capacity in [Some(200), None] {
        let (drops, (sender, receiver)) = (Drops::default(), channel(capacity));
        (0..200).for_each(|number| sender.send(drops.message(number % 7 == 3)).unwrap());
        assert!(panics(|| drop(receiver)));
        assert_eq!(drops.count(), 200);
        drop(sender);
        assert_eq!(drops.count(), 200);
    }
}

#[test]
fn a_waker_that_panics_in_a_send_leaves_the_message_to_be_received() {
    for capacity in CAPACITIES {
        let (drops, (sender, receiver)) = (Drops::default(), channel(capacity));
        let trap = booby_trap(receiver.recv_async());
        assert!(panics(|| sender.send(drops.message(false))));
        drop(trap);
        assert_eq!(drops.count(), 0);
        assert!(receiver.try_recv().is_ok() && receiver.try_recv().is_err());
        assert_eq!(drops.count(), 1);
    }
}

#[test]
fn a_waker_that_panics_in_a_receive_leaves_the_channel_usable() {
    guarded(|| {
        for capacity in [0, 1] {
            let (drops, (sender, receiver)) = (Drops::default(), bounded(capacity));
            (0..capacity).for_each(|_| sender.send(drops.message(false)).unwrap());
            let trap = booby_trap(sender.send_async(drops.message(false)));
            assert!(panics(|| receiver.recv()));
            drop(trap);
            assert_eq!(drops.count(), capacity + 1);
            assert_eq!(sender.try_send(drops.message(false)).is_ok(), capacity == 1);
        }
    });
}

#[test]
fn a_waker_that_panics_at_the_close_stops_neither_wake_ups_nor_drops() {
    let (drops, (sender, receiver)) = (Drops::default(), bounded(1));
    sender.send(drops.message(true)).unwrap();
    let _trap = booby_trap(sender.send_async(drops.message(false)));
    let behind = Task::pending(sender.send_async(drops.message(false)));
    assert!(panics(|| drop(receiver)));
    assert!(behind.is_woken());
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_message_that_holds_its_own_channels_sender_is_dropped() {
    struct Cycle(#[expect(dead_code, reason = "held for its drop")] (Sender<Cycle>, Message));
    let (drops, (sender, receiver)) = (Drops::default(), unbounded());
    sender
        .send(Cycle((sender.clone(), drops.message(false))))
        .unwrap();
    drop((sender, receiver));
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_send_that_races_the_last_receiver_leaves_nothing_behind() {
    guarded(|| {
        for capacity in CAPACITIES.into_iter().cycle().take(100) {
            let (drops, (sender, receiver)) = (Drops::default(), channel(capacity));
            let made = thread::scope(|scope| {
                scope.spawn(move || receiver.recv());
                (1..).find(|_| sender.send(drops.message(false)).is_err())
            });
            assert_eq!(Some(drops.count()), made);
        }
    });
}

#[test]
fn a_leaked_future_takes_no_wake_up_from_a_later_channel() {
    for _ in 0..20 {
        let (sender, receiver) = bounded(1);
        let mut waiting = Task::pending(receiver.recv_async());
        sender.send(()).unwrap();
        assert!(waiting.is_woken() && waiting.poll().is_ready());
        std::mem::forget(Task::pending(receiver.recv_async()));
    }
}
