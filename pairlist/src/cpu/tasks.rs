//! Parallel loops and their scratch. They share one copy of rayon's machinery, which is slow to compile.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Device, Result};
use rayon::prelude::*;

use super::tuning::{SLOTS_PER_TASK, TASKS_PER_THREAD};

/// How many tasks to make of `work`, so that each has at least `least` and the threads have as many each.
pub(super) fn count_for(work: usize, least: usize) -> usize {
    let (threads, most) = (rayon::current_num_threads(), (work / least).max(1));
    if threads == 1 || most < threads { most.min(threads) } else { threads * (most / threads).min(TASKS_PER_THREAD) }
}

/// One of `tasks` even parts of `0..len`.
pub(super) fn share(len: usize, task: usize, tasks: usize) -> Range<usize> {
    let start = |task: usize| (len as u128 * task as u128 / tasks as u128) as usize;
    start(task)..start(task + 1)
}

/// Runs `task` for each index under `count`. Unless two can run at once, they stay on the calling thread.
pub(super) fn for_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    if count < 2 || rayon::current_num_threads() == 1 {
        (0..count).for_each(task);
    } else {
        (0..count).into_par_iter().for_each(task);
    }
}

/// Runs `task` on ranges that cover `0..len` once. Each starts with a super-cluster.
pub(super) fn for_slots(len: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    for_each(len.div_ceil(SLOTS_PER_TASK), &|k| task(k * SLOTS_PER_TASK..len.min((k + 1) * SLOTS_PER_TASK)));
}

/// As [`for_slots`], for a step of a call that can be stopped. Then it leaves some ranges out.
pub(super) fn try_slots(device: &Device, len: usize, task: &(dyn Fn(Range<usize>) + Sync)) -> Result<()> {
    let progress = device.task(len);
    for_slots(len, &|slots| {
        if progress.advance(slots.len()).is_ok() {
            task(slots);
        }
    });
    progress.check()
}

/// Runs `task` on each value, and returns one of the errors.
pub(super) fn try_each<V: Send>(values: &mut [V], task: &(dyn Fn(usize, &mut V) -> Result<()> + Sync)) -> Result<()> {
    let (count, values, outcome) = (values.len(), DisjointSlice::new(values), Shared::new(Ok(())));
    for_each(count, &|k| {
        // SAFETY: each index is run once.
        if let Err(error) = task(k, unsafe { &mut values.part(k..k + 1)[0] }) {
            *outcome.lock() = Err(error);
        }
    });
    outcome.into_inner()
}

/// A value that each task adds its result to, once.
pub(super) struct Shared<V>(Mutex<V>);

impl<V> Shared<V> {
    pub fn new(value: V) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, V> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn into_inner(self) -> V {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
