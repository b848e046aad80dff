//! Shares the groups between threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::Level;
use nearkin_kernels::internal::Fault;
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::group::{GROUP_SIZE, Group};
use super::job::{Job, Target};
use super::output::Output;
use super::rows::Finder;
use crate::NeighborList;
use crate::fault::{ROW_TOO_LONG, describe};
use crate::plan::Outcome;

/// The most groups that a thread takes at once. They follow each other, and so find their particles in its cache.
const GROUPS_PER_TASK: usize = 16;
/// Tasks are smaller unless each thread gets this many.
const TASKS_PER_THREAD: usize = 32;
/// A thread does the groups of a search alone until it has tested this many candidates for them, which takes about as
/// long as waking others, unless the search has more than...
const TESTS_ALONE: u64 = 1 << 20;
/// ...this many groups.
const GROUPS_ALONE: usize = 8;

/// Which targets to search: the first `size` of every `stride` places. `size` is at most that of a group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub size: usize,
    pub stride: usize,
}

fn merge(a: Result<Outcome, Fault>, b: Result<Outcome, Fault>) -> Result<Outcome, Fault> {
    let join = |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1].max(b[1])];
    match (a, b) {
        (Ok(a), Ok(b)) => {
            let (candidates, nodes) = (join(a.candidates, b.candidates), join(a.nodes, b.nodes));
            Ok(Outcome { longest_row: a.longest_row.max(b.longest_row), candidates, nodes, ..a })
        }
        (Err(a), Err(b)) => Err(a.min(b)),
        (Err(fault), _) | (_, Err(fault)) => Err(fault),
    }
}

thread_local! {
    static LEVEL: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// Runs `work` with the calling thread's searches at this SIMD level, so that tests can reach each one.
pub fn with_simd_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    let before = LEVEL.replace(Some(level));
    let result = work();
    LEVEL.set(before);
    result
}

/// One attempt at filling `list`, which was begun for the job's plan.
pub(crate) fn search<T: Real, const D: usize>(
    job: &Job<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
) -> Result<Outcome> {
    search_share(job, list, limit, Share { size: GROUP_SIZE, stride: GROUP_SIZE })
}

pub(super) fn search_share<T: Real, const D: usize>(
    job: &Job<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
    share: Share,
) -> Result<Outcome> {
    let output = Output::new(list, job.shift_dims, limit)?;
    let outcome = search_precompiled(job, &output, share).map_err(|fault| describe("target", fault, None))?;
    let (seen, pairs) = output.totals();
    Ok(Outcome { seen, pairs, slots: pairs, ..outcome })
}

/// The SIMD loops are slow to compile. Reaching them through functions that are not generic compiles them here, once,
/// rather than in each crate that uses a search.
fn search_precompiled<T: Real>(job: &Job<T>, output: &Output, share: Share) -> Result<Outcome, Fault> {
    #[inline(never)]
    fn single(job: &Job<f32>, output: &Output, share: Share) -> Result<Outcome, Fault> {
        search_into(job, output, share)
    }
    #[inline(never)]
    fn double(job: &Job<f64>, output: &Output, share: Share) -> Result<Outcome, Fault> {
        search_into(job, output, share)
    }
    let job = std::ptr::from_ref(job);
    // SAFETY: `Real` is sealed to f32 and f64, so its size tells which one `T` is, and the cast changes nothing.
    unsafe {
        if size_of::<T>() == 4 { single(&*job.cast(), output, share) } else { double(&*job.cast(), output, share) }
    }
}

fn search_into<T: Real>(job: &Job<T>, output: &Output, share: Share) -> Result<Outcome, Fault> {
    let (level, count) = (LEVEL.get().unwrap_or_else(Level::new), job.targets.given.len());
    let places = |group: usize| group * share.stride..count.min(group * share.stride + share.size);
    let (groups, mut done, mut alone) = (count.div_ceil(share.stride), 0, Worker::new(level, job, output));
    while done < groups && groups <= GROUPS_ALONE && (done + 1 == groups || alone.tests() < TESTS_ALONE) {
        alone.search(places(done));
        done += 1;
    }
    if done == groups {
        return alone.finish();
    }

    let threads = rayon::current_num_threads().min(groups - done);
    let (task, next) = ((groups / (threads * TASKS_PER_THREAD)).clamp(1, GROUPS_PER_TASK), AtomicUsize::new(done));
    let outcomes = (0..threads).into_par_iter().with_max_len(1).map(|_| {
        let mut worker = Worker::new(level, job, output);
        loop {
            let first = next.fetch_add(task, Relaxed);
            if first >= groups || output.has_given_up() {
                return worker.finish();
            }
            (first..groups.min(first + task)).for_each(|group| worker.search(places(group)));
        }
    });
    merge(alone.finish(), outcomes.reduce(|| Ok(Outcome::default()), merge))
}

/// One thread's part of a search.
struct Worker<'a, T> {
    job: &'a Job<'a, T>,
    output: &'a Output<'a>,
    finder: Finder<'a>,
    targets: Vec<Target<T>>,
    outcome: Result<Outcome, Fault>,
}

impl<'a, T: Real> Worker<'a, T> {
    fn new(level: Level, job: &'a Job<T>, output: &'a Output) -> Self {
        Self { job, output, finder: Finder::new(level, output), targets: Vec::new(), outcome: Ok(Outcome::default()) }
    }

    fn tests(&self) -> u64 {
        self.outcome.map_or(0, |outcome| outcome.candidates[0])
    }

    /// Finds the rows of at most a group's worth of places.
    fn search(&mut self, places: Range<usize>) {
        self.targets.clear();
        self.targets.extend(places.map(|place| self.job.target_at(place)));
        for targets in self.targets.chunk_by(|a, b| a.system == b.system).take_while(|_| !self.output.has_given_up()) {
            let found = match &Group::new(self.job, targets) {
                Ok(group) => self.finder.find(group),
                Err(fault) => Err(*fault),
            };
            if matches!(found, Err(Fault { code: ROW_TOO_LONG, .. })) {
                // Other rows may take as long to overflow, so every thread stops.
                self.output.give_up();
            }
            self.outcome = merge(self.outcome, found);
        }
    }

    fn finish(self) -> Result<Outcome, Fault> {
        self.finder.finish();
        self.outcome
    }
}
