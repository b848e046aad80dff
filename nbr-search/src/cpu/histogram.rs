//! Counts of pairs by distance.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nearkin_kernels::{Real, Result};

use super::group::{GROUP_SIZE, Group};
use super::grow;
use super::job::Job;
use super::measure::{Measure, Pairs};
use super::pairs::{Consumer, consume_pairs};
use super::pile::Pile;
use crate::Histogram;
use crate::plan::Outcome;

/// The table has this many cells for each edge, so that few cells hold two edges...
const CELLS_PER_EDGE: usize = 8;
/// ...but no more than this.
const MOST_CELLS: usize = 1 << 14;
/// Beyond this many edges, threads seldom meet in a bin, and count into the totals instead of a copy each.
const MOST_COPIED_EDGES: usize = 1 << 20;

/// Adds each pair this many `times`. The job's radius is the last edge.
pub(crate) fn count<T: Real>(job: &Job<T>, histogram: &mut Histogram, times: u64) -> Result<Outcome> {
    let (edges, table, totals) = (histogram.edges.as_slice()?, &histogram.table, histogram.counts.as_mut_slice()?);
    // SAFETY: an atomic has the size of its integer, a buffer is aligned for it, and this borrow is exclusive.
    let totals = unsafe { &*(std::ptr::from_mut(totals) as *const [AtomicU64]) };
    let all_pairs = &AtomicU64::new(0);
    let outcome = consume_pairs(job, Measure::Distance, &|_| {
        Box::new(Counter { edges, table, totals, times, all_pairs, pairs: 0, counts: Vec::new() })
    })?;
    Ok(Outcome { pairs: all_pairs.load(Relaxed), ..outcome })
}

/// Finds a distance among some edges, through equal cells from zero to the last edge.
#[derive(Debug, Default)]
pub(crate) struct Table {
    cells_per_length: f64,
    /// The number of edges in the cells before each.
    edges_before: Vec<u32>,
}

impl Table {
    pub fn set(&mut self, edges: &[f64]) {
        let cells = edges.len().saturating_mul(CELLS_PER_EDGE).min(MOST_CELLS);
        self.cells_per_length = (cells as f64 / edges[edges.len() - 1]).clamp(0.0, f64::MAX);
        self.edges_before.clear();
        for (before, &edge) in (0..).zip(edges) {
            self.edges_before.resize(self.cell_of(edge) + 1, before);
        }
    }

    /// It never descends, so an edge in an earlier cell than a distance is below it.
    #[inline(always)]
    fn cell_of(&self, length: f64) -> usize {
        (length * self.cells_per_length) as u32 as usize
    }

    /// The number of `edges` up to `distance`, which is below the last.
    #[inline(always)]
    fn edges_up_to(&self, edges: &[f64], distance: f64) -> usize {
        let cell = self.cell_of(distance);
        let mut passed = self.edges_before[cell] as usize;
        passed += usize::from(edges[passed] <= distance);
        if edges[passed] <= distance {
            let end = self.edges_before.get(cell + 1).map_or(edges.len(), |&end| end as usize);
            passed += edges[passed..end].partition_point(|&edge| edge <= distance);
        }
        passed
    }
}

/// One thread's counts.
struct Counter<'a> {
    edges: &'a [f64],
    table: &'a Table,
    totals: &'a [AtomicU64],
    times: u64,
    /// The pairs of the threads that have finished, and of this one.
    all_pairs: &'a AtomicU64,
    pairs: u64,
    /// The pairs below the first edge, and then those of each bin. It is empty until the pairs outnumber the bins.
    counts: Vec<u64>,
}

impl Counter<'_> {
    /// Adds pairs that have `passed` edges up to their distance.
    #[inline(always)]
    fn add_to_totals(&self, passed: usize, pairs: u64) {
        if let Some(total) = self.totals.get(passed.wrapping_sub(1)).filter(|_| pairs > 0) {
            total.fetch_add(pairs.wrapping_mul(self.times), Relaxed);
        }
    }
}

impl<T: Real> Consumer<T> for Counter<'_> {
    fn take(&mut self, _: &Group<T>, _: usize, pairs: &Pairs<T>) -> Result<()> {
        let (edges, table, distances) = (self.edges, self.table, &pairs.distances[..pairs.len]);
        self.pairs += distances.len() as u64;
        if edges.len() > MOST_COPIED_EDGES || edges.len() as u64 > self.pairs {
            distances.iter().for_each(|&distance| self.add_to_totals(table.edges_up_to(edges, distance), 1));
            return Ok(());
        }
        grow(&mut self.counts, edges.len())?;
        let counts = &mut self.counts[..];
        for &distance in distances {
            counts[table.edges_up_to(edges, distance)] += 1;
        }
        Ok(())
    }

    fn take_pile(&mut self, group: &Group<T>, pile: &Pile<T>) -> bool {
        let (edges, mut found) = (self.edges, [(0, 0); GROUP_SIZE]);
        let passed =
            |at: f64| if at < edges[edges.len() - 1] { self.table.edges_up_to(edges, at) } else { edges.len() };
        for (found, target) in found.iter_mut().zip(group.targets) {
            let [nearest, farthest] = pile.distances(target);
            *found = (passed(nearest), pile.kept(target, nearest).iter().map(|places| places.len() as u64).sum());
            if nearest != farthest && found.0 != passed(farthest) {
                return false;
            }
        }
        for same_bin in found.chunk_by(|a, b| a.0 == b.0) {
            let pairs = same_bin.iter().map(|(_, pairs)| pairs).sum();
            self.pairs += pairs;
            self.add_to_totals(same_bin[0].0, pairs);
        }
        true
    }

    fn finish(&mut self) {
        self.all_pairs.fetch_add(self.pairs, Relaxed);
        self.counts.iter().enumerate().for_each(|(passed, &pairs)| self.add_to_totals(passed, pairs));
    }
}
