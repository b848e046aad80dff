//! Counts and writes the exact atom pairs. Each task has a row of live pairs, and a later row of excluded ones.

use std::sync::Mutex;

use nearkin_kernels::Result;
use nearkin_kernels::host::tasks::{self, try_chunks, try_for_each};
use nearkin_kernels::host::{DisjointSlice, lock};

use super::pairs::{PairCounts, Pairs};
use crate::state::ListState;
use crate::state::cpu::{Excluded, HostList};
use crate::state::layout::{Item, QUAD};
use crate::tiles::cpu::hits::{ClusterHits, find_hits};
use crate::tiles::cpu::simd::TileScalar;
use crate::tiles::cpu::tasks::{HostTiles, ITEMS_PER_TASK, count_for};

/// Calls `visit(slot, other)` once for each excluded pair within the cutoff, in one task's share of the slots.
fn for_each_excluded<T: TileScalar>(
    list: &HostList<T>,
    task: usize,
    count: usize,
    mut visit: impl FnMut(usize, Excluded<T>),
) {
    for slot in tasks::share(list.count, task, count) {
        list.for_each_excluded(slot, |other| {
            if slot < other.slot && other.is_in_range {
                visit(slot, other);
            }
        });
    }
}

/// Turns the pair so that i < j, or for one atom so that the shift's first nonzero component is positive.
#[inline(always)]
fn turned<T: TileScalar>(list: &HostList<T>, slot_i: usize, slot_j: usize, shift: [i32; 3]) -> ([u32; 2], [i32; 3]) {
    let (i, j) = (list.points[slot_i].tag(), list.points[slot_j].tag());
    let [a, b, c] = list.given_shift(slot_i, slot_j, shift);
    let is_turned = if i == j { [a, b, c] < [0; 3] } else { i > j };
    let sign = 1 - 2 * i32::from(is_turned);
    ([i.min(j), i.max(j)], [sign * a, sign * b, sign * c])
}

/// `rows` is scratch.
pub(super) fn find_pairs<T: TileScalar>(
    state: &ListState<T>,
    rows: &mut Vec<PairCounts>,
    out: Option<&mut Pairs>,
) -> Result<PairCounts> {
    let (list, tiles) = (&HostList::new(state)?, HostTiles::new(&state.tiles)?);
    let (count, rounds) = (tiles.tasks(), if out.is_some() { 2 } else { 1 });
    let progress = list.device.task(rounds * tiles.entries.len());
    rows.resize(count, PairCounts::default());
    try_chunks(rows, 1, &|task, row| {
        let mut found = PairCounts::default();
        for_each_excluded(list, task, count, |_, _| found.excluded += 1);
        let mut add = |hits: &ClusterHits| {
            found.live += hits.tiles.iter().map(|hit| u64::from(hit.pairs.count_ones())).sum::<u64>();
            Ok(())
        };
        tiles.share(task, count).in_steps(&progress, |step| find_hits(list, step, &mut add))?;
        row[0] = found;
        Ok(())
    })?;

    let mut total = PairCounts::default();
    for row in rows.iter_mut() {
        (*row, total) = (total, PairCounts { live: total.live + row.live, excluded: total.excluded + row.excluded });
    }
    let Some(out) = out else { return Ok(total) };
    out.resize(total)?;
    let (atoms, shifts) =
        (DisjointSlice::new(out.atoms.as_mut_slice()?), DisjointSlice::new(out.shifts.as_mut_slice()?));
    let write = |next: &mut u64, (pair, shift)| {
        // SAFETY: each task meets the very pairs that it counted, and so stays in its own rows.
        unsafe {
            atoms.set(*next as usize, pair);
            shifts.set(*next as usize, shift);
        }
        *next += 1;
    };
    try_for_each(count, &|task| {
        let starts = rows[task];
        let mut next = total.live + starts.excluded;
        for_each_excluded(list, task, count, |slot, other| {
            write(&mut next, turned(list, slot, other.slot, other.shift))
        });
        next = starts.live;
        let mut add = |hits: &ClusterHits| {
            for hit in hits.tiles {
                for (i, j) in hit.members() {
                    write(&mut next, turned(list, hits.first_slot + i, hit.quad as usize * QUAD + j, hits.shift));
                }
            }
            Ok(())
        };
        tiles.share(task, count).in_steps(&progress, |step| find_hits(list, step, &mut add))
    })?;
    Ok(total)
}

pub(super) fn count_tiles(items: &[Item]) -> [u64; 3] {
    let (count, totals) = (count_for(items.len(), 16 * ITEMS_PER_TASK), Mutex::new([0; 3]));
    tasks::for_each(count, &|task| {
        let items = &items[tasks::share(items.len(), task, count)];
        let tiles = |mask: fn(&Item) -> u8| items.iter().map(|item| u64::from(mask(item).count_ones())).sum::<u64>();
        let found = [tiles(|item| item.built), tiles(|item| item.outer), tiles(|item| item.inner)];
        lock(&totals).iter_mut().zip(found).for_each(|(total, found)| *total += found);
    });
    *lock(&totals)
}
