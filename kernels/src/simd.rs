//! The SIMD level of the CPU paths.

use std::cell::Cell;

use fearless_simd::Level;

thread_local! {
    static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `work` with the calling thread's calls at this SIMD level, so that tests can reach each one.
pub fn with_simd_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    let before = LEVEL.replace(Some(level));
    let result = work();
    LEVEL.set(before);
    result
}

/// The level for a call from this thread. Read it before the work goes to other threads.
pub fn simd_level() -> Level {
    LEVEL.get().unwrap_or_else(Level::new)
}
