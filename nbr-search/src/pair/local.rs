//! The float32 tests of one group of targets. `local.cuh` derives the bounds that make them exact.
//!
//! Where the CPU has no fused multiply-add, each of the three products in t is rounded too. They sum to at most
//! 2HV, which is within the eighth `(H + V)^2` that the band has to spare.

use std::array::from_fn;
use std::ops::{Add, Mul};

use nearkin_kernels::Real;
use nearkin_kernels::source::shared;
use nearkin_sfc::space::{Corners, larger};

use crate::particles::range::{huge_length, power_of_two, tiny_length};

shared! {
    pub(crate) header ERROR_BOUNDS = "nearkin-nbr-search/pair/local.rs", [];

    pub(crate) const ROUNDING: f32 = f32::EPSILON / 2.0;
    /// Culling only has to err on the wide side, so it allows for 32 roundings without counting them.
    pub(crate) const CULL_MARGIN: f32 = 32.0 * ROUNDING;
    /// A scaled radius past this would overflow when squared.
    pub(crate) const HUGE_SCALED: f32 = (1_u64 << 60) as f32;
}

/// The centered and scaled coordinates of one group.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LocalCoords<T> {
    pub center: [T; 3],
    pub scale: T,
    pub half_extent: [f32; 3],
    half_diagonal: f32,
    pub may_overflow: bool,
}

impl<T: Real> LocalCoords<T> {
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
