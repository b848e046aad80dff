//! Bounds and keys on all cores.
//!
//! Both work on batches that are laid out axis by axis, in short plain loops that the compiler vectorizes for the
//! SIMD level chosen at run time. Nothing is fused, so every level gives the same bits.

use std::ops::Range;

use nearkin_kernels::data::{Resident, describe_non_finite, non_finite_fault};
use nearkin_kernels::host::simd::{dispatch, simd_level};
use nearkin_kernels::{Device, Real, Result};
use rayon::prelude::*;

use crate::curve::Curve;
use crate::curve::bounds::{Bounds, CellGrid};
use crate::curve::key::Key;
use crate::curve::table::CurveTable;
use crate::space::vector::pad;

/// The particles in one task.
const CHUNK: usize = 1 << 13;
/// The particles that pass through each loop together.
const BATCH: usize = 64;

/// Fails for the first particle that is not finite.
pub fn check_finite<T: Real>(positions: Resident<T>) -> Result<()> {
    let chunks = (0..positions.len()).into_par_iter().step_by(CHUNK);
    chunks.map(|first| check_chunk(positions, first..positions.len().min(first + CHUNK))).reduce(|| Ok(()), Result::and)
}

fn check_chunk<T: Real>(positions: Resident<T>, mut range: Range<usize>) -> Result<()> {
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
pub(super) fn bounds<T: Real, const D: usize>(device: &Device, positions: Resident<T>) -> Result<Bounds<D>> {
    let (level, task) = (simd_level(), device.task(positions.len()));
    let chunks = (0..positions.len()).into_par_iter().step_by(CHUNK).map(|first| {
        let range = first..positions.len().min(first + CHUNK);
        task.advance(range.len())?;
        let (bounds, is_finite) = dispatch!(level, _simd => measure_chunk(positions, range.clone()));
        if is_finite { Ok(bounds) } else { check_chunk(positions, range).map(|()| bounds) }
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

/// Fills `keys`, which has one entry for each position. It gives the bounds: those `fixed`, or else the positions' own.
pub fn encode<T: Real, K: Key, const D: usize>(
    device: &Device,
    curve: Curve,
    positions: Resident<T>,
    fixed: Option<Bounds<D>>,
    keys: &mut [K],
) -> Result<Bounds<D>> {
    let task = device.task(4);
    let bounds = task.part(1, || fixed.map_or_else(|| bounds(device, positions), Ok))?;
    task.part(3, || encode_within(device, curve, positions, &bounds, keys)).map(|()| bounds)
}

fn encode_within<T: Real, K: Key, const D: usize>(
    device: &Device,
    curve: Curve,
    positions: Resident<T>,
    bounds: &Bounds<D>,
    keys: &mut [K],
) -> Result<()> {
    let (table, grid, level) = (curve.table::<D>(), bounds.grid(), simd_level());
    let task = device.task(positions.len());
    let chunks = keys.par_chunks_mut(CHUNK).enumerate().map(|(chunk, keys)| {
        task.advance(keys.len())?;
        let first = chunk * CHUNK;
        let is_finite = dispatch!(level, _simd => match K::levels(D) {
            ..32 => encode_chunk::<T, K, u32, D>(&table, &grid, positions, first, keys),
            32..64 => encode_chunk::<T, K, u64, D>(&table, &grid, positions, first, keys),
            _ => encode_chunk::<T, K, K, D>(&table, &grid, positions, first, keys),
        });
        if is_finite { Ok(()) } else { check_chunk(positions, first..first + keys.len()) }
    });
    chunks.reduce(|| Ok(()), Result::and)
}

/// Fills in the keys of the particles from `first` on, and returns whether they are all finite. `C` is the narrowest
/// type that holds a cell's coordinate.
#[inline(always)]
fn encode_chunk<T: Real, K: Key, C: Key, const D: usize>(
    table: &CurveTable<D>,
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
