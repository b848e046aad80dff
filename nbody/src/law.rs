//! The laws of softening, as the loops tell them apart.
//!
//! A particle's softening is stored in the form that makes a pair's cheapest to find: the square of its length where a
//! pair takes the larger, and half its length where a pair takes the mean. Both ascend with the length.

use nearkin_kernels::Real;

use crate::Combine;

/// A spline is as deep as Plummer's law with this share of its squared length.
pub(crate) const PLUMMER_PER_SPLINE2: f64 = 1.0 / (2.8 * 2.8);

/// Mirrors `law.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Law {
    /// One length for all, which may be zero. Under the others each particle has a softening, even if all are the same.
    Plummer,
    PlummerLarger,
    PlummerMean,
    SplineLarger,
    SplineMean,
}

impl Law {
    pub fn for_each(is_spline: bool, combine: Combine) -> Self {
        match (is_spline, combine) {
            (false, Combine::Larger) => Self::PlummerLarger,
            (false, Combine::Mean) => Self::PlummerMean,
            (true, Combine::Larger) => Self::SplineLarger,
            (true, Combine::Mean) => Self::SplineMean,
        }
    }

    #[inline(always)]
    pub fn is_spline(self) -> bool {
        matches!(self, Self::SplineLarger | Self::SplineMean)
    }

    #[inline(always)]
    pub fn is_mean(self) -> bool {
        matches!(self, Self::PlummerMean | Self::SplineMean)
    }

    /// The stored form of a length. It is zero rather than short of digits.
    #[inline(always)]
    pub fn stored<T: Real>(self, length: f64) -> T {
        let stored = T::from_f64(if self.is_mean() { 0.5 * length } else { length * length });
        if stored.is_normal() { stored } else { T::zero() }
    }

    /// The squared length of a pair with these stored softenings.
    #[inline(always)]
    pub fn pair2(self, a: f64, b: f64) -> f64 {
        match self.is_mean() {
            true => (a + b) * (a + b),
            false if a > b => a,
            false => b,
        }
    }
}
