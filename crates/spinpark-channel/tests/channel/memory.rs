use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use spinpark_channel::{TrySendError, bounded};

use crate::support::channel;

thread_local! {
    /// This thread's live bytes, and its allocations.
    static USE: Cell<(isize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (bytes, calls) = USE.get();
        USE.set((bytes + layout.size() as isize, calls + 1));
        // SAFETY: by the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let (bytes, calls) = USE.get();
        USE.set((bytes - layout.size() as isize, calls));
        // SAFETY: by the caller's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn memory_follows_the_backlog_and_a_steady_flow_allocates_nothing() {
    for capacity in [Some(1 << 30), Some(usize::MAX), None] {
        let before = USE.get().0;
        let held = || USE.get().0 - before;
        let (sender, receiver) = channel(capacity);
        assert!(held() < 2_000);
        (0..100_000_u64).for_each(|number| sender.send(number).unwrap());
        assert!((800_000..1_800_000).contains(&held()));
        assert!(receiver.try_iter().eq(0..100_000));
        assert!(held() < 66 * 1024);

        let calls = USE.get().1;
        for number in 0..10_000 {
            sender.send(number).unwrap();
            assert_eq!(receiver.recv(), Ok(number));
        }
        assert_eq!(USE.get().1, calls);
        drop((sender, receiver));
        assert_eq!(held(), 0);
    }
}

#[test]
fn a_backlog_of_large_messages_within_a_small_capacity_allocates_nothing() {
    let (sender, receiver) = bounded(128);
    let calls = USE.get().1;
    (0..128).for_each(|_| sender.try_send([7_u8; 4_096]).unwrap());
    assert_eq!(receiver.try_iter().count(), 128);
    assert_eq!(USE.get().1, calls);
}

/// Fills and empties a channel twice.
fn holds_exactly<T: Copy + PartialEq>(capacity: usize, message: T) {
    let (sender, receiver) = bounded(capacity);
    for _ in 0..2 {
        (0..capacity).for_each(|_| sender.try_send(message).unwrap());
        assert!(sender.is_full() && receiver.len() == capacity);
        assert!(sender.try_send(message) == Err(TrySendError::Full(message)));
        assert_eq!(
            receiver.try_iter().filter(|got| *got == message).count(),
            capacity
        );
    }
}

#[test]
fn a_capacity_is_exact_for_messages_of_any_size_and_alignment() {
    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);

    for capacity in [1, 4_095, 4_096, 4_097, 16_385] {
        holds_exactly(capacity, 7_u64);
        holds_exactly(capacity, ());
    }
    holds_exactly(200, Aligned(7));
    holds_exactly(1, [7_u8; 66_000]);
    holds_exactly(3, [7_u8; 66_000]);
    holds_exactly(20, [7_u8; 66_000]);
}
