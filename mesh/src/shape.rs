//! How a cell is divided into nodes, bins and tiles.

use nearkin_kernels::{Cause, Result};
use nearkin_sfc::space::length;

use crate::cell::Cell;

/// The longest line that a block's shared memory can transform.
const MOST_SIDE: u32 = 2048;
/// The lengths that the transforms have butterflies for, in the order of their use.
pub(crate) const RADICES: [u32; 4] = [4, 2, 3, 5];

shared! {
    pub(crate) header SHAPE_HEADER = "nearkin-mesh/shape.rs", [];

    /// A tile is so many nodes wide. That is at least the reach of a spline.
    pub(crate) const NARROW_TILE: u32 = 12;
    pub(crate) const WIDE_TILE: u32 = 16;
    /// A column of bins is so many nodes wide, on the first two axes.
    pub(crate) const COLUMN_WIDTH: u32 = 2;

    /// The nodes of a mesh along each vector of a cell.
    ///
    /// Points are sorted into *bins*, which form columns along the last vector. They are spread by *tiles*, of which
    /// each axis has an even number, so that every other one can write its nodes at once.
    #[derive(PartialEq, Eq)]
    pub struct Shape {
        pub(crate) sides: [u32; 3],
        pub(crate) tile_widths: [u32; 3],
        pub(crate) bins: [u32; 3],
    }
}

impl Shape {
    /// The least there is.
    pub const SMALLEST: Self = Self::of([2 * NARROW_TILE; 3], [NARROW_TILE; 3]);

    const fn of(sides: [u32; 3], tile_widths: [u32; 3]) -> Self {
        Self { sides, tile_widths, bins: [sides[0] / COLUMN_WIDTH, sides[1] / COLUMN_WIDTH, sides[2]] }
    }

    /// The smallest shape whose nodes are at most `spacing` apart along each vector.
    ///
    /// # Errors
    ///
    /// If a side would have over 2,048 nodes.
    pub fn with_spacing(cell: &Cell, spacing: f64) -> Result<Self> {
        let (mut sides, mut tile_widths) = ([0; 3], [0; 3]);
        for axis in 0..3 {
            let least = length(cell.vectors[axis]) / spacing;
            let fitting = |side: u32| {
                let width = [WIDE_TILE, NARROW_TILE].into_iter().find(|width| side.is_multiple_of(2 * width))?;
                (f64::from(side) >= least && spacing > 0.0 && radices(side).product::<u32>() == side)
                    .then_some((side, width))
            };
            (sides[axis], tile_widths[axis]) = (8..=MOST_SIDE).step_by(8).find_map(fitting).ok_or_else(|| {
                let rule = format!("a side has at most {MOST_SIDE}; use a larger spacing");
                Cause::OverLimit.error("spacing", format!("the mesh would be {least:.0} nodes long, and {rule}"))
            })?;
        }
        Ok(Self::of(sides, tile_widths))
    }

    /// The nodes along each vector.
    pub fn sides(&self) -> [usize; 3] {
        self.sides.map(|side| side as usize)
    }

    /// The bins along each vector. The last axis counts fastest.
    pub fn bins(&self) -> [usize; 3] {
        self.bins.map(|bins| bins as usize)
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.sides().iter().product()
    }

    /// The largest distance between nodes along a vector.
    pub fn spacing(&self, cell: &Cell) -> f64 {
        (0..3).map(|axis| length(cell.vectors[axis]) / f64::from(self.sides[axis])).fold(0.0, f64::max)
    }

    /// The tiles along each vector.
    pub(crate) fn tiles(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| (self.sides[axis] / self.tile_widths[axis]) as usize)
    }
}

/// The factors of `side` that are [`RADICES`], in their order.
pub(crate) fn radices(mut side: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        RADICES.into_iter().find(|&radix| side.is_multiple_of(radix)).inspect(|radix| side /= radix)
    })
}
