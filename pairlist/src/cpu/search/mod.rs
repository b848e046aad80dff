//! Finds the tiles whose boxes are within the outer radius. Mirrors `search.cu`.
//!
//! Each task writes the entries of a run of super-clusters to arrays of its own, which are then laid end to end. So the
//! list is the same with any number of threads.

mod bound;
mod entries;
mod walk;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Device, Result};
use nearkin_octree::walk::HostTree;

use self::entries::Found;
use self::walk::{Search, Space};
use super::scene::Scene;
use super::simd::Scalar;
use super::tasks;
use super::tuning::{BYTES_BEFORE_ASKING, SUPER_CLUSTERS_PER_TASK};
use crate::boxes::Boxes;
use crate::layout::{Entry, SUPER_CLUSTER};
use crate::state::Tiles;

/// The tasks hold one copy of the list, and the state another.
const COPIES: usize = 2;

/// The bytes that the tasks of one search have found.
struct Budget {
    spent: AtomicUsize,
    limit: usize,
}

impl Budget {
    fn new(limit: usize) -> Self {
        Self { spent: AtomicUsize::new(0), limit }
    }

    /// Returns whether the search may go on.
    fn spend(&self, bytes: usize) -> bool {
        self.spent.fetch_add(bytes, Relaxed).saturating_add(bytes) <= self.limit
    }

    fn check(&self, device: &Device) -> Result<()> {
        if self.spend(0) {
            Ok(())
        } else {
            Err(nearkin_kernels::Error::out_of_memory(self.spent.load(Relaxed) as u128 * COPIES as u128, device))
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Searcher {
    parts: Vec<Found>,
}

impl Searcher {
    /// After an error it holds no memory.
    pub fn search<T: Scalar>(
        &mut self,
        scene: &Scene<T>,
        boxes: &Boxes<T>,
        images: [i32; 3],
        tiles: &mut Tiles,
    ) -> Result<()> {
        let tree = HostTree { boxes: boxes.nodes.as_slice()?, links: boxes.links.as_slice()?, dims: 3 };
        let space = Space { scene, tree, quads: boxes.quads.as_slice()?, images };
        self.find(&space, tiles.items.device()).and_then(|()| self.gather(tiles)).inspect_err(|_| self.parts.clear())
    }

    fn find<T: Scalar>(&mut self, space: &Space<T>, device: &Device) -> Result<()> {
        let super_clusters = space.scene.count.div_ceil(SUPER_CLUSTER);
        // In a small cell, most of a super-cluster's 27 nearest images are out of reach, and the rest are more work.
        let work = super_clusters.saturating_mul(space.image_count().div_ceil(27));
        self.parts.resize_with(tasks::count_for(work, SUPER_CLUSTERS_PER_TASK).min(super_clusters), Found::default);

        let held: usize = self.parts.iter().map(Found::room).sum();
        let budget = Budget::new(held.max(BYTES_BEFORE_ASKING));
        self.run(space, &budget)?;
        if budget.spend(0) {
            return Ok(());
        }
        let held: usize = self.parts.iter().map(Found::room).sum();
        let limit = (device.available_memory()? / COPIES).saturating_add(held);
        bound::count_least_bytes(space, limit)?.check(device)?;
        let budget = Budget::new(limit);
        self.run(space, &budget).and_then(|()| budget.check(device))
    }

    /// It stops early if the budget runs out.
    fn run<T: Scalar>(&mut self, space: &Space<T>, budget: &Budget) -> Result<()> {
        let (super_clusters, count) = (space.scene.count.div_ceil(SUPER_CLUSTER), self.parts.len());
        let task = &space.scene.device.task(super_clusters.saturating_mul(space.image_count()));
        tasks::try_each(&mut self.parts, &|part, found| {
            found.clear();
            let super_clusters = tasks::share(super_clusters, part, count);
            T::dispatch(space.scene.level, Search { space, super_clusters, budget, found, task })
        })
    }

    fn gather(&mut self, tiles: &mut Tiles) -> Result<()> {
        let mut ends = [0; 3];
        for part in &mut self.parts {
            part.starts = ends;
            ends = [ends[0] + part.entries.len(), ends[1] + part.items.len(), ends[2] + part.masks.len()];
        }
        if u32::try_from(ends[2]).is_err() {
            return Err(nearkin_kernels::Error::out_of_memory(
                self.parts.iter().map(|part| part.room() as u128).sum(),
                tiles.masks.device(),
            ));
        }
        tiles.entries.resize_for_overwrite(ends[0])?;
        tiles.items.resize_for_overwrite(ends[1])?;
        tiles.masks.resize_for_overwrite(ends[2])?;
        let entries = DisjointSlice::new(tiles.entries.as_mut_slice()?);
        let items = DisjointSlice::new(tiles.items.as_mut_slice()?);
        let masks = DisjointSlice::new(tiles.masks.as_mut_slice()?);
        tasks::for_each(self.parts.len(), &|task| {
            let part = &self.parts[task];
            let [first_entry, first_item, first_mask] = part.starts;
            // SAFETY: the parts lie end to end.
            unsafe {
                items.part(first_item..first_item + part.items.len()).copy_from_slice(&part.items);
                masks.part(first_mask..first_mask + part.masks.len()).copy_from_slice(&part.masks);
                for (place, entry) in (first_entry..).zip(&part.entries) {
                    let (first_item, first_mask) =
                        (entry.first_item + first_item as u64, entry.first_mask + first_mask as u32);
                    entries.set(place, Entry { first_item, first_mask, ..*entry });
                }
            }
        });
        Ok(())
    }
}
