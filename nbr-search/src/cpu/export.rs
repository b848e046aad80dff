//! Copies of a list in other layouts. Each output was sized by the caller, and one that is empty is absent.

use bytemuck::Pod;
use nearkin_kernels::internal::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use rayon::prelude::*;

use super::GRAIN;
use super::list::rows;
use crate::columns::Columns;
use crate::{NeighborList, Padding};

/// Fills `to` with `entry(row, slot)` for each pair, the rows end to end.
fn fill_dense<T: Real, V: Pod + Send, const D: usize>(
    list: &NeighborList<T, D>,
    offsets: &[u64],
    to: &mut Buffer<V>,
    entry: impl Fn(usize, usize) -> V + Sync,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let to = DisjointSlice::new(to.as_mut_slice()?);
    rows(&list.starts, &list.counts, list.columns.indices.len(), 8 * GRAIN)?.enumerate().for_each(|(row, slots)| {
        // SAFETY: the offsets ascend, so each row has a part of its own.
        let part = unsafe { to.part(offsets[row] as usize..offsets[row + 1] as usize) };
        part.iter_mut().zip(slots).for_each(|(value, slot)| *value = entry(row, slot));
    });
    Ok(())
}

pub(crate) fn dense<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    offsets: &[u64],
    out: &mut Columns<T, D>,
    edges: Option<[&mut Buffer<i64>; 2]>,
) -> Result<()> {
    let (indices, shifts) = (list.columns.indices.as_slice()?, list.columns.shifts.as_slice()?);
    let (vectors, distances) = (list.columns.vectors.as_slice()?, list.columns.distances.as_slice()?);
    if let Some([i, j]) = edges {
        fill_dense(list, offsets, i, |row, _| row as i64)?;
        fill_dense(list, offsets, j, |_, slot| indices[slot].into())?;
    }
    fill_dense(list, offsets, &mut out.indices, |_, slot| indices[slot])?;
    fill_dense(list, offsets, &mut out.shifts, |_, slot| shifts[slot])?;
    fill_dense(list, offsets, &mut out.vectors, |_, slot| vectors[slot])?;
    fill_dense(list, offsets, &mut out.distances, |_, slot| distances[slot])
}

fn fill_padded<T: Real, V: Pod + Send + Sync, const D: usize>(
    list: &NeighborList<T, D>,
    padding: Padding,
    from: &Buffer<V>,
    to: &mut Buffer<V>,
    filler: V,
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let (starts, counts, from) = (list.starts.as_slice()?, list.counts.as_slice()?, from.as_slice()?);
    let block_len = padding.width * padding.interleaved;
    let blocks = to.as_mut_slice()?.par_chunks_mut(block_len).enumerate().with_min_len((8 * GRAIN).div_ceil(block_len));
    blocks.for_each(|(block, values)| {
        values.fill(filler);
        for (lane, row) in (block * padding.interleaved..starts.len()).take(padding.interleaved).enumerate() {
            let entries = &from[starts[row] as usize..][..counts[row] as usize];
            values[lane..].iter_mut().step_by(padding.interleaved).zip(entries).for_each(|(to, from)| *to = *from);
        }
    });
    Ok(())
}

pub(crate) fn padded<T: Real, const D: usize>(
    list: &NeighborList<T, D>,
    padding: Padding,
    out: &mut Columns<T, D>,
) -> Result<()> {
    fill_padded(list, padding, &list.columns.indices, &mut out.indices, Padding::INDEX)?;
    fill_padded(list, padding, &list.columns.shifts, &mut out.shifts, [0; D])?;
    fill_padded(list, padding, &list.columns.vectors, &mut out.vectors, [T::zero(); D])?;
    fill_padded(list, padding, &list.columns.distances, &mut out.distances, T::zero())
}
