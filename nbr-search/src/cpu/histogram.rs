//! Counts of pairs by distance.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nearkin_kernels::internal::reserve;
use nearkin_kernels::{Real, Result};

use super::group::Group;
use super::job::Job;
use super::measure::{Measure, Pairs};
use super::pairs::{Consumer, consume_pairs};

/// The table has this many cells for each edge, so that few cells hold two edges...
const CELLS_PER_EDGE: usize = 8;
/// ...but no more than this.
const MOST_CELLS: usize = 1 << 14;
/// Beyond this many edges, threads seldom meet in a bin, and count into the totals instead of a copy each.
const MOST_COPIED_EDGES: usize = 1 << 20;

/// The job's radius is the last of the `edges`, which ascend.
pub(crate) fn count<T: Real>(job: &Job<T>, edges: &[f64]) -> Result<Vec<u64>> {
    let bins = Bins::new(edges);
    let mut totals = Vec::new();
    reserve(&mut totals, edges.len() - 1)?;
    totals.resize_with(edges.len() - 1, AtomicU64::default);
    consume_pairs(job, Measure::Distance, &|_| Box::new(Tally { bins: &bins, counts: Vec::new(), totals: &totals }))?;
    Ok(totals.into_iter().map(AtomicU64::into_inner).collect())
}

/// Finds a distance among the edges, through a table of equal cells from zero to the last edge.
struct Bins<'a> {
    edges: &'a [f64],
    cells_per_length: f64,
    /// The number of edges in the cells before each.
    edges_before: Vec<u32>,
}

impl<'a> Bins<'a> {
    fn new(edges: &'a [f64]) -> Self {
        let cells = edges.len().saturating_mul(CELLS_PER_EDGE).min(MOST_CELLS);
        let cells_per_length = (cells as f64 / edges[edges.len() - 1]).clamp(0.0, f64::MAX);
        let mut bins = Self { edges, cells_per_length, edges_before: Vec::with_capacity(cells + 1) };
        for (before, &edge) in (0..).zip(edges) {
            bins.edges_before.resize(bins.cell_of(edge) + 1, before);
        }
        bins
    }

    /// It never descends, so an edge in an earlier cell than a distance is below it.
    #[inline(always)]
    fn cell_of(&self, length: f64) -> usize {
        (length * self.cells_per_length) as u32 as usize
    }

    /// The number of edges up to `distance`, which is below the last.
    #[inline(always)]
    fn edges_up_to(&self, distance: f64) -> usize {
        let mut passed = self.edges_before[self.cell_of(distance)] as usize;
        passed += usize::from(self.edges[passed] <= distance);
        if self.edges[passed] <= distance {
            passed += self.edges[passed..].partition_point(|&edge| edge <= distance);
        }
        passed
    }
}

/// One thread's counts.
struct Tally<'a> {
    bins: &'a Bins<'a>,
    /// The pairs below the first edge, and then those of each bin.
    counts: Vec<u64>,
    totals: &'a [AtomicU64],
}

impl<T: Real> Consumer<T> for Tally<'_> {
    fn take(&mut self, _: &Group<T>, _: usize, pairs: &Pairs<T>) {
        if self.bins.edges.len() > MOST_COPIED_EDGES {
            let bins = pairs.distances[..pairs.len].iter().filter_map(|&at| self.bins.edges_up_to(at).checked_sub(1));
            return bins.for_each(|bin| _ = self.totals[bin].fetch_add(1, Relaxed));
        }
        self.counts.resize(self.bins.edges.len(), 0);
        let (bins, counts) = (self.bins, &mut self.counts[..]);
        for &distance in &pairs.distances[..pairs.len] {
            counts[bins.edges_up_to(distance)] += 1;
        }
    }

    fn finish(&mut self) {
        for (total, &count) in self.totals.iter().zip(self.counts.iter().skip(1)).filter(|(_, count)| **count > 0) {
            total.fetch_add(count, Relaxed);
        }
    }
}
