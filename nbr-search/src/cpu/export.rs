//! Copies of a list in other layouts. Each output was sized by the caller, and one that is empty is absent.

use bytemuck::Pod;
use nearkin_kernels::internal::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use rayon::prelude::*;

use super::{GRAIN, prefetch};
use crate::columns::Columns;
use crate::{NeighborList, Padding};

/// Rows lie anywhere in the list, so the one that is this many ahead is fetched meanwhile.
const ROWS_AHEAD: usize = 4;
const LINE_BYTES: usize = 64;
const MOST_LINES_AHEAD: usize = 8;

/// The entries of `from` that belong to a row, or none beyond the last.
#[inline(always)]
fn entries<'a, F>(from: &'a [F], (starts, counts): (&[u64], &[u32]), row: usize) -> &'a [F] {
    let of = |row: usize| starts.get(row).map_or(&[][..], |&start| &from[start as usize..][..counts[row] as usize]);
    let ahead = of(row + ROWS_AHEAD).as_ptr_range();
    (ahead.start.addr()..ahead.end.addr()).step_by(LINE_BYTES).take(MOST_LINES_AHEAD).for_each(prefetch);
    of(row)
}

/// Calls `fill` with each row's number and its part of `to`, where the rows are end to end.
fn fill_dense<V: Pod + Send>(offsets: &[u64], to: &mut Buffer<V>, fill: impl Fn(usize, &mut [V]) + Sync) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let (rows, tasks) = (offsets.len() - 1, (to.len() / (8 * GRAIN)).max(1));
    let to = DisjointSlice::new(to.as_mut_slice()?);
    (0..rows).into_par_iter().with_min_len(rows / tasks).for_each(|row| {
        // SAFETY: the offsets ascend, so each row has a part of its own.
        fill(row, unsafe { to.part(offsets[row] as usize..offsets[row + 1] as usize) });
    });
    Ok(())
}

fn copy_dense<T: Real, F: Pod + Sync, V: Pod + Send + From<F>, const D: usize>(
    (list, offsets): (&NeighborList<T, D>, &[u64]),
    from: &Buffer<F>,
    to: &mut Buffer<V>,
) -> Result<()> {
    let (from, rows) = (from.as_slice()?, (list.starts.as_slice()?, list.counts.as_slice()?));
    fill_dense(offsets, to, |row, part| {
        part.iter_mut().zip(entries(from, rows, row)).for_each(|(to, &from)| *to = from.into());
    })
}

pub(crate) fn dense<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    offsets: &[u64],
    out: &mut Columns<T, D>,
    edges: Option<[&mut Buffer<i64>; 2]>,
) -> Result<()> {
    let (from, rows) = (&list.columns, (list, offsets));
    if let Some([i, j]) = edges {
        fill_dense(offsets, i, |row, part| part.fill(row as i64))?;
        copy_dense(rows, &from.indices, j)?;
    }
    copy_dense(rows, &from.indices, &mut out.indices)?;
    copy_dense(rows, &from.shifts, &mut out.shifts)?;
    copy_dense(rows, &from.vectors, &mut out.vectors)?;
    copy_dense(rows, &from.distances, &mut out.distances)
}

fn fill_padded<T: Real, F: Pod + Sync, V: Pod + Send + Sync + From<F>, const D: usize>(
    list: &NeighborList<T, D>,
    padding: Padding,
    from: &Buffer<F>,
    to: &mut Buffer<V>,
    filler: V,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let (from, rows) = (from.as_slice()?, (list.starts.as_slice()?, list.counts.as_slice()?));
    let block_len = padding.width * padding.interleaved;
    let blocks = to.as_mut_slice()?.par_chunks_mut(block_len).enumerate().with_min_len((8 * GRAIN).div_ceil(block_len));
    blocks.for_each(|(block, values)| {
        values.fill(filler);
        for lane in 0..padding.interleaved {
            let entries = entries(from, rows, block * padding.interleaved + lane);
            values[lane..]
                .iter_mut()
                .step_by(padding.interleaved)
                .zip(entries)
                .for_each(|(to, &from)| *to = from.into());
        }
    });
    Ok(())
}

pub(crate) fn padded<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    padding: Padding,
    out: &mut Columns<T, D>,
    j: Option<&mut Buffer<i64>>,
) -> Result<()> {
    let from = &list.columns;
    if let Some(j) = j {
        fill_padded(list, padding, &from.indices, j, -1)?;
    }
    fill_padded(list, padding, &from.indices, &mut out.indices, Padding::INDEX)?;
    fill_padded(list, padding, &from.shifts, &mut out.shifts, [0; D])?;
    fill_padded(list, padding, &from.vectors, &mut out.vectors, [T::zero(); D])?;
    fill_padded(list, padding, &from.distances, &mut out.distances, T::infinity())
}
