//! Retests tiles by their atoms' distances.

use std::ops::Range;

use fearless_simd::prelude::*;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::tasks::try_for_each;
use nearkin_kernels::{Buffer, Result};

use crate::state::ListState;
use crate::state::cpu::HostList;
use crate::state::layout::{CLUSTER, CLUSTERS, Entry, Item, MAX_ITEMS, Prune, SUPER_CLUSTER};
use crate::tiles::cpu::select::{Cluster, SelectedItems, TileIndices};
use crate::tiles::cpu::simd::{TileLanes, TileScalar, with_lanes};
use crate::tiles::cpu::tasks::{ENTRIES_PER_CHECK, ITEMS_PER_TASK, count_for};

pub(super) fn prune<T: TileScalar>(state: &mut ListState<T>, prune: Prune) -> Result<()> {
    // The items leave the state for a while, so that the rest of it can be borrowed.
    let mut items = std::mem::replace(&mut state.tiles.items, Buffer::new(&state.device));
    let outcome = items.as_mut_slice().and_then(|items| retest(state, items, prune));
    state.tiles.items = items;
    outcome
}

fn retest<T: TileScalar>(state: &ListState<T>, items: &mut [Item], prune: Prune) -> Result<()> {
    let (list, entries) = (&HostList::new(state)?, state.tiles.entries.as_slice()?);
    let (len, count) = (prune.len(entries.len()), count_for(items.len() / prune.parts, ITEMS_PER_TASK));
    let items = DisjointSlice::new(items);
    let (size, progress) = (len.div_ceil(count).clamp(1, ENTRIES_PER_CHECK), list.device.task(len));
    try_for_each(len.div_ceil(size), &|task| {
        let share = || task * size..len.min((task + 1) * size);
        // SAFETY: the tasks' shares do not overlap.
        with_lanes!(T, list.level, lanes => unsafe { prune_entries(lanes, list, entries, items, prune, share()) });
        progress.advance(share().len())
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
    let (mut selected, mut indices) = (SelectedItems::EMPTY, TileIndices::EMPTY);
    let (inner2, outer2) = (lanes.splat(list.inner.maybe.into()), lanes.splat(list.outer.maybe.into()));
    let settled = if prune.is_fresh { 0 } else { u8::MAX };
    let mut quads = [[[T::zero(); 4]; 3]; MAX_ITEMS];
    for number in numbers {
        let entry = &entries[prune.part + number * prune.parts];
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
