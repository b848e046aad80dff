//! Counts and writes the exact atom pairs. Each task has a row of live pairs, and a later row of excluded ones.

use nearkin_kernels::Result;
use nearkin_kernels::host::DisjointSlice;

use super::exact::{Hits, find};
use super::scene::{Excluded, List, Scene};
use super::simd::Scalar;
use super::tasks;
use crate::Pairs;
use crate::backend::PairCounts;
use crate::layout::QUAD;

/// Calls `visit(slot, other)` once for each excluded pair within the cutoff, in one task's share of the slots.
fn for_each_excluded<T: Scalar>(
    scene: &Scene<T>,
    task: usize,
    count: usize,
    mut visit: impl FnMut(usize, Excluded<T>),
) {
    for slot in tasks::share(scene.count, task, count) {
        scene.for_each_excluded(slot, |other| {
            if slot < other.slot && other.is_in_range {
                visit(slot, other);
            }
        });
    }
}

/// Turns the pair so that i < j, or for one atom so that the shift's first nonzero component is positive.
#[inline(always)]
fn turned<T: Scalar>(scene: &Scene<T>, slot_i: usize, slot_j: usize, shift: [i32; 3]) -> ([u32; 2], [i32; 3]) {
    let (i, j) = (scene.points[slot_i].tag(), scene.points[slot_j].tag());
    let [a, b, c] = scene.given_shift(slot_i, slot_j, shift);
    let is_turned = if i == j { [a, b, c] < [0; 3] } else { i > j };
    let sign = 1 - 2 * i32::from(is_turned);
    ([i.min(j), i.max(j)], [sign * a, sign * b, sign * c])
}

/// `rows` is scratch.
pub(super) fn find_pairs<T: Scalar>(
    (scene, list): (&Scene<T>, List),
    rows: &mut Vec<PairCounts>,
    out: Option<&mut Pairs>,
) -> Result<PairCounts> {
    let (count, passes) = (list.tasks(), if out.is_some() { 2 } else { 1 });
    let progress = scene.device.task(passes * list.entries.len());
    rows.resize(count, PairCounts::default());
    tasks::try_each(rows, &|task, row| {
        let mut found = PairCounts::default();
        for_each_excluded(scene, task, count, |_, _| found.excluded += 1);
        let mut add = |hits: &Hits| {
            found.live += hits.tiles.iter().map(|hit| u64::from(hit.pairs.count_ones())).sum::<u64>();
            Ok(())
        };
        list.share(task, count).in_steps(&progress, |step| find(scene, step, &mut add))?;
        *row = found;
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
    tasks::try_each(rows, &|task, starts| {
        let mut next = total.live + starts.excluded;
        for_each_excluded(scene, task, count, |slot, other| {
            write(&mut next, turned(scene, slot, other.slot, other.shift))
        });
        next = starts.live;
        let mut add = |hits: &Hits| {
            for hit in hits.tiles {
                for (i, j) in hit.members() {
                    write(&mut next, turned(scene, hits.first_slot + i, hit.quad as usize * QUAD + j, hits.shift));
                }
            }
            Ok(())
        };
        list.share(task, count).in_steps(&progress, |step| find(scene, step, &mut add))
    })?;
    Ok(total)
}
