//! The host where there are no cgroups, run-queue statistics or affinity masks to read.

use std::io;

use super::Signals;

pub(crate) struct Host;

impl Host {
    pub fn new() -> Self {
        Self
    }

    pub fn sample(&mut self, _with_idle_share: bool) -> Signals {
        Signals {
            cpus: super::assumed_cpus(),
            cpu_time: super::usage().map_or_else(Default::default, |usage| usage.cpu_time),
            ..Signals::default()
        }
    }
}

pub(crate) struct OwnThread;

impl OwnThread {
    pub fn mark() -> Self {
        Self
    }
}

pub(crate) fn pin_this_thread(_cpu: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
