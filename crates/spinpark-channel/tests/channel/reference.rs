//! Random operations on one thread, against a plain queue. Futures are started, polled and dropped
//! in any order, and now and then only the woken ones are polled, to show that none was forgotten.

use std::collections::VecDeque;
use std::task::Poll::{self, Pending, Ready};

use spinpark_channel::{Receiver, RecvFuture, SendFuture, Sender};

use crate::support::{Task, channel};

/// With a long message, a few of them fill a ring.
type Message<const N: usize> = [u32; N];

struct Run<'a, const N: usize> {
    sender: &'a Sender<Message<N>>,
    receiver: &'a Receiver<Message<N>>,
    sends: Vec<(u32, Task<SendFuture<'a, Message<N>>>)>,
    receives: Vec<Task<RecvFuture<'a, Message<N>>>>,
    capacity: usize,
    /// What has been sent and not received.
    queue: VecDeque<u32>,
    /// At zero capacity, whether a receive has given up since the last send.
    invited: bool,
}

impl<const N: usize> Run<'_, N> {
    fn has_room(&self) -> bool {
        let waiting = if self.capacity == 0 {
            self.receives.len()
        } else {
            0
        };
        self.queue.len() < self.capacity.max(waiting)
    }

    /// Whether a receive that holds no ticket would get a message.
    fn has_spare(&self) -> bool {
        self.queue.len()
            > if self.capacity == 0 {
                self.receives.len()
            } else {
                0
            }
    }

    fn sent(&mut self, number: u32) {
        self.queue.push_back(number);
        self.invited = false;
    }

    fn received(&mut self, message: Message<N>) {
        assert_eq!(
            self.queue.pop_front().map(|number| [number; N]),
            Some(message)
        );
    }

    fn poll_send(&mut self, index: usize) -> Poll<()> {
        let Ready(result) = self.sends[index].1.poll() else {
            return Pending;
        };
        assert!(result.is_ok() && (self.has_room() || self.invited));
        let (number, _) = self.sends.remove(index);
        self.sent(number);
        Ready(())
    }

    fn poll_receive(&mut self, index: usize) -> Poll<()> {
        self.receives[index].poll().map(|result| {
            self.received(result.unwrap());
            self.receives.remove(index);
        })
    }

    /// Does what an executor would, after which nobody who could go on may still wait.
    fn settle(&mut self) {
        loop {
            if let Some(index) = self.sends.iter().position(|(_, task)| task.is_woken()) {
                let _ = self.poll_send(index);
            } else if let Some(index) = self.receives.iter().position(Task::is_woken) {
                let _ = self.poll_receive(index);
            } else {
                break;
            }
        }
        assert!(self.sends.is_empty() || !self.has_room());
        assert!(self.receives.is_empty() || self.queue.is_empty());
    }

    fn step(&mut self, number: u32, sending: bool, rng: &mut fastrand::Rng) {
        let (room, spare) = (self.has_room(), self.has_spare());
        let waiting = if sending {
            self.sends.len()
        } else {
            self.receives.len()
        };
        let index = rng.usize(..waiting.max(1));
        match (rng.u8(..9), sending) {
            (0 | 1, true) => {
                assert_eq!(self.sender.try_send([number; N]).is_ok(), room);
                if room {
                    self.sent(number);
                }
            }
            (0 | 1, false) => {
                let result = self.receiver.try_recv();
                assert_eq!(result.is_ok(), spare);
                match result {
                    Ok(message) => self.received(message),
                    Err(_) => self.invited = self.capacity == 0,
                }
            }
            (2..5, true) => {
                self.sends
                    .push((number, Task::new(self.sender.send_async([number; N]))));
                assert!(self.poll_send(waiting).is_ready() || !room);
            }
            (2..5, false) => {
                self.receives.push(Task::new(self.receiver.recv_async()));
                assert_eq!(self.poll_receive(waiting).is_ready(), spare);
            }
            (5 | 6, true) if waiting > 0 => _ = self.poll_send(index),
            (5 | 6, false) if waiting > 0 => _ = self.poll_receive(index),
            (7, true) if waiting > 0 => drop(self.sends.remove(index)),
            (7, false) if waiting > 0 => {
                drop(self.receives.remove(index));
                self.invited = self.capacity == 0;
            }
            _ => self.settle(),
        }
        self.invited &= !self.sends.is_empty();
        assert_eq!(self.receiver.len(), self.queue.len().min(self.capacity));
        assert_eq!(self.sender.is_full(), self.queue.len() >= self.capacity);
    }
}

fn run<const N: usize>(seed: u64) {
    println!("seed {seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    let capacity = [Some(0), Some(0), Some(1), Some(2), Some(9), None][rng.usize(..6)];
    let (sender, receiver) = channel(capacity);
    let mut run = Run::<N> {
        sender: &sender,
        receiver: &receiver,
        sends: Vec::new(),
        receives: Vec::new(),
        capacity: capacity.unwrap_or(usize::MAX),
        queue: VecDeque::new(),
        invited: false,
    };
    for phase in 0..4 {
        let sending_share = rng.u8(2..9);
        for number in 50 * phase..50 * (phase + 1) {
            run.step(number, rng.u8(..10) < sending_share, &mut rng);
        }
    }
    let rest = std::mem::take(&mut run.queue);
    drop(run);
    drop(sender);
    assert!(receiver.iter().map(|message| message[0]).eq(rest));
}

#[test]
fn the_channel_behaves_as_a_queue() {
    (0..400).for_each(run::<1>);
    (400..500).for_each(run::<3_000>);
}
