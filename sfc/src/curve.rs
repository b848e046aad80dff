//! Single keys, with no device.

use std::array::from_fn;

use nearkin_kernels::{Real, Result, invalid};

use crate::space::vector::pad;
use crate::table::Table;
use crate::{Bounds, Key};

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
    /// The key of a finest cell. It is an error unless each coordinate is below `2^K::levels(D)`.
    pub fn encode<K: Key, const D: usize>(self, cell: [K; D]) -> Result<K> {
        let levels = K::levels(D);
        if cell.iter().any(|&coordinate| coordinate >> levels as usize != K::zero()) {
            return Err(invalid(format!(
                "the cell {cell:?} is out of range: coordinates must be below 2^{levels}; use a wider key"
            )));
        }
        Ok(Table::of(self).encode(cell))
    }

    /// The finest cell that has this key. It is an error unless the key is below `2^(D * K::levels(D))`.
    pub fn decode<K: Key, const D: usize>(self, key: K) -> Result<[K; D]> {
        let bits = D * K::levels(D) as usize;
        if key >> bits != K::zero() {
            return Err(invalid(format!("the key {key} is out of range: in {D} dimensions it must be below 2^{bits}")));
        }
        Ok(Table::of(self).decode(key))
    }

    /// The key of the finest cell that holds `position`; outside the cube of `bounds`, that of the nearest cell.
    /// It is an error if a coordinate is not finite.
    pub fn key<K: Key, T: Real, const D: usize>(self, position: [T; D], bounds: &Bounds<D>) -> Result<K> {
        if !position.iter().all(|x| x.is_finite()) {
            return Err(invalid(format!("the position {position:?} has no key; every coordinate must be finite")));
        }
        Ok(Table::<D>::of(self).encode(bounds.grid().cell(pad(position))))
    }

    /// The box of the cell at `level` that holds `key`, to within rounding. Level 0 is the whole cube of `bounds`.
    /// It is an error if the key or the level is out of range.
    pub fn key_box<K: Key, const D: usize>(self, key: K, level: u32, bounds: &Bounds<D>) -> Result<Bounds<D>> {
        let levels = K::levels(D);
        let Some(below) = levels.checked_sub(level) else {
            return Err(invalid(format!("level {level} is out of range: these keys have levels 0 to {levels}")));
        };
        let (cell, grid) = (self.decode::<K, D>(key)?, bounds.grid());
        let corner = |step: K| {
            let cells = |axis: usize| ((cell[axis] >> below as usize) + step).into_f64();
            from_fn(|axis| grid.coordinate(axis, cells(axis) / (K::one() << level as usize).into_f64()))
        };
        Bounds::new(corner(K::zero()), corner(K::one()))
    }
}
