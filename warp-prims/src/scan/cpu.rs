//! Sums, reductions and compaction on slices. Chunks are fixed, so results do not depend on the number of threads.

use bytemuck::TransparentWrapper;
use nearkin_kernels::Pod;
use nearkin_kernels::host::DisjointSlice;
use rayon::prelude::*;

use super::scalar::{Reduction, Scalar};
use crate::arrays::{CHUNK, Plain};

/// Independent partial results, which the compiler keeps in SIMD registers.
const LANES: usize = 16;

fn reduce_chunk<T: Copy + Into<U>, U: Scalar>(values: &[T], reduction: Reduction) -> U {
    let mut partials = [U::identity(reduction); LANES];
    let (rows, rest) = values.as_chunks::<LANES>();
    for row in rows {
        partials = std::array::from_fn(|lane| partials[lane].combine(row[lane].into(), reduction));
    }
    let rest = rest.iter().map(|&value| value.into());
    rest.chain(partials).fold(U::identity(reduction), |a, b| a.combine(b, reduction))
}

pub(super) fn reduce<T: Scalar>(values: &[T], reduction: Reduction) -> T {
    let partials: Vec<T> = values.par_chunks(CHUNK).map(|chunk| reduce_chunk(chunk, reduction)).collect();
    reduce_chunk(&partials, reduction)
}

pub(super) fn running_sums<T: Scalar + Into<U>, U: Scalar, const INCLUSIVE: bool>(input: &[T], out: &mut [U]) {
    let mut starts: Vec<U> = input.par_chunks(CHUNK).map(|chunk| reduce_chunk(chunk, Reduction::Sum)).collect();
    let mut total = U::identity(Reduction::Sum);
    for start in &mut starts {
        (*start, total) = (total, total.combine(*start, Reduction::Sum));
    }
    out.par_chunks_mut(CHUNK).zip(input.par_chunks(CHUNK)).zip(starts).for_each(|((out, input), mut sum)| {
        for (out, &value) in out.iter_mut().zip(input) {
            let before = sum;
            sum = sum.combine(value.into(), Reduction::Sum);
            *out = if INCLUSIVE { sum } else { before };
        }
    });
}

/// Returns how many values are kept.
pub(super) fn compact<V: Pod>(values: &[V], keep: &[u8], out: &mut [V]) -> usize {
    let (values, out) = (Plain::wrap_slice(values), Plain::wrap_slice_mut(out));
    let counts: Vec<usize> =
        keep.par_chunks(CHUNK).map(|keep| keep.iter().filter(|&&flag| flag != 0).count()).collect();
    let mut kept = 0;
    let mut ranges = Vec::with_capacity(counts.len());
    for count in counts {
        ranges.push(kept..kept + count);
        kept += count;
    }
    out[kept..].par_chunks_mut(CHUNK).for_each(|rest| rest.fill(Plain(V::zeroed())));
    let out = DisjointSlice::new(out);
    values.par_chunks(CHUNK).zip(keep.par_chunks(CHUNK)).zip(ranges).for_each(|((values, keep), range)| {
        // SAFETY: the chunks' ranges follow each other without overlap.
        let out = unsafe { out.part(range) };
        // Writing every value and stepping only past the kept ones needs no branch on the flag.
        let mut next = 0;
        for (&value, &flag) in values.iter().zip(keep) {
            let Some(to) = out.get_mut(next) else { break };
            *to = value;
            next += usize::from(flag != 0);
        }
    });
    kept
}
