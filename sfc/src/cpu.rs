//! Bounds and keys on all cores.
//!
//! Both work on batches that are laid out axis by axis, in short plain loops that the compiler vectorizes for the
//! SIMD level chosen at run time. Nothing is fused, so every level gives the same bits.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use nearkin_kernels::data::{Resident, describe_non_finite, non_finite_fault};
use nearkin_kernels::{Device, Real, Result};
use rayon::prelude::*;

use crate::bounds::CellGrid;
use crate::space::vector::pad;
use crate::table::Table;
use crate::{Bounds, Curve, Key};

/// The particles in one task.
const CHUNK: usize = 1 << 13;
/// The particles that pass through each loop together.
const BATCH: usize = 64;

fn check_finite<T: Real>(positions: Resident<T>, mut range: Range<usize>) -> Result<()> {
    let first = range.find_map(|particle| non_finite_fault(positions.get(particle), particle));
    first.map_or(Ok(()), |fault| Err(describe_non_finite(fault)))
}

/// Loads the particles from `first` on, repeating the last one of all. Returns whether they are finite.
#[inline(always)]
fn load<T: Real, const D: usize>(positions: Resident<T>, first: usize, batch: &mut [[T; BATCH]; D]) -> bool {
    let count = BATCH.min(positions.len() - first);
    for i in 0..count {
        batch.iter_mut().zip(positions.get(first + i)).for_each(|(axis, x)| axis[i] = x);
    }
    for axis in batch.iter_mut() {
        let last = axis[count - 1];
        axis[count..].fill(last);
    }
    batch.as_flattened().iter().fold(true, |all, x| all & (x.abs() < T::infinity()))
}

/// The smallest box around finite positions.
pub fn bounds<T: Real, const D: usize>(device: &Device, positions: Resident<T>) -> Result<Bounds<D>> {
    let (level, task) = (Level::new(), device.task(positions.len()));
    let chunks = (0..positions.len()).into_par_iter().step_by(CHUNK).map(|first| {
        let range = first..positions.len().min(first + CHUNK);
        task.advance(range.len())?;
        let (bounds, is_finite) = dispatch!(level, _ => measure_chunk(positions, range.clone()));
        if is_finite { Ok(bounds) } else { check_finite(positions, range).map(|()| bounds) }
    });
    // The chunks are joined in order, so the first fault wins.
    let whole = chunks.reduce_with(|a, b| Ok(a?.union(&b?)));
    whole.unwrap_or(Ok(Bounds::from_corners([0.0; 3], [0.0; 3])))
}

/// The box of some particles, and whether they are all finite.
#[inline(always)]
fn measure_chunk<T: Real, const D: usize>(positions: Resident<T>, range: Range<usize>) -> (Bounds<D>, bool) {
    let (mut lo, mut hi) = ([[T::infinity(); BATCH]; D], [[T::neg_infinity(); BATCH]; D]);
    let (mut batch, mut is_finite) = ([[T::zero(); BATCH]; D], true);
    for first in range.step_by(BATCH) {
        is_finite &= load(positions, first, &mut batch);
        for ((lo, hi), &x) in lo.as_flattened_mut().iter_mut().zip(hi.as_flattened_mut()).zip(batch.as_flattened()) {
            *lo = if x < *lo { x } else { *lo };
            *hi = if x > *hi { x } else { *hi };
        }
    }
    let lo = pad(lo.map(|axis| axis.into_iter().fold(T::infinity(), T::min).into()));
    let hi = pad(hi.map(|axis| axis.into_iter().fold(T::neg_infinity(), T::max).into()));
    (Bounds::from_corners(lo, hi), is_finite)
}

/// Fills `keys`, which has one entry for each position.
pub fn keys<T: Real, K: Key, const D: usize>(
    device: &Device,
    curve: Curve,
    positions: Resident<T>,
    bounds: &Bounds<D>,
    keys: &mut [K],
) -> Result<()> {
    let (table, grid, level) = (Table::<D>::of(curve), bounds.grid(), Level::new());
    let task = device.task(positions.len());
    let chunks = keys.par_chunks_mut(CHUNK).enumerate().map(|(chunk, keys)| {
        task.advance(keys.len())?;
        let first = chunk * CHUNK;
        let is_finite = dispatch!(level, _ => match K::levels(D) {
            ..32 => encode_chunk::<T, K, u32, D>(&table, &grid, positions, first, keys),
            32..64 => encode_chunk::<T, K, u64, D>(&table, &grid, positions, first, keys),
            _ => encode_chunk::<T, K, K, D>(&table, &grid, positions, first, keys),
        });
        if is_finite { Ok(()) } else { check_finite(positions, first..first + keys.len()) }
    });
    chunks.reduce(|| Ok(()), Result::and)
}

/// Fills in the keys of the particles from `first` on, and returns whether they are all finite. `C` is the narrowest
/// type that holds a cell's coordinate.
#[inline(always)]
fn encode_chunk<T: Real, K: Key, C: Key, const D: usize>(
    table: &Table<D>,
    grid: &CellGrid,
    positions: Resident<T>,
    first: usize,
    keys: &mut [K],
) -> bool {
    let (mut batch, mut cells, mut is_finite) = ([[T::zero(); BATCH]; D], [[C::zero(); BATCH]; D], true);
    for (keys, first) in keys.chunks_mut(BATCH).zip((first..).step_by(BATCH)) {
        is_finite &= load(positions, first, &mut batch);
        for (axis, (cells, coordinates)) in cells.iter_mut().zip(&batch).enumerate() {
            for (cell, &x) in cells.iter_mut().zip(coordinates) {
                *cell = grid.cell_along(axis, x.into(), K::levels(D));
            }
        }
        keys.copy_from_slice(&table.encode_many(&cells)[..keys.len()]);
    }
    is_finite
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle;

    #[test]
    fn every_simd_level_matches_the_oracle() -> Result<()> {
        let points = nearkin_testkit::plummer::<f32, 3>(1000, 1);
        let (buffer, (lo, hi)) = (Device::cpu().upload(&points)?, oracle::bounds(&points));
        let (positions, bounds) = (Resident::<f32>::from_rows(&buffer, 3), Bounds::new(lo, hi)?);
        let expected =
            Vec::from_iter(points.iter().map(|&point| oracle::key(Curve::Hilbert, point, lo, hi, 21) as u64));

        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let between = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)];
        #[cfg(not(target_arch = "x86_64"))]
        let between = [None];
        for level in between.into_iter().flatten().chain([Level::baseline(), best]) {
            let (table, grid, mut keys) = (Table::<3>::of(Curve::Hilbert), bounds.grid(), vec![0; 1000]);
            assert_eq!(dispatch!(level, _ => measure_chunk(positions, 0..1000)), (bounds, true), "{level:?}");
            assert!(dispatch!(level, _ => encode_chunk::<f32, u64, u32, 3>(&table, &grid, positions, 0, &mut keys)));
            assert_eq!(keys, expected, "{level:?}");
        }
        Ok(())
    }
}
