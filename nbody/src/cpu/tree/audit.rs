//! Checks a sample of a pass against a far stricter walk, which uses no local series.

use rayon::prelude::*;

use super::geometry::{Extent, position, square};
use super::lists::{Group, Lists};
use super::pulls::{Pass, Scratch};
use crate::accuracy::{Sample, sampled_place};
use crate::cpu::pool::Pool;
use crate::cpu::rows::{compare, size};
use crate::cpu::simd::Scalar;
use crate::cpu::tile::Sum;
use crate::cpu::tuning::{AUDIT_GROUP, SERIAL_PAIRS};

pub(super) fn audit<T: Scalar>(pass: &Pass<T>, sums: &[Sum], count: usize, pool: &Pool<Scratch<T>>) -> Vec<Sample> {
    let pass = &Pass { rule: pass.rule.for_audit(), ..*pass };
    let mut samples = vec![Sample { size: 0.0, error: 0.0 }; count];
    let task = |(group, samples): (usize, &mut [Sample])| {
        let place = |k: usize| sampled_place(group * AUDIT_GROUP + k, count, sums.len());
        pool.with(|scratch| check(pass, scratch, sums, &place, samples));
    };
    if count.saturating_mul(pass.cloud.ids.len()) <= SERIAL_PAIRS {
        samples.chunks_mut(AUDIT_GROUP).enumerate().for_each(task);
    } else {
        samples.par_chunks_mut(AUDIT_GROUP).enumerate().for_each(task);
    }
    samples
}

/// Fills each `samples[k]` for the target at `place(k)`.
fn check<T: Scalar>(
    pass: &Pass<T>,
    scratch: &mut Scratch<T>,
    sums: &[Sum],
    place: &dyn Fn(usize) -> usize,
    samples: &mut [Sample],
) {
    let (count, cloud) = (samples.len(), &pass.targets.cloud);
    let extent = &Extent::around((0..count).map(|k| Extent::of(cloud, place(k), pass.pairs.softening2)));
    let weakest = (0..count).map(|k| size(&sums[place(k)])).fold(f64::MAX, f64::min);
    let group = Group { extent, count, allowed: pass.rule.allowed(weakest, count) };
    scratch.lists.sort_leaf(&pass.rule, pass.sources, group, &[0], false);
    let right = &mut [[0.0; 4]; AUDIT_GROUP][..count];
    pass.add_rest(scratch, extent, place, right);
    for (k, sample) in samples.iter_mut().enumerate() {
        *sample = compare::<T>(&sums[place(k)], &right[k]);
        // Both sums round the same moments and pairs, which their difference does not show.
        let pulls = scalar_pull(pass, &scratch.lists, extent, position(&cloud.bodies[place(k)]));
        sample.error += 0.5 * T::epsilon().into() * pulls;
    }
}

/// Roughly the sum of the lengths of the pulls at a point, from the sources that act through their series.
fn scalar_pull<T: Scalar>(pass: &Pass<T>, lists: &Lists, extent: &Extent, point: [f64; 3]) -> f64 {
    let sources = lists.pointwise.iter().map(|&node| &pass.sources[node as usize]);
    sources.map(|source| source.mass / (square(source.offset(point)) + pass.rule.softening2(extent, source))).sum()
}
