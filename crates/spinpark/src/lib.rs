//! Locks, channels and a blocking pool that spin, then park, and tune themselves for each call site.
