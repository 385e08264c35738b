//! A receiver as an iterator. Waits are counted at the line that made the iterator.

use std::fmt;
use std::iter::FusedIterator;

use spinpark_core::{Caller, Kind};

use crate::Receiver;

/// The iterator of [`Receiver::iter`]. Choose it for a thread that serves a channel until every
/// sender is gone.
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::bounded(1);
/// std::thread::spawn(move || (1..=3).try_for_each(|number| sender.send(number)));
/// assert!(receiver.iter().eq(1..=3));
/// ```
pub struct Iter<'a, T> {
    receiver: &'a Receiver<T>,
    caller: Caller,
}

/// The iterator of [`Receiver::try_iter`]. Choose it to take a backlog as one batch, without
/// waiting for more.
///
/// ```
/// # use spinpark_channel as channel;
/// let (sender, receiver) = channel::unbounded();
/// (1..=3).try_for_each(|number| sender.send(number)).unwrap();
/// assert_eq!(Vec::from_iter(receiver.try_iter()), [1, 2, 3]);
/// ```
pub struct TryIter<'a, T> {
    pub(crate) receiver: &'a Receiver<T>,
}

/// As [`Iter`], but it owns its receiver. Choose it to return a channel as an iterator.
///
/// ```
/// # use spinpark_channel as channel;
/// fn squares() -> impl Iterator<Item = u32> {
///     let (sender, receiver) = channel::bounded(1);
///     std::thread::spawn(move || (1..).try_for_each(|number| sender.send(number * number)));
///     receiver.into_iter()
/// }
/// assert!(squares().take(3).eq([1, 4, 9]));
/// ```
pub struct IntoIter<T> {
    receiver: Receiver<T>,
    caller: Caller,
}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Iter<'a, T> {
        Iter {
            receiver: self,
            caller: Caller::here(Kind::ChannelRecv),
        }
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    #[track_caller]
    fn into_iter(self) -> IntoIter<T> {
        IntoIter {
            receiver: self,
            caller: Caller::here(Kind::ChannelRecv),
        }
    }
}

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_as(self.caller, || None).ok()
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.try_recv().ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.receiver.recv_as(self.caller, || None).ok()
    }
}

impl<T> FusedIterator for Iter<'_, T> {}
impl<T> FusedIterator for IntoIter<T> {}

impl<T> fmt::Debug for Iter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for TryIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TryIter").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for IntoIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").finish_non_exhaustive()
    }
}
