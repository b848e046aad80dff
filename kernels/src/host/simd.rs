//! The SIMD level of the CPU paths, the dispatch on it, and what its vectors lack.

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement};

pub use crate::dispatch;
use crate::source::Real;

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

/// A [`Real`] that has vectors: either of them. [`precompiled!`](crate::precompiled) leads from the one to the other.
pub trait Scalar: Real + SimdFloatElement {}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// As `fearless_simd::dispatch!`, with one copy of the code fewer: SSE4.2 adds nothing that our loops need. Whatever the
/// work calls with vectors must be inlined into it, or it loses the level's instructions.
///
/// The second form has other work for each of AVX-512, AVX2 and the narrower levels.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $work:expr) => {
        $crate::dispatch!($level, $simd => $work, $work, $work)
    };
    ($level:expr, $simd:ident => $avx512:expr, $avx2:expr, $narrow:expr) => {{
        #[cfg(target_arch = "x86_64")]
        match ($level.as_avx512(), $level.as_avx2(), $level.as_sse2()) {
            (Some($simd), ..) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $avx512),
            (_, Some($simd), _) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $avx2),
            (.., Some($simd)) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $narrow),
            _ => unreachable!("every x86-64 CPU has SSE2"),
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!($level, $simd => $narrow)
    }};
}

/// A vector at any address. Unlike a copy between slices, its loads and stores stay cheap under debug assertions.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<V>(V);

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(_: S, values: &[V::Element], at: usize) -> V {
    const { assert!(size_of::<V>() == V::LEN * size_of::<V::Element>()) };
    // SAFETY: a vector is just its lanes, in order, and a token of no size, which the caller has shown one of.
    unsafe { (*values[at..at + V::LEN].as_ptr().cast::<Unaligned<V>>()).0 }
}

/// Writes a vector from `values[at]` on.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], at: usize) {
    const { assert!(size_of::<V>() == V::LEN * size_of::<V::Element>()) };
    // SAFETY: a vector is just its lanes, in order.
    unsafe { *values[at..at + V::LEN].as_mut_ptr().cast::<Unaligned<V>>() = Unaligned(vector) }
}

/// The CPU's estimate of one over the root, where it has one and refining that is faster than dividing: 12 bits with
/// AVX2, and 14 with AVX-512.
#[inline(always)]
pub fn rough_inverse_root<S: Simd, V: SimdFloat<S>>(_simd: S, _square: V) -> Option<V> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm256_rsqrt_ps, _mm512_rsqrt14_pd, _mm512_rsqrt14_ps};

        let mut root = _square;
        let lanes = &raw mut root;
        // SAFETY: the token proves that the CPU has its level's instructions. Each arm treats the vector as the register
        // of the same lanes, which is how it is laid out and aligned.
        unsafe {
            match (_simd.level(), size_of::<V::Element>(), size_of::<V>(), align_of::<V>()) {
                (Level::Avx512(_), 4, 64, 64) => *lanes.cast() = _mm512_rsqrt14_ps(*lanes.cast()),
                (Level::Avx512(_), 8, 64, 64) => *lanes.cast() = _mm512_rsqrt14_pd(*lanes.cast()),
                (Level::Avx2(_), 4, 32, 32) => *lanes.cast() = _mm256_rsqrt_ps(*lanes.cast()),
                _ => return None,
            }
        }
        Some(root)
    }
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Starts to bring an element into the second-level cache. Any index will do.
#[inline(always)]
pub fn prefetch<V>(values: &[V], index: usize) {
    prefetch_address(values.as_ptr().wrapping_add(index));
}

#[inline(always)]
pub(super) fn prefetch_address<V>(_address: *const V) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
