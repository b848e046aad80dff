//! Finds the tiles whose boxes are within the outer radius.
//!
//! Each task writes the entries of a run of super-clusters to arrays of its own, which are then laid end to end. So the
//! list is the same with any number of threads.

mod bound;
pub(super) mod cluster;
mod entries;
mod walk;

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::tasks::{self, try_chunks};
use nearkin_kernels::{Error, ErrorKind, Result, dispatch};
use nearkin_octree::walk::HostTree;

use self::bound::spend_least_bytes;
use self::entries::{ByteBudget, COPIES, TaskTiles};
use self::walk::{SearchSpace, search_super_clusters};
use crate::state::boxes::Boxes;
use crate::state::cpu::HostList;
use crate::state::layout::{Entry, SUPER_CLUSTER, bytes_of};
use crate::state::{ListState, TileBuffers};
use crate::tiles::cpu::simd::TileScalar;
use crate::tiles::cpu::tasks::count_for;

/// A thread is woken for no fewer super-clusters than this, where the cell is larger than the outer radius.
const SUPER_CLUSTERS_PER_TASK: usize = 8;
/// A search may store this many bytes, or as many as it has room for, before it asks how much memory is free.
const BYTES_BEFORE_ASKING: usize = 1 << 27;

#[derive(Debug, Default)]
pub(crate) struct HostTileSearch {
    parts: Vec<TaskTiles>,
}

impl HostTileSearch {
    /// After an error it holds no memory.
    pub fn run<T: TileScalar>(&mut self, state: &mut ListState<T>, boxes: &Boxes<T>, images: [i32; 3]) -> Result<()> {
        let tree = HostTree { boxes: boxes.nodes.as_slice()?, links: boxes.links.as_slice()?, dims: 3 };
        let space = SearchSpace { list: &HostList::new(state)?, tree, quads: boxes.quads.as_slice()?, images };
        self.find(&space).and_then(|()| self.gather(&mut state.tiles)).inspect_err(|_| self.parts.clear())
    }

    /// The bytes that it holds.
    fn room(&self) -> usize {
        self.parts
            .iter()
            .map(|part| bytes_of(part.entries.capacity(), part.items.capacity(), part.masks.capacity()))
            .sum()
    }

    fn find<T: TileScalar>(&mut self, space: &SearchSpace<T>) -> Result<()> {
        let (device, super_clusters) = (space.list.device, space.list.count.div_ceil(SUPER_CLUSTER));
        // In a small cell, most of a super-cluster's 27 nearest images are out of reach, and the rest are more work.
        let work = super_clusters.saturating_mul(space.image_count().div_ceil(27));
        self.parts.resize_with(count_for(work, SUPER_CLUSTERS_PER_TASK).min(super_clusters), TaskTiles::default);

        match self.find_within(space, &ByteBudget::new(device, self.room().max(BYTES_BEFORE_ASKING))) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
            outcome => return outcome,
        }
        let limit = (device.available_memory()? / COPIES).saturating_add(self.room());
        spend_least_bytes(space, &ByteBudget::new(device, limit))?;
        self.find_within(space, &ByteBudget::new(device, limit))
    }

    fn find_within<T: TileScalar>(&mut self, space: &SearchSpace<T>, budget: &ByteBudget) -> Result<()> {
        let (super_clusters, count) = (space.list.count.div_ceil(SUPER_CLUSTER), self.parts.len());
        let task = &space.list.device.task(super_clusters.saturating_mul(space.image_count()));
        try_chunks(&mut self.parts, 1, &|part, own| {
            let (found, super_clusters) = (&mut own[0], tasks::share(super_clusters, part, count));
            dispatch!(space.list.level, simd => search_super_clusters(simd, space, super_clusters, budget, found, task))
        })
    }

    fn gather(&mut self, tiles: &mut TileBuffers) -> Result<()> {
        let mut ends = [0; 3];
        for part in &mut self.parts {
            part.starts = ends;
            ends = [ends[0] + part.entries.len(), ends[1] + part.items.len(), ends[2] + part.masks.len()];
        }
        if u32::try_from(ends[2]).is_err() {
            return Err(Error::out_of_memory(self.room() as u128, tiles.masks.device()));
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
                for (index, entry) in (first_entry..).zip(&part.entries) {
                    let (first_item, first_mask) =
                        (entry.first_item + first_item as u64, entry.first_mask + first_mask as u32);
                    entries.set(index, Entry { first_item, first_mask, ..*entry });
                }
            }
        });
        Ok(())
    }
}
