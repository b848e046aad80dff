//! The dispatch on the SIMD level, the vectors of each scalar type, and the reciprocal square root.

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

/// A vector at any address. Unlike a copy between slices, its loads and stores stay cheap under debug assertions.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<V>(V);

/// The vector that starts at `values[at]`.
#[inline(always)]
pub(super) fn load<S: Simd, T: Scalar>(_: S, values: &[T], at: usize) -> Vector<S, T> {
    const { assert!(size_of::<Vector<S, T>>() == Vector::<S, T>::LEN * size_of::<T>()) };
    let lanes = &values[at..at + Vector::<S, T>::LEN];
    // SAFETY: a vector is just its lanes, in order, and a token of no size, which the caller has shown one of.
    unsafe { (*lanes.as_ptr().cast::<Unaligned<Vector<S, T>>>()).0 }
}

#[inline(always)]
pub(super) fn store<S: Simd, T: Scalar>(vector: Vector<S, T>, values: &mut [T], at: usize) {
    const { assert!(size_of::<Vector<S, T>>() == Vector::<S, T>::LEN * size_of::<T>()) };
    let lanes = &mut values[at..at + Vector::<S, T>::LEN];
    // SAFETY: a vector is just its lanes, in order.
    unsafe { *lanes.as_mut_ptr().cast::<Unaligned<Vector<S, T>>>() = Unaligned(vector) }
}

/// One over the square root, and the cube of that, to a few units in the last place. They are not finite at zero.
#[inline(always)]
pub(super) fn inverse_root<S: Simd, T: Scalar>(simd: S, square: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
    let Some(mut root) = rough_inverse_root::<S, T>(simd, square) else {
        let root = splat::<S, T>(simd, 1.0) / square.sqrt();
        return (root, root * root * root);
    };
    // Each of Newton's steps doubles the number of right bits. The last is taken for the cube directly.
    if size_of::<T>() == 8 {
        root = root.mul_add((square * T::from_f64(-0.5) * root).mul_add(root, T::from_f64(0.5)), root);
    }
    let root2 = root * root;
    let correction = (square * T::from_f64(-1.5)).mul_add(root2, T::from_f64(2.5));
    (root * correction.mul_add(T::from_f64(1.0 / 3.0), T::from_f64(2.0 / 3.0)), root * root2 * correction)
}

/// The CPU's estimate, where it has one and refining that is faster than dividing: 12 bits with AVX2, else 14.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn rough_inverse_root<S: Simd, T: Scalar>(simd: S, square: Vector<S, T>) -> Option<Vector<S, T>> {
    use std::arch::x86_64::*;

    let mut root = square;
    let lanes = &raw mut root;
    // SAFETY: the token proves that the CPU has its level's instructions. Each arm treats the vector as the register
    // of the same lanes, which is how it is laid out and aligned.
    unsafe {
        match (simd.level(), size_of::<T>(), size_of_val(&square), align_of_val(&square)) {
            (Level::Avx512(_), 4, 64, 64) => *lanes.cast() = _mm512_rsqrt14_ps(*lanes.cast()),
            (Level::Avx512(_), 8, 64, 64) => *lanes.cast() = _mm512_rsqrt14_pd(*lanes.cast()),
            (Level::Avx2(_), 4, 32, 32) => *lanes.cast() = _mm256_rsqrt_ps(*lanes.cast()),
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
