//! A seeded stress runner over all of spinpark's primitives, for Linux.
//!
//! A run is a series of short *phases*. Each picks how crowded the process is, its tokio runtimes,
//! and what disturbs it. Within a phase one or more *lanes* play *episodes*: a fresh primitive, and
//! some threads and tasks (*actors*) that each take a fixed number of steps on it.
//!
//! Traffic hides a lost wake-up, because the next operation makes up for it. So actors stop after
//! every few steps until all have caught up, and a waiter that was left asleep stops the whole run.
//!
//! The seed fixes the plan of each phase and each actor's choices. It cannot fix the OS's schedule,
//! so a failure may take several runs to come back.

#[cfg(target_os = "linux")]
mod runner;

#[cfg(target_os = "linux")]
fn main() {
    runner::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the stress runner needs Linux");
    std::process::exit(2);
}
