//! The order of particles along a curve.

use nearkin_kernels::{Device, Result};
use nearkin_sfc::{self as typed, Curve};

use crate::dynamic::arguments::{Array, Output};
use crate::dynamic::dispatch::{ByDimensions, Precision, by_dimensions};

type Typed<const D: usize> = typed::CurveOrder<u64, D>;

/// A [`typed::CurveOrder`] with 64-bit keys.
#[derive(Debug)]
pub struct CurveOrder(ByDimensions<Typed<1>, Typed<2>, Typed<3>>);

impl CurveOrder {
    /// One for positions in these `dimensions`, of either precision.
    pub fn new(device: &Device, dimensions: usize, curve: Curve) -> Result<Self> {
        Ok(Self(by_dimensions!(new dimensions => Typed::new(device, curve))))
    }

    /// Gives the 32-bit indices of the particles, in curve order.
    pub fn sort(&mut self, positions: Array, out: Output) -> Result<()> {
        by_dimensions!(&mut self.0, order => {
            match positions.precision()? {
                Precision::F32 => order.sort::<f32>(positions.positions("positions")?)?,
                Precision::F64 => order.sort::<f64>(positions.positions("positions")?)?,
            }
            out.copy_from(order.order())
        })
    }
}
