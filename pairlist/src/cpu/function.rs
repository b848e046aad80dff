//! Sums of a user's pair function. Only this file is compiled for each function: it is handed the exact pairs.

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Real, Result};
use nearkin_nbr_search::function::pair;
use nearkin_nbr_search::{PairFunction, Parity};

use super::batch::QUADS;
use super::exact::{Find, Hits};
use super::scene::{Excluded, List, Scene, minus};
use super::sums::{Blocks, Sums};
use super::tasks::for_slots;
use crate::layout::{CLUSTER, QUAD, SUPER_CLUSTER};

/// A function with all that it reads.
pub(super) struct Adder<'a, T, F> {
    pub scene: &'a Scene<'a, T>,
    pub function: &'a F,
    /// The words of each slot's fields.
    pub fields: &'a [u32],
    pub tables: &'a [&'a [T]],
}

#[inline(always)]
fn add_to<T: Real>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
}

impl<T: Real, F: PairFunction<T>> Adder<'_, T, F> {
    /// `out` has a row for each atom.
    pub fn sum(&self, list: List, find: Find<T>, sums: &mut Sums<T>, out: &mut [F::Sums]) -> Result<()> {
        let (scene, outputs) = (self.scene, size_of::<F::Sums>() / size_of::<T>());
        sums.sweep((scene, list), SUPER_CLUSTER * outputs, &|list, blocks| {
            find(scene, list, &mut |hits| self.add_hits(hits, blocks))
        })?;

        let out = DisjointSlice::new(out);
        for_slots(scene.count, &|slots| {
            let mut totals = [F::Sums::zeroed(); SUPER_CLUSTER];
            for first in slots.clone().step_by(SUPER_CLUSTER) {
                sums.add_up(first / SUPER_CLUSTER, cast_slice_mut(&mut totals));
                for (slot, total) in (first..slots.end).zip(&mut totals) {
                    self.add_excluded(slot, total);
                    // SAFETY: each atom has one slot, and each slot one task.
                    unsafe { out.set(scene.points[slot].tag() as usize, *total) };
                }
            }
        });
        Ok(())
    }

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

    fn add_hits(&self, hits: &Hits, blocks: &mut Blocks<T>) -> Result<()> {
        let (points, offset) = (self.scene.points, self.scene.offset(hits.shift));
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
        self.scene.for_each_excluded(slot, |Excluded { slot: other, vector, distance2, is_in_range, .. }| {
            if !is_in_range {
                return;
            }
            let slots = [slot, other];
            let (atoms, fields) =
                (slots.map(|slot| self.scene.points[slot].tag()), slots.map(|slot| self.fields_of(slot)));
            let mut pair = pair(atoms, (vector, distance2), fields.each_ref(), self.tables);
            pair.is_excluded = true;
            add_to(total.as_mut(), self.function.evaluate(&pair).as_ref());
        });
    }
}
