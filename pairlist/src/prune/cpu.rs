//! Retests tiles by their atoms' distances.

use std::ops::Range;

use fearless_simd::prelude::*;
use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::tasks::{self, try_for_each};

use super::kind::Prune;
use crate::state::ListState;
use crate::state::cpu::HostList;
use crate::state::layout::{CLUSTER, CLUSTERS, Entry, Item, MAX_ITEMS, SUPER_CLUSTER};
use crate::tiles::cpu::select::{Cluster, SelectedItems, TileIndices};
use crate::tiles::cpu::simd::{TileLanes, TileScalar, with_lanes};
use crate::tiles::cpu::tasks::{ENTRIES_PER_CHECK, ITEMS_PER_TASK, count_for};

pub(super) fn prune<T: TileScalar>(state: &mut ListState<T>, prune: Prune) -> Result<()> {
    let (list, tiles) = HostList::with_tiles(state)?;
    let (list, part) = (&list, prune.part());
    let count = count_for(tiles.items.len() / part.count, ITEMS_PER_TASK);
    let (entries, items) = (tiles.entries.as_slice()?, DisjointSlice::new(tiles.items.as_mut_slice()?));
    let progress = list.device.task(part.len(entries.len()));
    try_for_each(count, &|task| {
        let all = tasks::share(part.len(entries.len()), task, count);
        all.clone().step_by(ENTRIES_PER_CHECK).try_for_each(|first| {
            let share = first..all.end.min(first + ENTRIES_PER_CHECK);
            let done = share.len();
            // SAFETY: the tasks' shares do not overlap.
            with_lanes!(T, list.level, lanes => unsafe { prune_entries(lanes, list, entries, items, prune, share) });
            progress.advance(done)
        })
    })
}

/// # Safety
/// No other thread has these `numbers` among the entries of the prune's part.
#[inline(always)]
unsafe fn prune_entries<T: TileScalar, L: TileLanes<T>>(
    lanes: L,
    list: &HostList<T>,
    entries: &[Entry],
    items: DisjointSlice<Item>,
    prune: Prune,
    numbers: Range<usize>,
) {
    let (part, mut selected, mut indices) = (prune.part(), SelectedItems::EMPTY, TileIndices::EMPTY);
    let (inner2, outer2) = (lanes.splat(list.inner.maybe.into()), lanes.splat(list.outer.maybe.into()));
    let settled = if matches!(prune, Prune::Fresh) { 0 } else { u8::MAX };
    let mut quads = [[[T::zero(); 4]; 3]; MAX_ITEMS];
    for number in numbers {
        let entry = &entries[part.index + number * part.count];
        // SAFETY: entries share no items.
        let items = unsafe { items.part(entry.item_range()) };
        selected.fill(entry, items, |item| item.outer & !(item.inner & settled));
        for (quad, &item) in quads.iter_mut().zip(&selected.items[..selected.len]) {
            *quad = list.quads[items[usize::from(item)].quad as usize];
        }

        // For each selected item, the clusters within the inner radius, and above them those within the outer.
        let (offset, mut within) = (list.offset(entry.shift), [0_u16; MAX_ITEMS]);
        for cluster in 0..CLUSTERS {
            let first_slot = entry.super_cluster as usize * SUPER_CLUSTER + cluster * CLUSTER;
            let own = Cluster::new(lanes, list, first_slot, offset);
            for index in selected.indices(cluster, &mut indices).iter() {
                let least = own.least_distances2(&quads[index]);
                let (is_inner, is_outer) = (least.simd_le(inner2).any_true(), least.simd_le(outer2).any_true());
                within[index] |= (u16::from(is_inner) | u16::from(is_outer) << 8) << cluster;
            }
        }

        for (within, &item) in within.iter().zip(&selected.items[..selected.len]) {
            let (item, [inner, outer]) = (&mut items[usize::from(item)], within.to_le_bytes());
            (item.inner, item.outer) = (item.inner & settled | inner, item.outer & settled | outer);
        }
    }
}
