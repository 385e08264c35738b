//! What differs between platforms, and what the loom model replaces.
//!
//! Primitives take their atomics from here, so that the models run the code that ships.

std::cfg_select! {
    spinpark_loom => {
        pub mod model;
        mod model_atomic;
        use model as platform;
        pub use model::{UnsafeCell, now};
        pub(crate) use model::pause;

        /// Atomics with `const` constructors, tracked by loom.
        pub mod atomic {
            pub use super::model_atomic::*;
            pub use loom::sync::atomic::{Ordering, fence};
        }
    }
    _ => {
        #[cfg_attr(all(target_os = "linux", not(spinpark_portable)), path = "linux.rs")]
        #[cfg_attr(any(not(target_os = "linux"), spinpark_portable), path = "portable.rs")]
        mod platform;
        mod real;
        pub use real::{UnsafeCell, now};
        pub(crate) use real::pause;
        pub use std::sync::atomic;
    }
}

pub use platform::cpu;
pub(crate) use platform::{confined_to_one_cpu, sleep, wake};

/// A pair of fences of which one side is free and the other pays for both.
///
/// A [`light`](fence::light) fence and a [`heavy`](fence::heavy) one order accesses as two `SeqCst`
/// fences would. Two light ones order nothing.
pub mod fence {
    pub use super::platform::{
        fences_available as available, heavy_fence as heavy, light_fence as light,
    };
}
