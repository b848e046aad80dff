//! Gather and scatter on slices.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::TransparentWrapper;
use nearkin_kernels::data::Fault;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Pod, Result};
use rayon::prelude::*;

use super::indices::{Marks, OUT_OF_RANGE, REPEATED, describe_gather, describe_permutation};
use crate::arrays::{CHUNK, Plain};

pub(super) fn gather<V: Pod>(source: &[V], indices: &[u32], out: &mut [V]) -> Result<()> {
    let (source, out) = (Plain::wrap_slice(source), Plain::wrap_slice_mut(out));
    let chunks = out.par_chunks_mut(CHUNK).zip(indices.par_chunks(CHUNK)).enumerate();
    let first_bad = chunks.filter_map(|(chunk, (out, indices))| {
        for (k, (out, &index)) in out.iter_mut().zip(indices).enumerate() {
            let Some(&value) = source.get(index as usize) else { return Some(chunk * CHUNK + k) };
            *out = value;
        }
        None
    });
    first_bad.min().map_or(Ok(()), |at| Err(describe_gather(Fault { index: at as u64, code: OUT_OF_RANGE })))
}

/// Leaves `values` as they were if an index is out of range.
pub(super) fn gather_in_place<V: Pod>(values: &mut [V], order: &[u32], scratch: &mut [V]) -> Result<()> {
    gather(values, order, scratch)?;
    let (values, scratch) = (Plain::wrap_slice_mut(values), Plain::wrap_slice(scratch));
    values.par_chunks_mut(CHUNK).zip(scratch.par_chunks(CHUNK)).for_each(|(to, from)| to.copy_from_slice(from));
    Ok(())
}

pub(super) fn scatter<V: Pod>(source: Option<&[V]>, indices: &[u32], out: &mut [V], marks: Marks) -> Result<()> {
    let source = source.map(Plain::wrap_slice);
    let value = move |i: usize| source.map_or_else(|| Plain(bytemuck::cast(i as u32)), |source| source[i]);
    let seen = &mut bytemuck::cast_slice_mut::<V, u8>(out)[marks.offset..][..4 * marks.words];
    check_permutation(indices, bytemuck::cast_slice_mut(seen))?;
    let out = DisjointSlice::new(Plain::wrap_slice_mut(out));
    indices.par_iter().with_min_len(CHUNK).enumerate().for_each(|(i, &to)| {
        // SAFETY: no index appears twice, as was just checked.
        unsafe { out.set(to as usize, value(i)) }
    });
    Ok(())
}

/// Finds the same fault as the kernel does: the least.
fn check_permutation(indices: &[u32], seen: &mut [u32]) -> Result<()> {
    seen.fill(0);
    // SAFETY: `AtomicU32` has the layout of `u32`, and the slice is borrowed exclusively.
    let seen = unsafe { &*(std::ptr::from_mut(seen) as *const [AtomicU32]) };
    let faults = indices.par_iter().with_min_len(CHUNK).enumerate().filter_map(|(i, &to)| {
        if to as usize >= indices.len() {
            return Some(Fault { index: i as u64, code: OUT_OF_RANGE });
        }
        let bit = 1 << (to % 32);
        (seen[to as usize / 32].fetch_or(bit, Relaxed) & bit != 0).then_some(Fault { index: to.into(), code: REPEATED })
    });
    faults.min().map_or(Ok(()), |fault| Err(describe_permutation(fault)))
}
