//! Passes over the rows of a finished list: sorting them, and measuring their pairs.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::host::{DisjointSlice, reserve};
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::space::{Lattice, length, pad};
use rayon::prelude::*;

use crate::answers::lists::storage::ListStorage;
use crate::particles::cpu::HostPointSet;
use crate::plan::Plan;
use crate::support::sort_by_key;

/// The fewest pairs worth a task of their own, where each is sorted or measured.
const PAIRS_PER_TASK: usize = 1 << 13;

/// The slots of each row. No two overlap. A task gets about `grain` or more of the list's `pairs`.
fn row_slots<'a>(
    starts: &'a Buffer<u64>,
    counts: &'a Buffer<u32>,
    pairs: usize,
    grain: usize,
) -> Result<impl IndexedParallelIterator<Item = Range<usize>> + 'a> {
    let least_rows = starts.len() / (pairs / grain).max(1);
    let rows = starts.as_slice()?.par_iter().zip(counts.as_slice()?).with_min_len(least_rows);
    Ok(rows.map(|(&start, &count)| start as usize..start as usize + count as usize))
}

/// Adds `pairs` to those that a thread has not yet reported, and reports them if they are enough.
#[inline(always)]
fn advance(task: &Task, unreported: &mut usize, pairs: usize) -> Result<()> {
    *unreported += pairs;
    if *unreported >= PAIRS_PER_TASK { task.advance(std::mem::take(unreported)) } else { Ok(()) }
}

pub(crate) fn sort_rows<T: Real, const D: usize>(list: &mut ListStorage<T, D>) -> Result<()> {
    let (has_shifts, pairs) = (!list.arrays.shifts.is_empty(), list.pairs as usize);
    let task = list.counts.device().task(pairs);
    let indices = DisjointSlice::new(list.arrays.indices.as_mut_slice()?);
    let shifts = DisjointSlice::new(list.arrays.shifts.as_mut_slice()?);
    let rows = row_slots(&list.starts, &list.counts, pairs, PAIRS_PER_TASK)?;
    rows.try_for_each_init(<(Vec<_>, usize)>::default, |(pairs, unreported), slots| {
        // SAFETY: rows do not overlap.
        let (indices, shifts) =
            unsafe { (indices.part(slots.clone()), shifts.part(if has_shifts { slots } else { 0..0 })) };
        if has_shifts {
            reserve(pairs, indices.len())?;
            pairs.extend(indices.iter().copied().zip(shifts.iter().copied()));
            sort_by_key(&task, pairs, |&pair| pair)?;
            pairs.drain(..).enumerate().for_each(|(k, pair)| (indices[k], shifts[k]) = pair);
        } else {
            sort_by_key(&task, indices, |&index| index)?;
        }
        advance(&task, unreported, indices.len())
    })
}

/// Fills the vectors and distances of the list that `plan` has just made.
pub(crate) fn measure_pairs<T: Real, const D: usize>(plan: &Plan<T, D>, list: &mut ListStorage<T, D>) -> Result<()> {
    let (sources, targets) = (HostPointSet::new(plan.sources)?, HostPointSet::new(plan.targets())?);
    let (lattices, form) = (plan.space.lattices.as_slice()?, plan.form);
    let particle_of = |id: usize| if form.curve_order { sources.index_at(id) } else { id };
    let pairs = list.pairs as usize;
    let task = plan.device().task(pairs);
    let (indices, shifts) = (list.arrays.indices.as_slice()?, list.arrays.shifts.as_slice()?);
    let vectors = DisjointSlice::new(list.arrays.vectors.as_mut_slice()?);
    let distances = DisjointSlice::new(list.arrays.distances.as_mut_slice()?);
    let rows = row_slots(&list.starts, &list.counts, pairs, PAIRS_PER_TASK)?.enumerate();
    rows.try_for_each_init(usize::default, |unreported, (row, mut slots)| {
        let index = if plan.own_targets.is_none() { particle_of(row) } else { row };
        let (from, lattice) =
            (targets.given[index].position, lattices.get(targets.system_of(index)).unwrap_or(&Lattice::OPEN));
        while !slots.is_empty() {
            let piece = slots.start..slots.end.min(slots.start + PAIRS_PER_TASK);
            advance(&task, unreported, piece.len())?;
            slots.start = piece.end;
            for slot in piece {
                let to = sources.given[particle_of(indices[slot] as usize)].position;
                let vector = lattice.vector(from, to, shifts.get(slot).map_or([0; 3], |&shift| pad(shift)));
                // SAFETY: rows do not overlap.
                unsafe {
                    if form.vectors {
                        vectors.set(slot, from_fn(|k| T::from_f64(vector[k])));
                    }
                    if form.distances {
                        distances.set(slot, T::from_f64(length(vector)));
                    }
                }
            }
        }
        Ok(())
    })
}
