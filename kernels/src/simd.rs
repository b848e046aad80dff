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

/// The usual name of [`simd_level`].
pub(crate) fn level_name() -> &'static str {
    let level = simd_level();
    let names = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        (level.as_avx512().map(|_| "AVX-512"))
            .or(level.as_avx2().map(|_| "AVX2"))
            .or(level.as_sse4_2().map(|_| "SSE4.2"))
            .or(level.as_sse2().map(|_| "SSE2")),
        #[cfg(target_arch = "aarch64")]
        level.as_neon().map(|_| "Neon"),
        level.is_fallback().then_some("scalar"),
    ];
    names.into_iter().flatten().next().unwrap_or("unknown")
}
