//! Counts and writes the exact atom pairs. Each task has a row of live pairs, and a later row of excluded ones.

use std::ops::Range;

use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::tasks::{share, try_chunks, try_for_each};
use rayon::prelude::*;

use super::pairs::{PairCounts, Pairs};
use crate::state::ListState;
use crate::state::cpu::HostList;
use crate::state::layout::{Item, QUAD};
use crate::tiles::cpu::hits::{ClusterHits, find_hits};
use crate::tiles::cpu::simd::TileScalar;
use crate::tiles::cpu::tasks::{HostTiles, ITEMS_PER_TASK};

/// Calls `visit` with the two slots and the shift of each exclusion within the cutoff whose lower slot is in `slots`.
fn for_each_excluded<T: TileScalar>(
    list: &HostList<T>,
    slots: Range<usize>,
    mut visit: impl FnMut(usize, usize, [i32; 3]),
) {
    for slot in slots {
        list.for_each_excluded(slot, |other| {
            if slot < other.slot && other.is_in_range {
                visit(slot, other.slot, other.shift);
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

pub(super) fn find_pairs<T: TileScalar>(state: &ListState<T>, out: Option<&mut Pairs>) -> Result<PairCounts> {
    let (list, tiles) = (&HostList::new(state)?, HostTiles::new(&state.tiles)?);
    let (count, rounds) = (tiles.tasks(), if out.is_some() { 2 } else { 1 });
    let progress = list.device.task(rounds * tiles.entries.len());
    let mut rows = vec![PairCounts::default(); count];
    try_chunks(&mut rows, 1, &|task, row| {
        let mut found = PairCounts::default();
        for_each_excluded(list, share(list.count, task, count), |_, _, _| found.excluded += 1);
        let mut add = |hits: &ClusterHits| {
            found.live += hits.tiles.iter().map(|hit| u64::from(hit.pairs.count_ones())).sum::<u64>();
            Ok(())
        };
        tiles.share(task, count).in_steps(&progress, |step| find_hits(list, step, &mut add))?;
        row[0] = found;
        Ok(())
    })?;

    let mut total = PairCounts::default();
    for row in &mut rows {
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
        let slots = share(list.count, task, count);
        for_each_excluded(list, slots, |i, j, shift| write(&mut next, turned(list, i, j, shift)));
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
    let tiles = |item: &Item| [item.built, item.outer, item.inner].map(|mask| u64::from(mask.count_ones()));
    let add = |a: [u64; 3], b: [u64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    items.par_iter().with_min_len(16 * ITEMS_PER_TASK).map(tiles).reduce(|| [0; 3], add)
}
