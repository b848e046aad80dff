//! Finds exactly the live pairs within the cutoff, for the counts, the export and users' functions.

use fearless_simd::prelude::*;
use nearkin_kernels::{Real, Result};

use super::batch::{Batch, CLUSTERS, Cluster, Places, live_in_tile};
use super::scene::{List, Scene};
use super::simd::{Kernel, Lanes, Scalar};
use crate::layout::{CLUSTER, MAX_ITEMS, QUAD, SUPER_CLUSTER};

/// The pairs of one tile.
#[derive(Clone, Copy, Default)]
pub(super) struct Hit {
    pub quad: u32,
    /// A bit for each.
    pub pairs: u32,
}

/// The pairs that one cluster has in one entry.
pub(super) struct Hits<'a> {
    pub first_slot: usize,
    pub shift: [i32; 3],
    pub tiles: &'a [Hit],
}

impl Hit {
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

pub(super) type Visit<'a> = &'a mut dyn FnMut(&Hits) -> Result<()>;

/// [`find`], as a pointer that is compiled in this crate.
pub(super) type Find<T> = fn(&Scene<T>, List, Visit) -> Result<()>;

pub(super) fn find<T: Scalar>(scene: &Scene<T>, list: List, visit: Visit) -> Result<()> {
    T::dispatch(scene.level, Finder { scene, list, visit })
}

/// Those of the pairs in doubt that the pair formula counts.
#[cold]
fn settle<T: Real>(scene: &Scene<T>, first_slot: usize, shift: [i32; 3], doubts: Hit) -> u32 {
    let counts = |&(i, j): &(usize, usize)| scene.is_pair(first_slot + i, doubts.quad as usize * QUAD + j, shift);
    doubts.members().filter(counts).map(|(i, j)| 1 << (i * QUAD + j)).sum()
}

struct Finder<'a, T> {
    scene: &'a Scene<'a, T>,
    list: List<'a>,
    visit: Visit<'a>,
}

impl<T: Scalar> Kernel<T> for Finder<'_, T> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<L: Lanes<T>>(self, lanes: L) -> Result<()> {
        let (scene, mut batch, mut places) = (self.scene, Batch::EMPTY, Places::EMPTY);
        let (sure2, maybe2) = (lanes.splat(scene.cutoff.sure.into()), lanes.splat(scene.cutoff.maybe.into()));
        let mut hits = [Hit::default(); MAX_ITEMS];
        for entry in self.list.entries {
            let (items, masks, shift) = (self.list.items_of(entry), self.list.masks_of(entry), entry.shift);
            batch.fill(entry, items, |item| item.inner);
            for cluster in 0..CLUSTERS {
                let first_slot = entry.super_cluster as usize * SUPER_CLUSTER + cluster * CLUSTER;
                let (own, mut len) = (Cluster::new(lanes, scene, first_slot, scene.offset(shift)), 0);
                for place in batch.places(cluster, &mut places).iter() {
                    let (item, mut sure, mut maybe) = (batch.item(place), 0, 0);
                    let quad = items[item].quad;
                    for vector in 0..Cluster::<T, L>::VECTORS {
                        let distances2 = own.distances2(vector, &scene.quads[quad as usize]);
                        sure |= (distances2.simd_lt(sure2).to_bitmask() as u32) << (vector * L::Vector::LEN);
                        maybe |= (distances2.simd_le(maybe2).to_bitmask() as u32) << (vector * L::Vector::LEN);
                    }
                    let live = masks.get(item).map_or(u32::MAX, |mask| live_in_tile(lanes.simd(), mask, cluster));
                    let (mut pairs, doubts) = (live & sure, live & maybe & !sure);
                    if doubts != 0 {
                        pairs |= settle(scene, first_slot, shift, Hit { quad, pairs: doubts });
                    }
                    hits[len] = Hit { quad, pairs };
                    len += usize::from(pairs != 0);
                }
                if len > 0 {
                    (self.visit)(&Hits { first_slot, shift, tiles: &hits[..len] })?;
                }
            }
        }
        Ok(())
    }
}
