//! Parallel loops. They share one copy of rayon's machinery, which is slow to compile.

use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;
use rayon::prelude::*;

/// Runs `task` for each index under `count`, until one fails. A single task stays on the calling thread.
pub(super) fn for_each(count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    if count == 1 { task(0) } else { (0..count).into_par_iter().try_for_each(task) }
}

/// Runs `task` on each chunk of `size` values, with the index of its first. Unless they are `shared` among the threads,
/// they all stay on the calling one.
pub(super) fn for_chunks<V: Send>(
    values: &mut [V],
    size: usize,
    shared: bool,
    task: &(dyn Fn(usize, &mut [V]) -> Result<()> + Sync),
) -> Result<()> {
    let (len, values) = (values.len(), DisjointSlice::new(values));
    // SAFETY: chunks do not overlap, and each is run once.
    let run = |chunk: usize| task(chunk * size, unsafe { values.part(chunk * size..len.min((chunk + 1) * size)) });
    if shared && len > size { for_each(len.div_ceil(size), &run) } else { (0..len.div_ceil(size)).try_for_each(run) }
}
