//! Axis-aligned boxes, and the grid of cells that keys lay over one.

use std::array::from_fn;

use nearkin_kernels::{Cause, Real, Result};
use num_traits::AsPrimitive;

use super::key::Key;
use crate::space::vector::pad;

/// An axis-aligned box in `D` dimensions, faces included. It may be flat, or a single point.
///
/// Keys divide the cube that starts at `lo` and has the box's longest side, so that cells are cubes too.
/// A side that is not zero counts as at least `2 / f64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds<const D: usize> {
    lo: [f64; D],
    hi: [f64; D],
}

impl<const D: usize> Bounds<D> {
    /// The box between two corners. It is an error unless they are finite, with `lo <= hi` on each axis.
    pub fn new(lo: [f64; D], hi: [f64; D]) -> Result<Self> {
        if (0..D).all(|axis| lo[axis].is_finite() && hi[axis].is_finite() && lo[axis] <= hi[axis]) {
            return Ok(Self { lo, hi });
        }
        let message = format!("the bounds from {lo:?} to {hi:?} are not a box; give finite corners with lo <= hi");
        Err(Cause::OutOfRange.error("bounds", message))
    }

    /// The box of the first `D` axes, or the origin if the corners are out of order, as those of no particles are.
    pub(crate) fn from_corners(lo: [f64; 3], hi: [f64; 3]) -> Self {
        // Adding zero turns -0 into +0, which minima and maxima otherwise pick by chance.
        let corner = |corner: [f64; 3]| from_fn(|axis| if lo[0] <= hi[0] { corner[axis] + 0.0 } else { 0.0 });
        Self { lo: corner(lo), hi: corner(hi) }
    }

    /// The lowest corner.
    pub fn lo(&self) -> [f64; D] {
        self.lo
    }

    /// The highest corner.
    pub fn hi(&self) -> [f64; D] {
        self.hi
    }

    /// The side of the cube that keys divide.
    pub fn longest_side(&self) -> f64 {
        (0..D).map(|axis| self.hi[axis] - self.lo[axis]).fold(0.0, f64::max)
    }

    /// The smallest box around both.
    pub fn union(&self, other: &Self) -> Self {
        Self { lo: from_fn(|k| self.lo[k].min(other.lo[k])), hi: from_fn(|k| self.hi[k].max(other.hi[k])) }
    }

    pub(crate) fn grid(&self) -> CellGrid {
        CellGrid::new(pad(self.lo), pad(self.hi))
    }
}

/// Maps positions to cells. Keys depend on every operation, here and in `cuda/curve/key.cuh`, so none may change.
///
/// It works with halves, which cannot overflow even when the box spans all of float64.
#[derive(Clone, Copy, Debug)]
pub struct CellGrid {
    half_lo: [f64; 3],
    half_side: f64,
    inverse: f64,
}

impl CellGrid {
    /// The grid over a box.
    pub fn new(lo: [f64; 3], hi: [f64; 3]) -> Self {
        let half_side = (0..3).map(|axis| hi[axis] * 0.5 - lo[axis] * 0.5).fold(0.0, f64::max);
        let inverse = if half_side > 0.0 { (1.0 / half_side).min(f64::MAX) } else { 0.0 };
        // Where the inverse is capped, the cells divide a larger cube.
        let half_side = if inverse == f64::MAX { 1.0 / inverse } else { half_side };
        Self { half_lo: lo.map(|x| x * 0.5), half_side, inverse }
    }

    /// The finest cell that holds `position`, or the nearest one.
    #[inline(always)]
    pub fn cell<T: Real, K: Key, const D: usize>(&self, position: [T; 3]) -> [K; D] {
        from_fn(|axis| self.cell_along(axis, position[axis].into(), K::levels(D)))
    }

    /// One coordinate of [`CellGrid::cell`], for keys of `levels` digits. `C` has more bits than that.
    #[inline(always)]
    pub(crate) fn cell_along<C: Key>(&self, axis: usize, x: f64, levels: u32) -> C {
        let cells = C::one() << levels as usize;
        let scaled = (x * 0.5 - self.half_lo[axis]) * self.inverse * AsPrimitive::<f64>::as_(cells);
        if levels > 31 {
            return C::from_f64(scaled).min(cells - C::one());
        }
        // The same in three instructions that vectorize, which a saturating cast does not.
        let last: f64 = (cells - C::one()).as_();
        let scaled = if scaled > 0.0 { scaled } else { 0.0 };
        let scaled = if scaled < last { scaled } else { last };
        // SAFETY: the comparisons leave a value in 0..2^31, even from NaN.
        (unsafe { scaled.to_int_unchecked::<i32>() } as u32).into()
    }

    /// The coordinate at `fraction` of the cube's side, kept finite.
    pub(crate) fn coordinate(&self, axis: usize, fraction: f64) -> f64 {
        ((self.half_lo[axis] + fraction * self.half_side) * 2.0).min(f64::MAX)
    }
}
