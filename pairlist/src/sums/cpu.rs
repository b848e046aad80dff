//! Sums of a user's pair function. Only this file is compiled for each function: it is handed the exact pairs.

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result, Values};
use nearkin_nbr_search::function::pair;
use nearkin_nbr_search::{PairFunction, Parity};

use crate::state::ListState;
use crate::state::cpu::{Excluded, HostList, minus};
use crate::state::layout::{CLUSTER, QUAD, QUADS, SUPER_CLUSTER};
use crate::tiles::cpu::hits::{ClusterHits, find_hits};
use crate::tiles::cpu::sums::{SumBlocks, TaskSums};
use crate::tiles::cpu::tasks::{HostTiles, for_slots};

/// A pair function has no more tables than this.
const MAX_TABLES: usize = 4;

/// `out` has a row for each atom.
pub(super) fn sum<T: Real, F: PairFunction<T>>(
    state: &ListState<T>,
    function: &F,
    (fields, tables): (&Buffer<u32>, &[Values<T>]),
    sums: &mut TaskSums<T>,
    out: &mut [F::Sums],
) -> Result<()> {
    let (list, tiles) = (&HostList::new(state)?, HostTiles::new(&state.tiles)?);
    let tables: [_; MAX_TABLES] = from_fn(|k| tables.get(k).and_then(Values::on_host).unwrap_or(&[]));
    let function = HostFunction { list, function, fields: fields.as_slice()?, tables: &tables };
    let outputs = size_of::<F::Sums>() / size_of::<T>();
    sums.add_tiles((list, tiles), SUPER_CLUSTER * outputs, &|tiles, blocks| {
        find_hits(list, tiles, &mut |hits| function.add_hits(hits, blocks))
    })?;

    let out = DisjointSlice::new(out);
    for_slots(list.count, &|slots| {
        let mut totals = [F::Sums::zeroed(); SUPER_CLUSTER];
        for first in slots.clone().step_by(SUPER_CLUSTER) {
            sums.add_up(first / SUPER_CLUSTER, cast_slice_mut(&mut totals));
            for (slot, total) in (first..slots.end).zip(&mut totals) {
                function.add_excluded(slot, total);
                // SAFETY: each atom has one slot, and each slot one task.
                unsafe { out.set(list.points[slot].tag() as usize, *total) };
            }
        }
    });
    Ok(())
}

/// A function with all that it reads.
struct HostFunction<'a, T, F> {
    list: &'a HostList<'a, T>,
    function: &'a F,
    /// The words of each slot's fields.
    fields: &'a [u32],
    tables: &'a [&'a [T]],
}

#[inline(always)]
fn add_to<T: Real>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
}

impl<T: Real, F: PairFunction<T>> HostFunction<'_, T, F> {
    /// The user's type may be aligned more strictly than the words.
    #[inline(always)]
    fn fields_of(&self, slot: usize) -> F::Fields {
        let size = size_of::<F::Fields>();
        pod_read_unaligned(&cast_slice(self.fields)[slot * size..][..size])
    }

    #[inline(always)]
    fn evaluate_both_ways(&self, atoms: [u32; 2], [x, y, z]: [T; 3], fields: [&F::Fields; 2]) -> [F::Sums; 2] {
        let distance2 = (x * x + y * y) + z * z;
        let forth = self.function.evaluate(&pair(atoms, ([x, y, z], distance2), fields, self.tables));
        if F::PARITY.is_empty() {
            let swapped = pair([atoms[1], atoms[0]], ([-x, -y, -z], distance2), [fields[1], fields[0]], self.tables);
            return [forth, self.function.evaluate(&swapped)];
        }
        let mut back = forth;
        for (output, parity) in back.as_mut().iter_mut().zip(F::PARITY) {
            *output = if *parity == Parity::Odd { -*output } else { *output };
        }
        [forth, back]
    }

    fn add_hits(&self, hits: &ClusterHits, blocks: &mut SumBlocks<T>) -> Result<()> {
        let (points, offset) = (self.list.points, self.list.offset(hits.shift));
        let own: [_; CLUSTER] = from_fn(|i| {
            let point = points[hits.first_slot + i];
            (point.tag(), minus(point.position, offset), self.fields_of(hits.first_slot + i))
        });
        let mut own_sums = [F::Sums::zeroed(); CLUSTER];
        for hit in hits.tiles {
            let quad = hit.quad as usize;
            let other_sums =
                &mut cast_slice_mut::<T, F::Sums>(blocks.block(quad / QUADS)?)[quad % QUADS * QUAD..][..QUAD];
            let others = &points[quad * QUAD..][..QUAD];
            for (i, j) in hit.members() {
                let ((atom, position, fields), other) = (&own[i], &others[j]);
                let (vector, other_fields) = (minus(other.position, *position), self.fields_of(quad * QUAD + j));
                let [forth, back] = self.evaluate_both_ways([*atom, other.tag()], vector, [fields, &other_fields]);
                add_to(own_sums[i].as_mut(), forth.as_ref());
                add_to(other_sums[j].as_mut(), back.as_ref());
            }
        }
        let block: &mut [F::Sums] = cast_slice_mut(blocks.block(hits.first_slot / SUPER_CLUSTER)?);
        add_to::<T>(cast_slice_mut(&mut block[hits.first_slot % SUPER_CLUSTER..]), cast_slice(&own_sums));
        Ok(())
    }

    fn add_excluded(&self, slot: usize, total: &mut F::Sums) {
        self.list.for_each_excluded(slot, |Excluded { slot: other, vector, distance2, is_in_range, .. }| {
            if !is_in_range {
                return;
            }
            let slots = [slot, other];
            let (atoms, fields) =
                (slots.map(|slot| self.list.points[slot].tag()), slots.map(|slot| self.fields_of(slot)));
            let mut pair = pair(atoms, (vector, distance2), fields.each_ref(), self.tables);
            pair.is_excluded = true;
            add_to(total.as_mut(), self.function.evaluate(&pair).as_ref());
        });
    }
}
