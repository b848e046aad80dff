//! Shares the groups between threads.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::progress::{ThreadProgress, UNITS_PER_TARGET};
use super::targets::GROUP_SIZE;
use crate::particles::fault::{TOO_MANY_IMAGES, describe};
use crate::plan::Outcome;
use crate::plan::cpu::{HostPlan, Target};

/// The most groups that a thread takes at once. They follow each other, and so find their particles in its cache.
const GROUPS_PER_TASK: usize = 16;
/// Tasks are smaller unless each thread gets this many.
const TASKS_PER_THREAD: usize = 32;
/// A thread does the groups of a search alone until it has tested this many candidates for them, which takes about as
/// long as waking others, unless the search has more than...
const TESTS_ALONE: u64 = 1 << 20;
/// ...this many groups.
const GROUPS_ALONE: usize = 8;

/// Which targets to search: the first `size` of every `stride` sorted indices. `size` is at most that of a group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub size: usize,
    pub stride: usize,
}

impl Sampling {
    pub const ALL: Self = Self { size: GROUP_SIZE, stride: GROUP_SIZE };
}

/// What one thread does with its groups.
pub(crate) trait Worker<T> {
    /// Answers at most a group's worth of targets, all of one system. No target is given twice.
    fn search(&mut self, plan: &HostPlan<T>, progress: &ThreadProgress, targets: &[Target<T>]) -> Outcome;

    /// Whether the rest of the search is of no use.
    fn has_given_up(&self) -> bool {
        false
    }

    /// Follows the last group.
    fn finish(&mut self) {}
}

/// The most workers that [`share_groups`] has at once.
pub(crate) fn most_workers<T: Real>(plan: &HostPlan<T>, sampling: Sampling) -> usize {
    plan.targets.given.len().div_ceil(sampling.stride).clamp(1, rayon::current_num_threads())
}

/// Gives each group to a worker, of which each thread makes its own. It joins their outcomes, or gives the first fault.
pub(crate) fn share_groups<'a, T: Real>(
    plan: &'a HostPlan<'a, T>,
    sampling: Sampling,
    new_worker: &(dyn Fn() -> Box<dyn Worker<T> + 'a> + Sync),
) -> Result<Outcome> {
    let (count, Sampling { size, stride }) = (plan.targets.given.len(), sampling);
    let groups = count.div_ceil(stride);
    let (task, failure) = (plan.device.task((groups * size).min(count) * UNITS_PER_TARGET), OnceLock::new());
    // One thread's part. It searches the groups that `take` gives, which is told the outcome so far.
    let search = |take: &mut dyn FnMut(&Outcome) -> Range<usize>| {
        let (mut worker, progress) = (new_worker(), ThreadProgress::new(&task, &failure));
        let (mut targets, mut outcome) = (Vec::new(), Outcome::default());
        loop {
            let taken = take(&outcome);
            if taken.is_empty() || !goes_on(plan, &*worker, &progress) {
                worker.finish();
                return outcome;
            }
            for first in taken.map(|group| group * stride) {
                targets.clear();
                targets.extend((first..count.min(first + size)).map(|sorted_index| plan.target_at(sorted_index)));
                progress.begin(targets.len());
                for of_system in targets.chunk_by(|a, b| a.system == b.system) {
                    if goes_on(plan, &*worker, &progress) {
                        outcome.add(worker.search(plan, &progress, of_system));
                    }
                }
                progress.report(1.0);
            }
        }
    };
    let next = AtomicUsize::new(0);
    let take = |more: usize| {
        let first = next.fetch_add(more, Relaxed);
        first..groups.min(first + more)
    };

    let mut outcome = search(&mut |so_far| {
        let is_short = so_far.candidates[0] < TESTS_ALONE || next.load(Relaxed) + 1 == groups;
        take(usize::from(groups <= GROUPS_ALONE && is_short))
    });
    if let threads @ 1.. = most_workers(plan, sampling).min(groups.saturating_sub(next.load(Relaxed))) {
        let at_once = (groups / (threads * TASKS_PER_THREAD)).clamp(1, GROUPS_PER_TASK);
        let outcomes = (0..threads).into_par_iter().with_max_len(1).map(|_| search(&mut |_| take(at_once)));
        outcome.add(outcomes.reduce(Outcome::default, |mut all, part| *all.add(part)));
    }
    failure.into_inner().map_or(Ok(()), Err)?;
    plan.fault().map_or(Ok(()), |fault| Err(describe("target", fault, Some(format!("{:e}", plan.longest)))))?;
    Ok(Outcome { has_tiny_coordinate: plan.has_tiny_coordinate, ..outcome })
}

fn goes_on<T: Real>(plan: &HostPlan<T>, worker: &dyn Worker<T>, progress: &ThreadProgress) -> bool {
    // A search by radius sees at once whose images are too many, so it goes on to name the first such target.
    // Any other fault takes long to find again and again.
    let is_cheap = |fault: Fault| fault.code == TOO_MANY_IMAGES && plan.form.most.is_none();
    progress.goes_on() && !worker.has_given_up() && plan.fault().is_none_or(is_cheap)
}
