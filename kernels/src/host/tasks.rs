//! Parallel loops on the current rayon pool. They share one copy of rayon's machinery, which is slow to compile.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;

use super::memory::DisjointSlice;
use crate::error::Result;

/// Locks a mutex whose value is sound even if a thread panicked while it held that.
pub fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One of `parts` even parts of `0..len`.
pub fn share(len: usize, part: usize, parts: usize) -> Range<usize> {
    let start = |part: usize| (len as u128 * part as u128 / parts as u128) as usize;
    start(part)..start(part + 1)
}

/// Runs `work` for each index under `count`. Unless two can run at once, they stay on the calling thread.
pub fn for_each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count < 2 || rayon::current_num_threads() == 1 {
        (0..count).for_each(work);
    } else {
        (0..count).into_par_iter().for_each(work);
    }
}

/// As [`for_each`], until some work fails. It returns one of the errors.
pub fn try_for_each(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let failure = OnceLock::new();
    for_each(count, &|index| {
        if failure.get().is_none() {
            let _ = work(index).map_err(|error| failure.set(error));
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Runs `work` on ranges of `size` that cover `0..len` once.
pub fn for_ranges(len: usize, size: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    for_each(len.div_ceil(size), &|k| work(k * size..len.min((k + 1) * size)));
}

/// Runs `work` on each chunk of `size` values, with the index of its first, until some fails.
pub fn try_chunks<V: Send>(
    values: &mut [V],
    size: usize,
    work: &(dyn Fn(usize, &mut [V]) -> Result<()> + Sync),
) -> Result<()> {
    let (len, values) = (values.len(), DisjointSlice::new(values));
    // SAFETY: chunks do not overlap, and each is run once.
    try_for_each(len.div_ceil(size), &|k| work(k * size, unsafe { values.part(k * size..len.min((k + 1) * size)) }))
}
