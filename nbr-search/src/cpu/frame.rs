//! The float32 tests of one group of targets. Mirrors `frame.cuh`, which derives the bounds that make them exact.
//!
//! Where the CPU has no fused multiply-add, each of the three products in t is rounded too. They sum to at most
//! 2HV, which is within the eighth `(H + V)^2` that the band has to spare.

use std::array::from_fn;
use std::ops::{Add, Mul};

use bytemuck::{cast, cast_ref, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8};
use nearkin_kernels::Real;
use nearkin_octree::layout::NodeBox;

use super::cull::transpose;

pub(super) const ROUNDING: f32 = f32::EPSILON / 2.0;
const CULL_MARGIN: f32 = 32.0 * ROUNDING;
pub(super) const HUGE_SCALED: f32 = (1_u64 << 60) as f32;

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Lengths under this may underflow, and those over its inverse may overflow, in `T` or in the pair formula.
#[inline(always)]
pub(super) const fn tiny_length<T>() -> f64 {
    power_of_two(if size_of::<T>() == 4 { -120 } else { -500 })
}

#[inline(always)]
fn huge_length<T: Real>() -> T {
    T::from_f64(1.0 / tiny_length::<T>())
}

/// As `max` for numbers, in one instruction.
#[inline(always)]
pub(super) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The lowest and the highest corner of a box.
pub(super) type Corners<T> = [[T; 3]; 2];

/// Tests the gap between boxes against one radius, at any scale.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reach<T> {
    inverse: T,
}

impl<T: Real> Reach<T> {
    #[inline(always)]
    pub fn new(radius: T) -> Self {
        Self { inverse: if radius < huge_length() { radius.recip() } else { T::zero() } }
    }

    #[inline(always)]
    pub fn spans(self, [lo, hi]: Corners<T>, [other_lo, other_hi]: Corners<T>) -> bool {
        let gap = |k: usize| larger(larger(lo[k] - other_hi[k], other_lo[k] - hi[k]), T::zero()) * self.inverse;
        let is_beyond = gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2) > T::from_f64(1.0 + f64::from(CULL_MARGIN));
        !is_beyond // true for NaN, which is an infinite gap and radius
    }

    /// [`Self::spans`] for eight nodes, as a bit for each.
    #[inline(always)]
    pub fn spans_eight<S: Simd>(self, simd: S, corners: &Corners<T>, nodes: &[NodeBox<T>; 8]) -> u32 {
        if size_of::<T>() == 4 {
            spans_lanes::<S, f32x8<S>>(
                simd,
                cast(self.inverse),
                *cast_ref(corners),
                cast_slice(nodes),
                1.0 + CULL_MARGIN,
            )
        } else {
            let limit = 1.0 + f64::from(CULL_MARGIN);
            spans_lanes::<S, f64x8<S>>(simd, cast(self.inverse), *cast_ref(corners), cast_slice(nodes), limit)
        }
    }
}

/// Which of a vector's worth of boxes have a squared gap from another, in radii, that is not over `limit`.
#[inline(always)]
fn spans_lanes<S: Simd, V: SimdFloat<S>>(
    simd: S,
    inverse: V::Element,
    [lo, hi]: Corners<V::Element>,
    boxes: &[V::Element],
    limit: V::Element,
) -> u32 {
    let (first, second) = (transpose::<S, V>(simd, boxes), transpose::<S, V>(simd, &boxes[4 * V::LEN..]));
    let zero = V::splat(simd, V::Element::default());
    let mut square = zero;
    for k in 0..3 {
        let (other_lo, other_hi) = first[k].deinterleave(second[k]);
        let gap = (V::splat(simd, lo[k]) - other_hi).max(other_lo - hi[k]).max(zero) * inverse;
        square = gap.mul_add(gap, square);
    }
    (!square.simd_gt(limit)).to_bitmask() as u32
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame<T> {
    pub center: [T; 3],
    pub scale: T,
    pub half_extent: [f32; 3],
    half_diagonal: f32,
    pub may_overflow: bool,
}

impl<T: Real> Frame<T> {
    /// For targets in a box whose own radii are at most `radius`.
    #[inline(always)]
    pub fn new([lo, hi]: Corners<T>, radius: T) -> Self {
        let center: [T; 3] = from_fn(|k| lo[k] * T::from_f64(0.5) + hi[k] * T::from_f64(0.5));
        let half: [T; 3] = from_fn(|k| larger(hi[k] - center[k], center[k] - lo[k]));
        let size = half.into_iter().fold(larger(radius, T::from_f64(tiny_length::<T>())), larger);
        let exponent = (size.min(huge_length()).into().to_bits() >> 52) as i64 - 1023;
        let scale = T::from_f64(power_of_two(-exponent));
        let half_extent = half.map(|half| (half * scale).into() as f32);
        let half_diagonal = half_extent.iter().map(|half| half * half).sum::<f32>().sqrt();
        Self { center, scale, half_extent, half_diagonal, may_overflow: size >= huge_length() }
    }

    #[inline(always)]
    pub fn local(&self, coordinate: T, origin: T) -> f32 {
        ((coordinate - origin) * self.scale).into() as f32
    }

    #[inline(always)]
    pub fn scaled(&self, length: T) -> f32 {
        let result = (length * self.scale).into() as f32;
        if (length < huge_length()) & (result < HUGE_SCALED) & !self.may_overflow { result } else { f32::INFINITY }
    }

    /// How far from the box a candidate can be and still be within the scaled `radius` of a target.
    /// Its square never underflows, however small `radius` is beside the one that set the scale.
    #[inline(always)]
    pub fn cull_radius<R: Add<f32, Output = R> + Mul<f32, Output = R>>(&self, radius: R, slack: f32) -> R {
        (radius + slack) * (1.0 + CULL_MARGIN) + (self.half_diagonal * CULL_MARGIN + 1.0 / HUGE_SCALED)
    }

    #[inline(always)]
    pub fn band(&self, radius: f32, slack: f32) -> f32 {
        let span = 2.0 * self.half_diagonal + self.cull_radius(radius, slack);
        let moved = 2.0 * ROUNDING * span + slack;
        8.0 * ROUNDING * (span * span + radius * radius) + moved * (2.0 * radius + moved)
    }

    /// p, where sources have radii.
    #[inline(always)]
    pub fn displacement(&self, slack: f32) -> f32 {
        4.0 * ROUNDING * self.half_diagonal + slack + 1.0 / HUGE_SCALED
    }
}
