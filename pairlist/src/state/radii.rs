//! The three radii, and what the rounding of stored positions leaves certain about a pair.

use nearkin_kernels::source::shared;
use nearkin_kernels::{Cause, Real, Result};

shared! {
    pub(crate) header RADII_HEADER = "nearkin-pairlist/state/radii.rs", [];

    /// In float32 and in float64: the relative margin that covers the rounding of a distance.
    const RADIUS_MARGINS: [f64; 2] = [1.0 / (1_u64 << 20) as f64, 1.0 / (1_u64 << 46) as f64];
    /// Below these, squares lose digits to underflow.
    const LEAST_SQUARES: [f64; 2] = [1e-30, 1e-290];
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Radii {
    pub cutoff: f64,
    pub inner: f64,
    pub outer: f64,
}

impl Radii {
    pub fn around(cutoff: f64) -> Self {
        Self { cutoff, inner: (1.05 * cutoff).min(f64::MAX), outer: (1.2 * cutoff).min(f64::MAX) }
    }

    pub fn check(&self) -> Result<()> {
        let named = [("cutoff", self.cutoff), ("inner radius", self.inner), ("outer radius", self.outer)];
        if let Some((name, radius)) = named.iter().find(|(_, radius)| !(radius.is_finite() && *radius >= 0.0)) {
            let argument = if *name == "cutoff" { "cutoff" } else { "radii" };
            return Err(Cause::OutOfRange
                .error(argument, format!("the {name} is {radius:?}; it must be finite, and not negative")));
        }
        match named.windows(2).find(|pair| pair[0].1 > pair[1].1) {
            Some([(lesser, least), (name, radius)]) => Err(Cause::Inconsistent.error(
                "radii",
                format!("the {name} is {radius:?}, below the {lesser} of {least:?}; give cutoff <= inner <= outer"),
            )),
            _ => Ok(()),
        }
    }
}

/// Bounds on a squared distance that was computed in `T` from stored positions. Between them the pair formula decides.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RadiusBounds<T> {
    /// Strictly below this, a pair is within the radius.
    pub sure: T,
    /// Strictly above this, it is not. It may be infinite.
    pub maybe: T,
}

impl<T: Real> RadiusBounds<T> {
    /// `slack` bounds the error of a vector before its last subtraction: see `ListState::slack`. That subtraction, the
    /// squares and their sum change a distance by under two epsilons.
    pub fn new(radius: f64, slack: f64) -> Self {
        let (relative, floor) = (RADIUS_MARGINS[size_of::<T>() / 8], LEAST_SQUARES[size_of::<T>() / 8]);
        let (near, far) = ((radius * (1.0 - relative) - slack).max(0.0), radius * (1.0 + relative) + slack);
        let sure = if near * near < floor { 0.0 } else { (near * near).min(T::max_value().into() / 4.0) };
        Self { sure: T::from_f64(sure), maybe: T::from_f64((far * far).max(floor)) }
    }
}
