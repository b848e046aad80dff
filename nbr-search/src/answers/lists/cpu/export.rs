//! Copies of a list in other layouts. Each output was sized by the caller, and one that is empty is absent.

use bytemuck::cast_slice;
use nearkin_kernels::host::simd::prefetch;
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Pod, Real, Result};

use crate::answers::lists::arrays::{ExportLayout, ListArrays, Padding};
use crate::answers::lists::storage::ListStorage;
use crate::support::GRAIN;

/// Rows lie anywhere in the list, so the one that is this many ahead is fetched meanwhile.
const ROWS_AHEAD: usize = 4;
/// The entries that one task fills.
const CHUNK: usize = 8 * GRAIN;
const LINE_BYTES: usize = 64;
const MOST_LINES_AHEAD: usize = 8;

/// The entries of `from` that belong to a row, or none beyond the last.
#[inline(always)]
fn entries<'a, F: Pod>(from: &'a [F], (starts, counts): (&[u64], &[u32]), row: usize) -> &'a [F] {
    let of = |row: usize| starts.get(row).map_or(&[][..], |&start| &from[start as usize..][..counts[row] as usize]);
    let ahead: &[u8] = cast_slice(of(row + ROWS_AHEAD));
    (0..ahead.len()).step_by(LINE_BYTES).take(MOST_LINES_AHEAD).for_each(|byte| prefetch(ahead, byte));
    of(row)
}

/// Calls `fill` for each piece of a row in `to`, where the rows are end to end: with the row's number, the entries
/// before the piece, and the piece.
fn fill_dense<V: Pod + Send>(
    (task, offsets): (&Task, &[u64]),
    to: &mut Buffer<V>,
    fill: impl Fn(usize, usize, &mut [V]) + Sync,
) -> Result<()> {
    try_chunks(to.as_mut_slice()?, CHUNK, &|mut at, mut values| {
        task.advance(values.len())?;
        let mut row = offsets.partition_point(|&offset| offset <= at as u64) - 1;
        while !values.is_empty() {
            let (piece, rest) = values.split_at_mut(values.len().min(offsets[row + 1] as usize - at));
            fill(row, at - offsets[row] as usize, piece);
            (at, row, values) = (at + piece.len(), row + 1, rest);
        }
        Ok(())
    })
}

pub(crate) fn export<T: Real, const D: usize>(
    list: &ListStorage<T, D>,
    layout: ExportLayout,
    out: &mut ListArrays<T, D>,
) -> Result<()> {
    let ListArrays { indices, i, j, shifts, vectors, distances, .. } = out;
    let task = &list.device().task(indices.len() + i.len() + j.len() + shifts.len() + vectors.len() + distances.len());
    let (from, rows) = (&list.arrays, (list.starts.as_slice()?, list.counts.as_slice()?));
    if let ExportLayout::Dense(offsets) = layout {
        fill_dense((task, offsets.as_slice()?), i, |row, _, piece| piece.fill(row as i64))?;
    }
    copy((task, layout, rows), &from.indices, j, -1)?;
    copy((task, layout, rows), &from.indices, indices, Padding::INDEX)?;
    copy((task, layout, rows), &from.shifts, shifts, [0; D])?;
    copy((task, layout, rows), &from.vectors, vectors, [T::zero(); D])?;
    copy((task, layout, rows), &from.distances, distances, T::infinity())
}

/// Copies one array of a list with these starts and counts. A slot that holds no pair gets `filler`.
fn copy<F: Pod + Sync, V: Pod + Send + Sync + From<F>>(
    (task, layout, rows): (&Task, ExportLayout, (&[u64], &[u32])),
    from: &Buffer<F>,
    to: &mut Buffer<V>,
    filler: V,
) -> Result<()> {
    let from = from.as_slice()?;
    match layout {
        _ if to.is_empty() => Ok(()),
        ExportLayout::Dense(offsets) => fill_dense((task, offsets.as_slice()?), to, |row, before, piece| {
            piece.iter_mut().zip(&entries(from, rows, row)[before..]).for_each(|(to, &from)| *to = from.into());
        }),
        ExportLayout::Padded(Padding { width, interleaved, .. }, _) => {
            let block_len = width * interleaved;
            try_chunks(to.as_mut_slice()?, CHUNK.next_multiple_of(block_len), &|first, values| {
                for (values, block) in values.chunks_mut(block_len).zip(first / block_len..) {
                    values.fill(filler);
                    for lane in 0..interleaved {
                        let entries = entries(from, rows, block * interleaved + lane);
                        let slots = values[lane..].iter_mut().step_by(interleaved);
                        slots.zip(entries).for_each(|(to, &from)| *to = from.into());
                    }
                }
                task.advance(values.len())
            })
        }
    }
}
