//! Bounds and keys on all cores.

use std::ops::Range;

use nearkin_kernels::internal::{Fault, Resident, describe_non_finite, non_finite_fault};
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use crate::table::Table;
use crate::{Bounds, Curve, Key};

/// The particles in one task.
const CHUNK: usize = 1 << 13;

fn first_fault<T: Real>(positions: Resident<T>, range: Range<usize>) -> Option<Fault> {
    range.into_iter().find_map(|particle| non_finite_fault(positions.get(particle), particle))
}

/// The smallest box around finite positions.
pub fn bounds<T: Real, const D: usize>(positions: Resident<T>) -> Result<Bounds<D>> {
    let chunks: Vec<_> = (0..positions.len().div_ceil(CHUNK))
        .into_par_iter()
        .map(|chunk| {
            let range = chunk * CHUNK..positions.len().min((chunk + 1) * CHUNK);
            let (mut lo, mut hi, mut is_finite) = ([T::infinity(); 3], [T::neg_infinity(); 3], true);
            for position in range.clone().map(|particle| positions.get(particle)) {
                for axis in 0..D {
                    lo[axis] = if position[axis] < lo[axis] { position[axis] } else { lo[axis] };
                    hi[axis] = if position[axis] > hi[axis] { position[axis] } else { hi[axis] };
                    is_finite &= position[axis].is_finite();
                }
            }
            let fault = if is_finite { None } else { first_fault(positions, range) };
            fault.map_or_else(|| Ok(Bounds::from_corners(lo.map(Into::into), hi.map(Into::into))), Err)
        })
        .collect();
    let chunks: Vec<Bounds<D>> = chunks.into_iter().collect::<Result<_, _>>().map_err(describe_non_finite)?;
    Ok(chunks.into_iter().reduce(|a, b| a.union(&b)).unwrap_or(Bounds::from_corners([0.0; 3], [0.0; 3])))
}

/// Fills `keys`, which has one entry for each position.
pub fn keys<T: Real, K: Key, const D: usize>(
    curve: Curve,
    positions: Resident<T>,
    bounds: &Bounds<D>,
    keys: &mut [K],
) -> Result<()> {
    let (table, grid) = (Table::<D>::of(curve), bounds.grid());
    let faults = keys.par_chunks_mut(CHUNK).enumerate().filter_map(|(chunk, keys)| {
        let (first, mut is_finite) = (chunk * CHUNK, true);
        for (key, particle) in keys.iter_mut().zip(first..) {
            let position = positions.get(particle);
            is_finite &= position[..D].iter().fold(true, |all, x| all & x.is_finite());
            *key = table.encode(grid.cell(position));
        }
        if is_finite { None } else { first_fault(positions, first..first + keys.len()) }
    });
    faults.min().map_or(Ok(()), |fault| Err(describe_non_finite(fault)))
}
