//! The SIMD level, the vectors of each scalar type, and the reciprocal square root.

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement};
use nearkin_kernels::Real;

/// The lanes of the widest vector.
pub(super) const MOST_LANES: usize = 16;

/// A scalar that has vectors.
pub(crate) trait Scalar: Real + SimdFloatElement {}

impl Scalar for f32 {}
impl Scalar for f64 {}

/// The widest vector of `T` at the level `S`.
pub(super) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

thread_local! {
    static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

/// Runs `work` with the calling thread's gravity at this SIMD level, so that tests can reach each one.
pub fn with_simd_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    let before = LEVEL.replace(Some(level));
    let result = work();
    LEVEL.set(before);
    result
}

/// The level for a call from this thread.
pub(super) fn level() -> Level {
    LEVEL.get().unwrap_or_else(Level::new)
}

/// As `fearless_simd::dispatch!`, with one copy of the code fewer: SSE4.2 adds nothing that these loops need.
macro_rules! dispatch {
    ($level:expr, $simd:ident => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        match ($level.as_avx512(), $level.as_avx2(), $level.as_sse2()) {
            (Some($simd), ..) => dispatch!(@with $simd => $work),
            (_, Some($simd), _) => dispatch!(@with $simd => $work),
            (.., Some($simd)) => dispatch!(@with $simd => $work),
            _ => unreachable!("every x86-64 CPU has SSE2"),
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!($level, $simd => $work)
    }};
    (@with $simd:ident => $work:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $work)
    };
}
pub(super) use dispatch;

#[inline(always)]
pub(super) fn splat<S: Simd, T: Scalar>(simd: S, value: f64) -> Vector<S, T> {
    Vector::<S, T>::splat(simd, T::from_f64(value))
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub(super) fn load<S: Simd, T: Scalar>(simd: S, values: &[T], at: usize) -> Vector<S, T> {
    Vector::<S, T>::from_slice(simd, &values[at..at + Vector::<S, T>::LEN])
}

#[inline(always)]
pub(super) fn store<S: Simd, T: Scalar>(vector: Vector<S, T>, values: &mut [T], at: usize) {
    vector.store_slice(&mut values[at..at + Vector::<S, T>::LEN]);
}

/// One over the square root, to within two units in the last place. It is not finite at zero.
#[inline(always)]
pub(super) fn inverse_root<S: Simd, T: Scalar>(simd: S, square: Vector<S, T>) -> Vector<S, T> {
    let Some(mut root) = rough_inverse_root::<S, T>(simd, square) else {
        return splat::<S, T>(simd, 1.0) / square.sqrt();
    };
    // Each of Newton's steps doubles the number of right bits.
    let (half, minus_half_square) = (splat::<S, T>(simd, 0.5), square * T::from_f64(-0.5));
    root = root.mul_add((minus_half_square * root).mul_add(root, half), root);
    if size_of::<T>() == 8 {
        root = root.mul_add((minus_half_square * root).mul_add(root, half), root);
    }
    root
}

/// The CPU's estimate, where it has one and refining that is faster than dividing: 12 bits with AVX2, else 14.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn rough_inverse_root<S: Simd, T: Scalar>(simd: S, square: Vector<S, T>) -> Option<Vector<S, T>> {
    use std::arch::x86_64::*;

    let mut root = square;
    let (from, to) = (square.as_slice().as_ptr(), root.as_mut_slice().as_mut_ptr());
    // SAFETY: the token proves that the CPU has its level's instructions, and each arm reads and writes exactly the
    // lanes that it has matched.
    unsafe {
        match (simd.level(), size_of::<T>(), Vector::<S, T>::LEN) {
            (Level::Avx512(_), 4, 16) => _mm512_storeu_ps(to.cast(), _mm512_rsqrt14_ps(_mm512_loadu_ps(from.cast()))),
            (Level::Avx512(_), 8, 8) => _mm512_storeu_pd(to.cast(), _mm512_rsqrt14_pd(_mm512_loadu_pd(from.cast()))),
            (Level::Avx2(_), 4, 8) => _mm256_storeu_ps(to.cast(), _mm256_rsqrt_ps(_mm256_loadu_ps(from.cast()))),
            _ => return None,
        }
    }
    Some(root)
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn rough_inverse_root<S: Simd, T: Scalar>(_: S, _: Vector<S, T>) -> Option<Vector<S, T>> {
    None
}
