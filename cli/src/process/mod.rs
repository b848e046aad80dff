//! Ends the process cleanly when memory runs out or a signal arrives.

pub mod memory;
#[cfg(unix)]
pub mod signals;
