//! spinpark's channel, for threads and tasks.
