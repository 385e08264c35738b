//! The scoreboard: spinpark beside its peers.

fn main() {}
