//! Finds exactly the live pairs within the cutoff, for the counts, the export and users' functions.

use fearless_simd::prelude::*;
use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Real, Result};

use super::select::{Cluster, SelectedItems, TileIndices, live_in_tile};
use super::simd::{TileLanes, TileScalar, with_lanes};
use super::tasks::HostTiles;
use crate::state::cpu::HostList;
use crate::state::layout::{CLUSTER, CLUSTERS, MAX_ITEMS, QUAD, SUPER_CLUSTER};

/// The hits in one tile.
#[derive(Clone, Copy, Default)]
pub(crate) struct TileHits {
    pub quad: u32,
    /// A bit for each.
    pub pairs: u32,
}

/// The hits that one cluster has in one entry.
pub(crate) struct ClusterHits<'a> {
    pub first_slot: usize,
    pub shift: [i32; 3],
    pub tiles: &'a [TileHits],
}

impl TileHits {
    /// Each pair's atom of the cluster and atom of the quad.
    #[inline(always)]
    pub fn members(self) -> impl Iterator<Item = (usize, usize)> {
        let mut left = self.pairs;
        std::iter::from_fn(move || {
            let pair = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some((pair / QUAD, pair % QUAD))
        })
    }
}

pub(crate) type VisitHits<'a> = &'a mut dyn FnMut(&ClusterHits) -> Result<()>;

precompiled! {
    /// Calls `visit` with the hits of each cluster in each entry, if it has any.
    pub(crate) fn find_hits<T>(list: &HostList<T>, tiles: HostTiles, visit: VisitHits) -> Result<()> {
        with_lanes!(T, list.level, lanes => visit_hits(lanes, list, tiles, visit))
    }
}

/// Those of the `unsure` pairs that the pair formula counts.
#[cold]
fn recheck<T: Real>(list: &HostList<T>, first_slot: usize, shift: [i32; 3], unsure: TileHits) -> u32 {
    let counts = |&(i, j): &(usize, usize)| list.is_pair(first_slot + i, unsure.quad as usize * QUAD + j, shift);
    unsure.members().filter(counts).map(|(i, j)| 1 << (i * QUAD + j)).sum()
}

#[inline(always)]
fn visit_hits<T: TileScalar, L: TileLanes<T>>(
    lanes: L,
    list: &HostList<T>,
    tiles: HostTiles,
    visit: VisitHits,
) -> Result<()> {
    let (mut selected, mut indices) = (SelectedItems::EMPTY, TileIndices::EMPTY);
    let (sure2, maybe2) = (lanes.splat(list.cutoff.sure.into()), lanes.splat(list.cutoff.maybe.into()));
    let mut hits = [TileHits::default(); MAX_ITEMS];
    for entry in tiles.entries {
        let (items, masks, shift) = (tiles.items_of(entry), tiles.masks_of(entry), entry.shift);
        selected.fill(entry, items, |item| item.inner);
        for cluster in 0..CLUSTERS {
            let first_slot = entry.super_cluster as usize * SUPER_CLUSTER + cluster * CLUSTER;
            let (own, mut len) = (Cluster::new(lanes, list, first_slot, list.offset(shift)), 0);
            for index in selected.indices(cluster, &mut indices).iter() {
                let (item, mut sure, mut maybe) = (selected.item(index), 0, 0);
                let quad = items[item].quad;
                for vector in 0..Cluster::<T, L>::VECTORS {
                    let distances2 = own.distances2(vector, &list.quads[quad as usize]);
                    sure |= (distances2.simd_lt(sure2).to_bitmask() as u32) << (vector * L::Vector::LEN);
                    maybe |= (distances2.simd_le(maybe2).to_bitmask() as u32) << (vector * L::Vector::LEN);
                }
                let live = masks.get(item).map_or(u32::MAX, |mask| live_in_tile(lanes.simd(), mask, cluster));
                let (mut pairs, unsure) = (live & sure, live & maybe & !sure);
                if unsure != 0 {
                    pairs |= recheck(list, first_slot, shift, TileHits { quad, pairs: unsure });
                }
                hits[len] = TileHits { quad, pairs };
                len += usize::from(pairs != 0);
            }
            if len > 0 {
                visit(&ClusterHits { first_slot, shift, tiles: &hits[..len] })?;
            }
        }
    }
    Ok(())
}
