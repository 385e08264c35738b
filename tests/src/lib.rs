//! The tests that rustdoc runs: the README's example, and code that must not compile.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("misuse.md")]
mod misuse {}
