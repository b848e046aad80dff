//! What a list has done, what it holds, and what it has missed.

use nearkin_kernels::{Positions, Real, Result};
use nearkin_nbr_search::{NeighborList, Query, Search};
use nearkin_octree::layout::Point;

use crate::export;
use crate::list::PairList;
use crate::state::layout::TILE;

/// The history and the size of a [`PairList`]. A tile has 32 pairs, and each pair is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The builds so far, the first included.
    pub builds: u64,
    /// The rolling prunes so far, of one part or of all.
    pub prunes: u64,
    /// The tiles that the last build found by their boxes.
    pub built_tiles: u64,
    /// Those that the fresh prune kept.
    pub outer_tiles: u64,
    /// Those that are computed now.
    pub inner_tiles: u64,
    /// The list's pairs within the cutoff, exactly: those that [`PairList::export`] gives.
    pub pairs: u64,
    /// The excluded ones among them.
    pub excluded_pairs: u64,
}

impl Stats {
    /// The share of the tested pairs that are in range and not excluded, or zero if none is tested.
    pub fn share_in_range(&self) -> f64 {
        (self.pairs - self.excluded_pairs) as f64 / (self.inner_tiles.max(1) * TILE as u64) as f64
    }
}

impl<T: Real> PairList<T> {
    /// Counts the tiles and the pairs, which costs about as much as the forces. It waits.
    pub fn stats(&mut self) -> Result<Stats> {
        let counts = self.find_pairs(None)?;
        let [built_tiles, outer_tiles, inner_tiles] = export::count_tiles(&self.state, &mut self.export)?;
        let (builds, prunes) = (self.state.all_builds(), self.state.prunes + self.state.decided[1]);
        let (pairs, excluded_pairs) = (counts.live + counts.excluded, counts.excluded);
        Ok(Stats { builds, prunes, built_tiles, outer_tiles, inner_tiles, pairs, excluded_pairs })
    }

    /// Counts, exactly, the pairs within the cutoff that the list does not have now. It leaves the list as it is.
    ///
    /// It runs a neighbor search of its own, so it allocates, waits, and costs a few builds.
    pub fn audit(&mut self) -> Result<u64> {
        let device = self.device().clone();
        let task = device.task(3);
        let (found, state) = (task.part(1, || self.find_pairs(None))?, &self.state);
        let axes = [0, 1, 2].map(|axis| state.atoms.given.as_ptr().cast::<T>().wrapping_add(axis));
        let stride = size_of::<Point<T>>() / size_of::<T>();
        // SAFETY: each atom's slot holds a point, which starts with its coordinates, and the list is borrowed.
        let positions = unsafe { Positions::from_raw(&state.device, axes, stride, state.atoms.count) };
        let mut all = NeighborList::new(&state.device);
        let query = Query::within(state.radii.cutoff).counts_only();
        let mut search = Search::builder(&device).domain(self.domain).build(positions)?;
        task.part(2, || search.run(&query, &mut all))?;
        Ok((all.pairs() / 2).abs_diff(found.live + found.excluded))
    }
}
