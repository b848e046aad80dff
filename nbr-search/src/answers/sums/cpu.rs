//! Sums of a pair function. Only this file is compiled for each function: the search hands it measured pairs.

use bytemuck::{cast_slice, cast_slice_mut};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::simd::dispatch;
use nearkin_kernels::{Pod, Real, Result, Zeroable};

use crate::answers::visit::{Consumer, consume_pairs};
use crate::candidates::group::targets::{GROUP_SIZE, Group};
use crate::function::data::{FieldArray, ResidentData};
use crate::function::pair::{Pair, PairFunction};
use crate::function::source::MAX_TABLES;
use crate::pair::measure::{Measure, Pairs};
use crate::particles::points::NO_ID;
use crate::plan::Outcome;
use crate::plan::cpu::{HostPlan, Target};
use crate::support::grow;

/// The terms of a row are added up in this many sums side by side, which a compiler may keep in vectors.
const PARTIAL_SUMS: usize = 8;

/// `data` fits the plan and the function, and `out` has a row for each target.
pub(crate) fn sum<T: Real, F: PairFunction<T>>(
    plan: &HostPlan<T>,
    function: &F,
    data: &ResidentData<T>,
    out: &mut [F::Sums],
) -> Result<Outcome> {
    let mut tables: [&[T]; MAX_TABLES] = Default::default();
    tables.iter_mut().zip(&data.tables).for_each(|(slice, table)| *slice = table.on_host().unwrap_or(&[]));
    let (tables, out) = (&tables, &DisjointSlice::new(out));
    let new_adder = || -> Box<dyn Consumer<T>> {
        let totals = vec![Zeroable::zeroed(); GROUP_SIZE.min(plan.targets.given.len())];
        Box::new(Adder { function, data, tables, out, totals, sources: Vec::new(), terms: Vec::new() })
    };
    consume_pairs(plan, Measure::Vector, &new_adder)
}

/// Lays the entries that `arrays` have for each of `owners` end to end in `out`.
#[inline(always)]
fn gather_fields<V: Pod>(arrays: &[FieldArray], owners: &[u32], out: &mut [V]) {
    #[inline(always)]
    fn copy<V: Pod>(words: &[u32], width: usize, start: usize, owners: &[u32], out: &mut [V]) {
        for (fields, &owner) in out.iter_mut().zip(owners) {
            let entry = &words[owner as usize * width..][..width];
            bytemuck::bytes_of_mut(fields)[4 * start..][..4 * width].copy_from_slice(cast_slice(entry));
        }
    }
    let mut start = 0;
    for &FieldArray { words, width } in arrays {
        let words = words.on_host().unwrap_or(&[]);
        // A width that the compiler knows makes each copy a few moves.
        match width {
            _ if 4 * width == size_of::<V>() => copy(words, size_of::<V>() / 4, 0, owners, out),
            1 => copy(words, 1, start, owners, out),
            2 => copy(words, 2, start, owners, out),
            3 => copy(words, 3, start, owners, out),
            _ => copy(words, width, start, owners, out),
        }
        start += width;
    }
}

/// One thread's sums.
struct Adder<'a, T: Real, F: PairFunction<T>> {
    function: &'a F,
    data: &'a ResidentData<'a, T>,
    tables: &'a [&'a [T]],
    out: &'a DisjointSlice<'a, F::Sums>,
    /// For each member of the group.
    totals: Vec<F::Sums>,
    /// For each pair of a target.
    sources: Vec<F::Fields>,
    terms: Vec<F::Sums>,
}

/// Evaluates each pair into its term. No pass of the loop depends on another, so a compiler may vectorize it.
#[inline(always)]
fn evaluate<T: Real, F: PairFunction<T>>(
    function: &F,
    shared: Pair<T, F::Fields>,
    pairs: &Pairs<T>,
    sources: &[F::Fields],
    terms: &mut [F::Sums],
) {
    let (len, [xs, ys, zs]) = (terms.len(), &pairs.vectors);
    let (xs, ys, zs, ids, sources) = (&xs[..len], &ys[..len], &zs[..len], &pairs.ids[..len], &sources[..len]);
    for n in 0..len {
        let (x, y, z) = (xs[n], ys[n], zs[n]);
        let distance2 = (x * x + y * y) + z * z;
        terms[n] = function.evaluate(&Pair { j: ids[n], vector: [x, y, z], distance2, source: &sources[n], ..shared });
    }
}

#[inline(always)]
fn add_to<T: Real>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
}

impl<T: Real, F: PairFunction<T>> Consumer<T> for Adder<'_, T, F> {
    fn take(&mut self, group: &Group<T>, member: usize, pairs: &Pairs<T>) -> Result<()> {
        let (target, len, padded) = (&group.targets[member], pairs.len, pairs.len + PARTIAL_SUMS);
        grow(&mut self.sources, padded)?;
        grow(&mut self.terms, padded)?;
        let (i, arrays) = match target.id {
            NO_ID => (target.row as u32, &self.data.target_fields),
            id => (id, &self.data.fields),
        };
        let mut own = [F::Fields::zeroed()];
        gather_fields(arrays, &[i], &mut own);
        gather_fields(&self.data.fields, &pairs.ids[..len], &mut self.sources);

        let (function, tables, sources, terms) =
            (*self.function, self.tables, &self.sources, &mut self.terms[..padded]);
        let total = &mut self.totals[member];
        terms[len..].fill(Zeroable::zeroed());
        dispatch!(group.plan.level, _simd => {
            let ([own], zero) = (&own, T::zero());
            let shared =
                Pair { i, j: 0, vector: [zero; 3], distance2: zero, target: own, source: own, is_excluded: false, tables };
            evaluate(&function, shared, pairs, sources, &mut terms[..len]);
            let mut partial = [F::Sums::zeroed(); PARTIAL_SUMS];
            for terms in terms.as_chunks::<PARTIAL_SUMS>().0 {
                add_to::<T>(cast_slice_mut(&mut partial), cast_slice(terms));
            }
            partial.iter().for_each(|sums| add_to(total.as_mut(), sums.as_ref()));
        });
        Ok(())
    }

    fn end_group(&mut self, targets: &[Target<T>]) {
        for (target, total) in targets.iter().zip(&mut self.totals) {
            // SAFETY: each row belongs to one target, and each target to one group.
            unsafe { self.out.set(target.row, std::mem::replace(total, Zeroable::zeroed())) };
        }
    }
}
