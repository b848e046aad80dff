//! Shares the groups between threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::progress::{Progress, ThreadProgress};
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
    let count = plan.targets.given.len();
    let progress = Progress::new(plan.device, (count.div_ceil(sampling.stride) * sampling.size).min(count));
    let new_part = || {
        let (worker, progress) = (new_worker(), ThreadProgress::new(&progress));
        ThreadSearch { plan, worker, progress, targets: Vec::new(), outcome: Outcome::default() }
    };
    let sorted_range = |group: usize| group * sampling.stride..count.min(group * sampling.stride + sampling.size);
    let (groups, mut done, mut alone) = (count.div_ceil(sampling.stride), 0, new_part());
    while done < groups && groups <= GROUPS_ALONE && (done + 1 == groups || alone.outcome.candidates[0] < TESTS_ALONE) {
        alone.search(sorted_range(done));
        done += 1;
    }

    let mut outcome = alone.finish();
    if done < groups {
        let threads = most_workers(plan, sampling).min(groups - done);
        let (task, next) = ((groups / (threads * TASKS_PER_THREAD)).clamp(1, GROUPS_PER_TASK), AtomicUsize::new(done));
        let outcomes = (0..threads).into_par_iter().with_max_len(1).map(|_| {
            let mut part = new_part();
            loop {
                let first = next.fetch_add(task, Relaxed);
                if first >= groups || !part.goes_on() {
                    return part.finish();
                }
                (first..groups.min(first + task)).for_each(|group| part.search(sorted_range(group)));
            }
        });
        outcome.add(outcomes.reduce(Outcome::default, |mut all, part| *all.add(part)));
    }
    progress.finish()?;
    plan.fault().map_or(Ok(()), |fault| Err(describe("target", fault, Some(format!("{:e}", plan.longest)))))?;
    Ok(Outcome { has_tiny_coordinate: plan.has_tiny_coordinate, ..outcome })
}

/// One thread's part of a search.
struct ThreadSearch<'a, 'b, T> {
    plan: &'a HostPlan<'a, T>,
    worker: Box<dyn Worker<T> + 'a>,
    progress: ThreadProgress<'b>,
    targets: Vec<Target<T>>,
    outcome: Outcome,
}

impl<T: Real> ThreadSearch<'_, '_, T> {
    fn goes_on(&self) -> bool {
        // A search by radius sees at once whose images are too many, so it goes on to name the first such target.
        // Any other fault takes long to find again and again.
        let is_cheap = |fault: Fault| fault.code == TOO_MANY_IMAGES && self.plan.form.most.is_none();
        self.progress.goes_on() && !self.worker.has_given_up() && self.plan.fault().is_none_or(is_cheap)
    }

    /// Searches for at most a group's worth of sorted indices.
    fn search(&mut self, sorted_range: Range<usize>) {
        self.progress.begin(sorted_range.len());
        self.targets.clear();
        self.targets.extend(sorted_range.map(|sorted_index| self.plan.target_at(sorted_index)));
        for targets in self.targets.chunk_by(|a, b| a.system == b.system) {
            if self.goes_on() {
                self.outcome.add(self.worker.search(self.plan, &self.progress, targets));
            }
        }
        self.progress.report(1.0);
    }

    fn finish(mut self) -> Outcome {
        self.worker.finish();
        self.outcome
    }
}
