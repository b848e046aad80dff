//! The vectors of each SIMD level, and the dispatch to them.
//!
//! A vector holds one, two or four *rows* of a tile. A row is one atom of the cluster with the four atoms of the quad.
//! Whatever a [`Kernel`] calls with vectors must be inlined into it, or it loses the level's instructions.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_mm256_rsqrt_ps, _mm512_rsqrt14_pd, _mm512_rsqrt14_ps};

use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512, f32x16};
use fearless_simd::{Level, SimdFloatElement, f32x4, f32x8, f64x4, f64x8};
use nearkin_kernels::Real;

use crate::layout::QUAD;

pub(super) type Row<T> = [T; QUAD];
pub(super) type Mask<T, L> = <<L as Lanes<T>>::Vector as SimdBase<<L as Lanes<T>>::Simd>>::Mask;

/// A loop that is compiled for each level.
pub(crate) trait Kernel<T: Scalar> {
    type Output;

    fn run<L: Lanes<T>>(self, lanes: L) -> Self::Output;
}

/// A scalar that has vectors.
pub(crate) trait Scalar: Real + SimdFloatElement {
    /// A lane for each cluster of a super-cluster.
    type Eight<S: Simd>: SimdFloat<S, Element = Self>;

    /// The number that has these as its lowest bits.
    fn with_bits(bits: u32) -> Self;

    fn dispatch<K: Kernel<Self>>(level: Level, kernel: K) -> K::Output;
}

