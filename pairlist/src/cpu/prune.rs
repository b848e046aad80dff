//! Retests tiles by their atoms' distances. Mirrors `prune.cu`.

use std::ops::Range;

use fearless_simd::prelude::*;
use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;

use super::batch::{Batch, CLUSTERS, Cluster, Places};
use super::scene::{Scene, item_range};
use super::simd::{Kernel, Lanes, Scalar};
use super::tasks::{self, Shared};
use super::tuning::{ENTRIES_PER_CHECK, ITEMS_PER_TASK};
use crate::backend::Prune;
use crate::layout::{CLUSTER, Entry, Item, MAX_ITEMS, SUPER_CLUSTER};
use crate::schedule::Part;
use crate::state::Tiles;

pub(super) fn prune<T: Scalar>(scene: &Scene<T>, tiles: &mut Tiles, prune: Prune) -> Result<()> {
    let (part, is_fresh) = if let Prune::Rolling(part) = prune { (part, false) } else { (Part::ALL, true) };
    let count = tasks::count_for(tiles.items.len() / part.count, ITEMS_PER_TASK);
    let (entries, items) = (tiles.entries.as_slice()?, DisjointSlice::new(tiles.items.as_mut_slice()?));
    let progress = scene.device.task(part.len(entries.len()));
    tasks::try_each(&mut vec![(); count], &|task, ()| {
        let all = tasks::share(part.len(entries.len()), task, count);
        all.clone().step_by(ENTRIES_PER_CHECK).try_for_each(|first| {
            let share = first..all.end.min(first + ENTRIES_PER_CHECK);
            let done = share.len();
            T::dispatch(scene.level, Pruner { scene, entries, items, part, share, is_fresh });
            progress.advance(done)
        })
    })
}

struct Pruner<'a, T> {
    scene: &'a Scene<'a, T>,
    entries: &'a [Entry],
    items: DisjointSlice<'a, Item>,
    part: Part,
    /// The entries of the part that this task alone has.
    share: Range<usize>,
    is_fresh: bool,
}

impl<T: Scalar> Kernel<T> for Pruner<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<T>>(self, lanes: L) {
        let (scene, mut batch, mut places) = (self.scene, Batch::EMPTY, Places::EMPTY);
        let (inner2, outer2) = (lanes.splat(scene.inner.maybe.into()), lanes.splat(scene.outer.maybe.into()));
        let settled = if self.is_fresh { 0 } else { u8::MAX };
        let mut quads = [[[T::zero(); 4]; 3]; MAX_ITEMS];
        for number in self.share {
            let entry = &self.entries[self.part.index + number * self.part.count];
            // SAFETY: entries share no items.
            let items = unsafe { self.items.part(item_range(entry)) };
            batch.fill(entry, items, |item| item.outer & !(item.inner & settled));
            for (quad, &item) in quads.iter_mut().zip(&batch.items[..batch.len]) {
                *quad = scene.quads[items[usize::from(item)].quad as usize];
            }

            // For each place, the clusters within the inner radius, and above them those within the outer.
            let (offset, mut within) = (scene.offset(entry.shift), [0_u16; MAX_ITEMS]);
            for cluster in 0..CLUSTERS {
                let first_slot = entry.super_cluster as usize * SUPER_CLUSTER + cluster * CLUSTER;
                let own = Cluster::new(lanes, scene, first_slot, offset);
                for place in batch.places(cluster, &mut places).iter() {
                    let least = own.least_distances2(&quads[place]);
                    let (is_inner, is_outer) = (least.simd_le(inner2).any_true(), least.simd_le(outer2).any_true());
                    within[place] |= (u16::from(is_inner) | u16::from(is_outer) << 8) << cluster;
                }
            }

            for (within, &item) in within.iter().zip(&batch.items[..batch.len]) {
                let (item, [inner, outer]) = (&mut items[usize::from(item)], within.to_le_bytes());
                (item.inner, item.outer) = (item.inner & settled | inner, item.outer & settled | outer);
            }
        }
    }
}

/// The tiles of `built`, `outer` and `inner`.
pub(super) fn count_tiles(items: &[Item]) -> [u64; 3] {
    let (count, totals) = (tasks::count_for(items.len(), 16 * ITEMS_PER_TASK), Shared::new([0; 3]));
    tasks::for_each(count, &|task| {
        let items = &items[tasks::share(items.len(), task, count)];
        let tiles = |mask: fn(&Item) -> u8| items.iter().map(|item| u64::from(mask(item).count_ones())).sum::<u64>();
        let found = [tiles(|item| item.built), tiles(|item| item.outer), tiles(|item| item.inner)];
        totals.lock().iter_mut().zip(found).for_each(|(total, found)| *total += found);
    });
    totals.into_inner()
}
