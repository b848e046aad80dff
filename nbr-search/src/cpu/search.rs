//! Shares the groups between threads, and places their rows in the list.
//!
//! A group whose candidates are all held at once has its rows found in one pass, and copied into room that it claims
//! with one atomic add. Any other group is counted first, and then searched again.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::{Level, Simd, dispatch};
use nearkin_kernels::internal::{DisjointSlice, Fault};
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::group::{GROUP_SIZE, Group, Hits, Scratch, Sink};
use super::job::{Job, Target};
use super::tiles::Candidates;
use crate::NeighborList;
use crate::fault::{ROW_TOO_LONG, describe, fault};
use crate::plan::Outcome;

/// The targets in one task.
const TASK_SIZE: usize = 4 * GROUP_SIZE;
/// A list with no room yet is sized from one task in this many...
const SAMPLE_STRIDE: usize = 32;
/// ...if that makes this many tasks.
const LEAST_SAMPLES: usize = 4;

/// The list, as all threads write it.
struct Output<'a> {
    starts: DisjointSlice<'a, u64>,
    counts: DisjointSlice<'a, u32>,
    indices: DisjointSlice<'a, u32>,
    shifts: DisjointSlice<'a, i32>,
    shift_dims: usize,
    is_list: bool,
    capacity: u64,
    limit: u64,
    slots: AtomicU64,
    seen: AtomicU64,
}

impl Output<'_> {
    /// Notes more pairs, and returns whether the list is still within its limit.
    fn see(&self, pairs: usize) -> bool {
        self.seen.fetch_add(pairs as u64, Relaxed) + pairs as u64 <= self.limit
    }

    /// Gives the targets' rows their counts and room. Returns the first slot, if they fit.
    fn claim<T>(&self, targets: &[Target<T>], counts: &[u64]) -> Option<u64> {
        let pairs = counts.iter().sum();
        let first = self.slots.fetch_add(pairs, Relaxed);
        let mut start = first;
        for (target, &count) in targets.iter().zip(counts) {
            // SAFETY: each row belongs to one target, and each target to one group.
            unsafe {
                self.counts.set(target.row, count as u32);
                if self.is_list {
                    self.starts.set(target.row, start);
                }
            }
            start += count;
        }
        (self.is_list && first + pairs <= self.capacity).then_some(first)
    }

    /// # Safety
    /// The caller has claimed these slots.
    unsafe fn write(&self, slot: u64, hits: &Hits) {
        let slots = slot as usize..slot as usize + hits.labels().len();
        // SAFETY: the caller's promise.
        unsafe {
            self.shifts.part(slots.start * self.shift_dims..slots.end * self.shift_dims).copy_from_slice(&hits.shifts);
            self.indices.part(slots).copy_from_slice(hits.labels());
        }
    }
}

/// Finds the rows of one group.
struct Rows<'a> {
    output: &'a Output<'a>,
    hits: &'a mut Hits,
    /// The counts so far or, in a second pass, the slot that each row has come to.
    counts: [u64; GROUP_SIZE],
    has_spilled: bool,
    is_second_pass: bool,
}

impl<S: Simd, T: Real> Sink<S, T> for Rows<'_> {
    #[inline(never)]
    fn take(&mut self, simd: S, group: &Group<T>, candidates: &Candidates, is_last: bool) -> bool {
        self.has_spilled |= !is_last;
        let lists = self.is_second_pass || (self.output.is_list && !self.has_spilled && self.output.capacity > 0);
        self.hits.clear();
        simd.vectorize(
            #[inline(always)]
            || {
                let mut pairs = 0;
                for member in 0..group.targets.len() {
                    let count = if lists {
                        group.list(simd, member, candidates, self.hits)
                    } else {
                        group.count(simd, member, candidates)
                    };
                    if self.is_second_pass {
                        // SAFETY: the first pass counted these same pairs, and claimed room for them.
                        unsafe { self.output.write(self.counts[member], self.hits) };
                        self.hits.clear();
                    }
                    self.counts[member] += count as u64;
                    pairs += count;
                }
                self.is_second_pass
                    || (self.output.see(pairs) && self.counts.iter().all(|&count| count < u32::MAX.into()))
            },
        )
    }
}

