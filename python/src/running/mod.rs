//! Where and how a call runs.

mod interrupt;
pub mod runner;
mod threads;
