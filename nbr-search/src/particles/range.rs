//! The range of the distances that a query's arithmetic can hold. One beyond it is refused only where a query meets it.
//!
//! Where a radius is beyond that range, the float32 tests decide no pair, and the pair formula looks at each one.

use nearkin_kernels::Real;
use nearkin_kernels::source::shared;
use nearkin_sfc::space::{longest_length, shortest_length};

shared! {
    pub(crate) header RANGE = "nearkin-nbr-search/particles/range.rs", [];

    /// The range of the pair formula.
    pub(crate) const SHORTEST: f64 = shortest_length::<f64>();
    pub(crate) const LONGEST: f64 = longest_length::<f64>();
    /// It brings a vector whose square overflows into that range.
    pub(crate) const SHRINK: f64 = 1e-180;
    const TINY_IN_FLOAT32: f64 = 2.0 * shortest_length::<f32>() / f32::EPSILON as f64;
    const TINY_IN_FLOAT64: f64 = 2.0 * SHORTEST / f64::EPSILON;
}

/// The longest distance that the formula gives and a `T` stores.
pub(crate) const fn longest_stored<T>() -> f64 {
    if size_of::<T>() == 4 { 3.4e38 } else { LONGEST }
}

/// Whether a coordinate is so near zero that its difference from another may be too short to square in `T`.
#[inline(always)]
pub(crate) fn is_tiny<T: Real>(coordinate: T) -> bool {
    (coordinate != T::zero())
        & (coordinate.abs() < T::from_f64(if size_of::<T>() == 4 { TINY_IN_FLOAT32 } else { TINY_IN_FLOAT64 }))
}

/// Lengths under this may underflow, and those over its inverse may overflow, in `T` or in the pair formula.
#[inline(always)]
pub(crate) const fn tiny_length<T>() -> f64 {
    power_of_two(if size_of::<T>() == 4 { -120 } else { -500 })
}

#[inline(always)]
pub(crate) fn huge_length<T: Real>() -> T {
    T::from_f64(1.0 / tiny_length::<T>())
}

pub(crate) const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
