//! The key of one cell or position, with no device: [`CellGrid`] finds the cell, and [`CurveTable`] its key.

pub(crate) mod bounds;
pub(crate) mod key;
pub(crate) mod table;

use std::array::from_fn;

use nearkin_kernels::{Cause, Header, Real, Result, header};

use self::bounds::Bounds;
pub use self::bounds::CellGrid;
use self::key::Key;
pub use self::table::CurveTable;
use self::table::STEPS;
use crate::space::vector::{VECTOR_HEADER, pad};

/// `nearkin-sfc/curve/key.cuh`: `CellGrid`, and `encode_key`, with which a kernel finds the key of a position.
pub const CURVE_HEADER: Header = header!("curve/key.cuh", STEPS, VECTOR_HEADER);

/// A space-filling curve. The keys of a cell or a position never change between releases.
///
/// On either curve, the first `level` digits of a key name the enclosing cell at that level, and a narrower key is
/// the leading digits of a wider one. In one dimension both curves are the cell's coordinate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Curve {
    /// Consecutive keys are cells that share a face, which gives the best locality.
    #[default]
    Hilbert,
    /// The coordinates' bits interleaved, with x lowest.
    Morton,
}

impl Curve {
    /// The curve's steps in `D` dimensions, which are built on first use.
    pub fn table<const D: usize>(self) -> CurveTable<D> {
        const { assert!(D >= 1 && D <= 3, "curves have 1 to 3 dimensions") };
        match self {
            Self::Hilbert => CurveTable::hilbert(),
            Self::Morton => CurveTable::morton(),
        }
    }

    /// The key of a finest cell. It is an error unless each coordinate is below `2^K::levels(D)`.
    pub fn encode<K: Key, const D: usize>(self, cell: [K; D]) -> Result<K> {
        let levels = K::levels(D);
        if cell.iter().any(|&coordinate| coordinate >> levels as usize != K::zero()) {
            return Err(Cause::OutOfRange.error(
                "cell",
                format!("the cell {cell:?} is out of range: coordinates must be below 2^{levels}; use a wider key"),
            ));
        }
        Ok(self.table().encode(cell))
    }

    /// The finest cell that has this key. It is an error unless the key is below `2^(D * K::levels(D))`.
    pub fn decode<K: Key, const D: usize>(self, key: K) -> Result<[K; D]> {
        let bits = D * K::levels(D) as usize;
        if key >> bits != K::zero() {
            let message = format!("the key {key} is out of range: in {D} dimensions it must be below 2^{bits}");
            return Err(Cause::OutOfRange.error("key", message));
        }
        Ok(self.table().decode(key))
    }

    /// The key of the finest cell that holds `position`; outside the cube of `bounds`, that of the nearest cell.
    /// It is an error if a coordinate is not finite.
    pub fn key<K: Key, T: Real, const D: usize>(self, position: [T; D], bounds: &Bounds<D>) -> Result<K> {
        if !position.iter().all(|x| x.is_finite()) {
            let message = format!("the position {position:?} has no key; every coordinate must be finite");
            return Err(Cause::NotFinite.error("position", message));
        }
        Ok(self.table::<D>().encode(bounds.grid().cell(pad(position))))
    }

    /// The box of the cell at `level` that holds `key`, to within rounding. Level 0 is the whole cube of `bounds`.
    /// It is an error if the key or the level is out of range.
    pub fn key_box<K: Key, const D: usize>(self, key: K, level: u32, bounds: &Bounds<D>) -> Result<Bounds<D>> {
        let levels = K::levels(D);
        let Some(below) = levels.checked_sub(level) else {
            let message = format!("level {level} is out of range: these keys have levels 0 to {levels}");
            return Err(Cause::OutOfRange.error("level", message));
        };
        let (cell, grid) = (self.decode::<K, D>(key)?, bounds.grid());
        let corner = |step: K| {
            let cells = |axis: usize| -> f64 { ((cell[axis] >> below as usize) + step).as_() };
            from_fn(|axis| grid.coordinate(axis, cells(axis) / 2_f64.powi(level as i32)))
        };
        Bounds::new(corner(K::zero()), corner(K::one()))
    }
}