macro_rules! scalar {
    ($real:ty, $eight:ident) => {
        impl Scalar for $real {
            type Eight<S: Simd> = $eight<S>;

            #[inline(always)]
            fn with_bits(bits: u32) -> Self {
                <$real>::from_bits(bits.into())
            }

            fn dispatch<K: Kernel<Self>>(level: Level, kernel: K) -> K::Output {
                // SSE4.2 adds nothing that these loops need, so it gets no copy of them.
                #[cfg(target_arch = "x86_64")]
                match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
                    (Some(simd), ..) => simd.vectorize(#[inline(always)] || kernel.run(simd)),
                    (_, Some(simd), _) => simd.vectorize(#[inline(always)] || kernel.run(simd)),
                    (.., Some(simd)) => simd.vectorize(#[inline(always)] || kernel.run(OneRow(simd))),
                    _ => unreachable!("every x86-64 CPU has SSE2"),
                }
                #[cfg(not(target_arch = "x86_64"))]
                fearless_simd::dispatch!(level, simd => kernel.run(OneRow(simd)))
            }
        }
    };
}

scalar!(f32, f32x8);
scalar!(f64, f64x8);

/// A vector at any address. Unlike a copy between slices, its loads and stores stay cheap under debug assertions.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<V>(V);

/// A SIMD level, with its vectors of `T`.
pub(crate) trait Lanes<T: Scalar>: Copy {
    type Simd: Simd;
    type Vector: SimdFloat<Self::Simd, Element = T>;
    const ROWS: usize = Self::Vector::LEN / QUAD;

    fn simd(self) -> Self::Simd;

    /// The same values in every row.
    fn repeat(self, row: &Row<T>) -> Self::Vector;

    /// Adds all the rows of `vector` to `sum`.
    fn add_rows(self, vector: Self::Vector, sum: &mut Row<T>);

    /// The CPU's estimate of one over the root, where refining that is faster than dividing. It has at least 12 bits in
    /// float32, and 14 in float64.
    fn rough_inverse_root(self, square: Self::Vector) -> Option<Self::Vector>;

    #[inline(always)]
    fn splat(self, value: f64) -> Self::Vector {
        Self::Vector::splat(self.simd(), T::from_f64(value))
    }

    /// The rows from `first` on.
    #[inline(always)]
    fn load(self, rows: &[Row<T>], first: usize) -> Self::Vector {
        const { assert!(size_of::<Self::Vector>() == Self::ROWS * size_of::<Row<T>>()) };
        // SAFETY: a vector is just its lanes, in order, and a token of no size, of which `self` has one.
        unsafe { (*rows[first..first + Self::ROWS].as_ptr().cast::<Unaligned<Self::Vector>>()).0 }
    }

    #[inline(always)]
    fn store(self, vector: Self::Vector, rows: &mut [Row<T>], first: usize) {
        const { assert!(size_of::<Self::Vector>() == Self::ROWS * size_of::<Row<T>>()) };
        // SAFETY: a vector is just its lanes, in order.
        unsafe { *rows[first..first + Self::ROWS].as_mut_ptr().cast::<Unaligned<Self::Vector>>() = Unaligned(vector) }
    }

    /// Two over the root, to a few units in the last place. Newton's step gives that with one product fewer.
    #[inline(always)]
    fn two_over_root(self, square: Self::Vector) -> Self::Vector {
        let Some(mut root) = self.rough_inverse_root(square) else { return self.splat(2.0) / square.sqrt() };
        if size_of::<T>() == 8 {
            root = root.mul_add((square * self.splat(-0.5) * root).mul_add(root, self.splat(0.5)), root);
        }
        root * (-(square * root)).mul_add(root, self.splat(3.0))
    }
}

/// Any level, with a row in each vector.
#[derive(Clone, Copy)]
struct OneRow<S>(S);

macro_rules! lanes {
    (
        impl$(<$generic:ident>)? for $level:ty as $simd:ty, $real:ty, $row:ident => $vector:ident;
        simd: |$this:ident| $token:expr,
        repeat: |$one:ident| $repeat:expr,
        fold: |$all:ident| $fold:expr,
        estimate: |$square:pat_param| $estimate:expr,
    ) => {
        impl$(<$generic: Simd>)? Lanes<$real> for $level {
            type Simd = $simd;
            type Vector = $vector<$simd>;

            #[inline(always)]
            fn simd(self) -> $simd {
                let $this = self;
                $token
            }

            #[inline(always)]
            fn repeat(self, row: &Row<$real>) -> Self::Vector {
                let $one = $row::load_array_ref(Lanes::<$real>::simd(self), row);
                $repeat
            }

            #[inline(always)]
            fn add_rows(self, $all: Self::Vector, sum: &mut Row<$real>) {
                ($row::load_array_ref(Lanes::<$real>::simd(self), sum) + $fold).store_array(sum);
            }

            #[inline(always)]
            fn rough_inverse_root(self, $square: Self::Vector) -> Option<Self::Vector> {
                $estimate
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn add_halves<S: Simd, V: SimdSplit<S>>(vector: V) -> V::Split {
    let (low, high) = vector.split();
    low + high
}

lanes! {
    impl<S> for OneRow<S> as S, f32, f32x4 => f32x4;
    simd: |level| level.0,
    repeat: |row| row,
    fold: |rows| rows,
    estimate: |_| None,
}

lanes! {
    impl<S> for OneRow<S> as S, f64, f64x4 => f64x4;
    simd: |level| level.0,
    repeat: |row| row,
    fold: |rows| rows,
    estimate: |_| None,
}

#[cfg(target_arch = "x86_64")]
lanes! {
    impl for Avx2 as Avx2, f32, f32x4 => f32x8;
    simd: |level| level,
    repeat: |row| row.combine(row),
    fold: |rows| add_halves(rows),
    // SAFETY: the vector's token proves that the CPU has AVX2.
    estimate: |square| Some(unsafe { _mm256_rsqrt_ps(square.into()) }.simd_into(square.simd)),
}

#[cfg(target_arch = "x86_64")]
lanes! {
    impl for Avx2 as Avx2, f64, f64x4 => f64x4;
    simd: |level| level,
    repeat: |row| row,
    fold: |rows| rows,
    estimate: |_| None,
}

#[cfg(target_arch = "x86_64")]
lanes! {
    impl for Avx512 as Avx512, f32, f32x4 => f32x16;
    simd: |level| level,
    repeat: |row| f32x16::block_splat(row),
    fold: |rows| add_halves(add_halves(rows)),
    // SAFETY: the vector's token proves that the CPU has AVX-512.
    estimate: |square| Some(unsafe { _mm512_rsqrt14_ps(square.into()) }.simd_into(square.simd)),
}

#[cfg(target_arch = "x86_64")]
lanes! {
    impl for Avx512 as Avx512, f64, f64x4 => f64x8;
    simd: |level| level,
    repeat: |row| row.combine(row),
    fold: |rows| add_halves(rows),
    // SAFETY: the vector's token proves that the CPU has AVX-512.
    estimate: |square| Some(unsafe { _mm512_rsqrt14_pd(square.into()) }.simd_into(square.simd)),
}

/// The squared length, fused as on the GPU where the level can.
#[inline(always)]
pub(super) fn length2<S: Simd, V: SimdFloat<S>>([x, y, z]: [V; 3]) -> V {
    z.mul_add(z, y.mul_add(y, x * x))
}

/// Starts to bring an element into the second-level cache. Any index will do.
#[inline(always)]
pub(super) fn prefetch<V>(values: &[V], index: usize) {
    let _address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
