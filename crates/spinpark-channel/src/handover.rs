//! How a send lends its message to the channel: as an `Option`, which is emptied if there is a place
//! for it. Passing it in and back by value would copy a large one at every call.

/// Why a send is not over, or has failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full,
    Disconnected,
}

#[inline]
pub(crate) fn take<T>(message: &mut Option<T>) -> T {
    message.take().expect("a send has a message")
}
