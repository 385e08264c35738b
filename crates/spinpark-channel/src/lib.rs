//! A channel for many senders and many receivers, each of them a thread or a task.
//!
//! Choose it where a reply or the next message is often microseconds away, or where threads and
//! tasks share a queue. It has crossbeam-channel's interface, less `select` and the timer channels,
//! and adds [`Sender::send_async`], [`Receiver::recv_async`], a `Sink` and a `Stream`. Between
//! tasks of one runtime that wait for each message, tokio's `mpsc` is faster: nothing can spin there,
//! and every wait here is timed and counted.
//!
//! ```
//! # use spinpark_channel as channel;
//! let (sender, receiver) = channel::bounded(16);
//! std::thread::spawn(move || (1..=100).try_for_each(|number| sender.send(number)));
//! assert_eq!(receiver.iter().sum::<u32>(), 5050);
//! ```
//!
//! Messages arrive in the order in which they were sent, each at one receiver.
//!
//! # Disconnection
//!
//! When the last sender is dropped, receivers get the remaining messages and then an error. When
//! the last receiver is dropped, the remaining messages are dropped with it, and senders get theirs
//! back in an error. If destructors panic then, every message is still dropped once, and the first
//! panic goes on.
//!
//! # Waiting
//!
//! A wait spins within the budget of the caller's line, then sleeps, and is counted there as
//! `channel_send` or `channel_recv`. A task spins only if another thread last woke its end of the
//! channel, and never just after it has woken a task through a channel, since that task may be
//! waiting for the same worker. A worker's tasks spin for 500 µs at most before one is suspended. A
//! thread may offer its CPU to another before it sleeps, where that has been measured to pay.
//!
//! Senders take turns under one lock and receivers under another, each for as long as it takes to
//! move one message. So a sender that loses its CPU halfway holds up no receiver, and the other
//! senders sleep until it is back, even in `try_send` or past a deadline; likewise for a receiver.
//! Contention there is counted as `mutex_lock`, at lines of this crate that all channels share.
//!
//! A waiter that has just passed a run of messages lets up to 1.2 µs go by before it looks again, so
//! that a stream moves in batches. A lone request or reply is never delayed.
//!
//! With the `tokio` feature, each asynchronous operation is charged to tokio's cooperative budget,
//! so a loop that is always ready lets other tasks and timers run. An operation that finds the budget
//! spent yields and then goes ahead, so it also ends under another executor inside a tokio task.
//!
//! # Zero capacity
//!
//! A send waits for a receive. Between threads that is exact: a send succeeds only if a receive
//! returns the message. A future can be dropped at any moment, so with tasks two rules apply:
//!
//! - A send succeeds as soon as a receive is *waiting*. If that receive is a future and is then
//!   dropped, the message stays in the channel, ahead of later ones, for the next receive, even
//!   if another has meanwhile reported that the senders are gone.
//! - A message leaves [`Sender::send_async`] only in the poll that returns `Ok`. So `try_recv`
//!   cannot take it from there, and reports `Empty`. But any receive that gives up while a task
//!   waits to send lets one such task put its message in the channel, for the next receive.
//!
//! Receivers serve blocked threads before waiting tasks. Both ends share one lock here. If its holder
//! loses its CPU, `try_send` and `try_recv` report `Full` or `Empty` after 100 µs, and the other
//! operations sleep until it is back.

mod buffer;
mod channel;
#[cfg(feature = "tokio")]
mod courtesy;
mod drive;
mod error;
mod future;
mod handover;
mod iter;
mod lines;
mod receiver;
mod receiving;
mod rendezvous;
mod ring;
mod sender;
mod sending;
mod side;
mod sink;
mod stream;

pub use channel::{bounded, unbounded};
pub use error::{
    RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
pub use future::{RecvFuture, SendFuture};
pub use iter::{IntoIter, Iter, TryIter};
pub use receiver::Receiver;
pub use sender::Sender;
pub use sink::SendSink;
pub use stream::RecvStream;