#[inline(always)]
fn search_group<S: Simd, T: Real>(
    simd: S,
    group: &Group<T>,
    output: &Output,
    (scratch, hits): &mut (Scratch, Hits),
) -> Result<Outcome, Fault> {
    let (targets, mut outcome) = (group.targets, Outcome::default());
    let mut rows = Rows { output, hits, counts: [0; GROUP_SIZE], has_spilled: false, is_second_pass: false };
    loop {
        let work = group.sweep(simd, scratch, &mut rows);
        if rows.is_second_pass {
            return Ok(outcome);
        }
        let counts = &mut rows.counts[..targets.len()];
        if let Some(member) = counts.iter().position(|&count| count >= u32::MAX.into()) {
            return Err(fault(ROW_TOO_LONG, targets[member].row));
        }
        let Some([candidates, nodes]) = work else { return Ok(outcome) };
        outcome.longest_row = counts.iter().copied().max().unwrap_or(0);
        [outcome.candidates, outcome.nodes] = [candidates, nodes].map(|work| [work * targets.len() as u64, work]);

        let Some(mut slot) = output.claim(targets, counts) else { return Ok(outcome) };
        if !rows.has_spilled {
            // SAFETY: the slots were just claimed for these hits.
            unsafe { output.write(slot, rows.hits) };
            return Ok(outcome);
        }
        counts.iter_mut().for_each(|count| slot += std::mem::replace(count, slot));
        rows.is_second_pass = true;
    }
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

#[inline(always)]
fn search_places<S: Simd, T: Real>(
    simd: S,
    job: &Job<T>,
    places: Range<usize>,
    output: &Output,
    scratch: &mut (Scratch, Hits),
) -> Result<Outcome, Fault> {
    let (mut targets, mut outcome) = ([Target::default(); TASK_SIZE], Ok(Outcome::default()));
    targets.iter_mut().zip(places.clone()).for_each(|(target, place)| *target = job.target_at(place));
    let systems = targets[..places.len()].chunk_by(|a, b| a.system == b.system);
    for targets in systems.flat_map(|system| system.chunks(GROUP_SIZE)) {
        if output.seen.load(Relaxed) > output.limit {
            break;
        }
        let found = match Group::new(job, targets) {
            Ok(group) => search_group(simd, &group, output, scratch),
            Err(fault) => Err(fault),
        };
        if matches!(found, Err(Fault { code: ROW_TOO_LONG, .. })) {
            // Other rows may take as long to overflow, so every thread stops.
            output.seen.store(output.limit + 1, Relaxed);
        }
        outcome = merge(outcome, found);
    }
    outcome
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

/// One attempt at filling `list`, which was begun for the job's plan. It searches one task in every `stride`.
pub(crate) fn search<T: Real, const D: usize>(
    job: &Job<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
    stride: usize,
) -> Result<Outcome> {
    let output = Output {
        is_list: list.has_pairs(),
        capacity: list.capacity(),
        starts: DisjointSlice::new(list.starts.as_mut_slice()?),
        counts: DisjointSlice::new(list.counts.as_mut_slice()?),
        indices: DisjointSlice::new(list.columns.indices.as_mut_slice()?),
        shifts: DisjointSlice::new(list.columns.shifts.as_mut_slice()?.as_flattened_mut()),
        shift_dims: job.shift_dims,
        limit: limit.min(u64::MAX / 2),
        slots: AtomicU64::new(0),
        seen: AtomicU64::new(0),
    };
    let outcome = search_precompiled(job, &output, stride).map_err(|fault| describe("target", fault, None))?;
    let pairs = output.slots.into_inner();
    Ok(Outcome { seen: output.seen.into_inner(), pairs, slots: pairs, ..outcome })
}

/// The SIMD loops are slow to compile. Reaching them through functions that are not generic compiles them here, once,
/// rather than in each crate that uses a search.
fn search_precompiled<T: Real>(job: &Job<T>, output: &Output, stride: usize) -> Result<Outcome, Fault> {
    #[inline(never)]
    fn single(job: &Job<f32>, output: &Output, stride: usize) -> Result<Outcome, Fault> {
        search_into(job, output, stride)
    }
    #[inline(never)]
    fn double(job: &Job<f64>, output: &Output, stride: usize) -> Result<Outcome, Fault> {
        search_into(job, output, stride)
    }
    let job = std::ptr::from_ref(job);
    // SAFETY: `Real` is sealed to f32 and f64, so its size tells which one `T` is, and the cast changes nothing.
    unsafe {
        if size_of::<T>() == 4 { single(&*job.cast(), output, stride) } else { double(&*job.cast(), output, stride) }
    }
}

fn search_into<T: Real>(job: &Job<T>, output: &Output, stride: usize) -> Result<Outcome, Fault> {
    let (level, count) = (LEVEL.get().unwrap_or_else(Level::new), job.targets.given.len());
    let tasks = (0..count).into_par_iter().step_by(TASK_SIZE * stride);
    let outcomes = tasks.map_init(Default::default, |scratch, first| {
        dispatch!(level, simd => search_places(simd, job, first..count.min(first + TASK_SIZE), output, scratch))
    });
    outcomes.reduce(|| Ok(Outcome::default()), merge)
}

/// Sizes a list that has no room yet from a sample, so that its first search need not be repeated.
pub(crate) fn reserve_by_sample<T: Real, const D: usize>(job: &Job<T>, list: &mut NeighborList<T, D>) -> Result<()> {
    let (rows, stride) = (list.rows(), TASK_SIZE * SAMPLE_STRIDE);
    if !list.has_pairs() || list.capacity() > 0 || rows < LEAST_SAMPLES * stride {
        return Ok(());
    }
    let limit = list.most_pairs()?;
    // The whole search reports any fault: it finds the first.
    let Ok(sample) = search(job, list, limit, SAMPLE_STRIDE) else { return Ok(()) };
    if sample.seen > limit {
        return Err(list.too_large(sample.seen, true));
    }
    let sampled = rows / stride * TASK_SIZE + (rows % stride).min(TASK_SIZE);
    let mean = (sample.pairs - sample.longest_row) as f64 / (sampled - 1) as f64;
    // A guess that does not fit says nothing about the list itself.
    let _ = list.reserve((1.08 * mean * rows as f64) as u64 + sample.longest_row);
    Ok(())
}
