//! spinpark's blocking primitives: they spin, then park.
