//! Copies of a list in other layouts. Each output was sized by the caller, and one that is empty is absent.

use bytemuck::Pod;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Real, Result};
use rayon::prelude::*;

use super::{GRAIN, prefetch};
use crate::columns::Columns;
use crate::{NeighborList, Padding};

/// Rows lie anywhere in the list, so the one that is this many ahead is fetched meanwhile.
const ROWS_AHEAD: usize = 4;
/// The entries that one task fills.
const CHUNK: usize = 8 * GRAIN;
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

/// Calls `fill` for each piece of a row in `to`, where the rows are end to end: with the row's number, the entries
/// before the piece, and the piece.
fn fill_dense<V: Pod + Send>(
    (task, offsets): (&Task, &[u64]),
    to: &mut Buffer<V>,
    fill: impl Fn(usize, usize, &mut [V]) + Sync,
) -> Result<()> {
    to.as_mut_slice()?.par_chunks_mut(CHUNK).enumerate().try_for_each(|(chunk, mut values)| {
        task.advance(values.len())?;
        let mut at = chunk * CHUNK;
        let mut row = offsets.partition_point(|&offset| offset <= at as u64) - 1;
        while !values.is_empty() {
            let (piece, rest) = values.split_at_mut(values.len().min(offsets[row + 1] as usize - at));
            fill(row, at - offsets[row] as usize, piece);
            (at, row, values) = (at + piece.len(), row + 1, rest);
        }
        Ok(())
    })
}

/// The entries of all of an export's arrays.
fn entry_count<T: Real, const D: usize>(out: &Columns<T, D>) -> usize {
    out.indices.len() + out.shifts.len() + out.vectors.len() + out.distances.len()
}

fn copy_dense<T: Real, F: Pod + Sync, V: Pod + Send + From<F>, const D: usize>(
    (list, task, offsets): (&NeighborList<T, D>, &Task, &[u64]),
    from: &Buffer<F>,
    to: &mut Buffer<V>,
) -> Result<()> {
    let (from, rows) = (from.as_slice()?, (list.starts.as_slice()?, list.counts.as_slice()?));
    fill_dense((task, offsets), to, |row, before, piece| {
        piece.iter_mut().zip(&entries(from, rows, row)[before..]).for_each(|(to, &from)| *to = from.into());
    })
}

pub(crate) fn dense<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    offsets: &[u64],
    out: &mut Columns<T, D>,
    edges: Option<[&mut Buffer<i64>; 2]>,
) -> Result<()> {
    let task = &list.device().task(entry_count(out) + edges.iter().flatten().map(|ends| ends.len()).sum::<usize>());
    let (from, rows) = (&list.columns, (list, task, offsets));
    if let Some([i, j]) = edges {
        fill_dense((task, offsets), i, |row, _, piece| piece.fill(row as i64))?;
        copy_dense(rows, &from.indices, j)?;
    }
    copy_dense(rows, &from.indices, &mut out.indices)?;
    copy_dense(rows, &from.shifts, &mut out.shifts)?;
    copy_dense(rows, &from.vectors, &mut out.vectors)?;
    copy_dense(rows, &from.distances, &mut out.distances)
}

fn fill_padded<T: Real, F: Pod + Sync, V: Pod + Send + Sync + From<F>, const D: usize>(
    (list, task, padding): (&NeighborList<T, D>, &Task, Padding),
    from: &Buffer<F>,
    to: &mut Buffer<V>,
    filler: V,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let (from, rows) = (from.as_slice()?, (list.starts.as_slice()?, list.counts.as_slice()?));
    let block_len = padding.width * padding.interleaved;
    let blocks_per_chunk = CHUNK.div_ceil(block_len);
    to.as_mut_slice()?.par_chunks_mut(blocks_per_chunk * block_len).enumerate().try_for_each(|(chunk, values)| {
        for (values, block) in values.chunks_mut(block_len).zip(chunk * blocks_per_chunk..) {
            values.fill(filler);
            for lane in 0..padding.interleaved {
                let entries = entries(from, rows, block * padding.interleaved + lane);
                let slots = values[lane..].iter_mut().step_by(padding.interleaved);
                slots.zip(entries).for_each(|(to, &from)| *to = from.into());
            }
        }
        task.advance(values.len())
    })
}

pub(crate) fn padded<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    padding: Padding,
    out: &mut Columns<T, D>,
    j: Option<&mut Buffer<i64>>,
) -> Result<()> {
    let task = list.device().task(entry_count(out) + j.as_ref().map_or(0, |j| j.len()));
    let (from, rows) = (&list.columns, (list, &task, padding));
    if let Some(j) = j {
        fill_padded(rows, &from.indices, j, -1)?;
    }
    fill_padded(rows, &from.indices, &mut out.indices, Padding::INDEX)?;
    fill_padded(rows, &from.shifts, &mut out.shifts, [0; D])?;
    fill_padded(rows, &from.vectors, &mut out.vectors, [T::zero(); D])?;
    fill_padded(rows, &from.distances, &mut out.distances, T::infinity())
}
