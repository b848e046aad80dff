//! Checks a sample of a pass against a far stricter walk, which uses no local series.

use nearkin_kernels::Result;
use nearkin_kernels::host::simd::Scalar;

use super::fields::{PassArrays, Scratch};
use super::geometry::{Extent, minus, square};
use super::lists::InteractionLists;
use super::tuning::{AUDIT_GROUP, NOTABLE_ROUNDING};
use crate::audit::{AuditSample, sampled_index};
use crate::law::PLUMMER_PER_SPLINE2;
use crate::output::{FieldSum, magnitude};
use crate::pairs::{PairSum, try_target_chunks};

pub(super) fn audit<T: Scalar>(pass: &PassArrays<T>, sums: &[FieldSum], count: usize) -> Result<Vec<AuditSample>> {
    let pass = &PassArrays { rule: pass.rule.for_audit(), pairs: PairSum { wants_depth: true, ..pass.pairs }, ..*pass };
    let mut samples = vec![AuditSample { size: 0.0, error: 0.0 }; count];
    let task = pass.targets.set.device().task(count);
    try_target_chunks((&mut samples, pass.particles.ids.len()), AUDIT_GROUP, &|first, samples| {
        let index = |k| sampled_index(first + k, count, sums.len());
        pass.scratch.with(|scratch| check(pass, scratch, sums, &index, samples))?;
        task.advance(samples.len())
    })?;
    Ok(samples)
}

/// Fills each `samples[k]` for the target at `index(k)`.
fn check<T: Scalar>(
    pass: &PassArrays<T>,
    scratch: &mut Scratch<T>,
    sums: &[FieldSum],
    index: &dyn Fn(usize) -> usize,
    samples: &mut [AuditSample],
) -> Result<()> {
    let (count, particles) = (samples.len(), &pass.targets.particles);
    let extent = &Extent::around((0..count).map(|k| Extent::of(particles, index(k), pass.pairs.softening2)));
    let weakest = (0..count).map(|k| magnitude(&sums[index(k)])).fold(f64::MAX, f64::min);
    scratch.lists.sort_leaf(pass.rule.for_targets(extent, count, weakest), pass.sources, &[0], false)?;
    let right = &mut [[0.0; 4]; AUDIT_GROUP][..count];
    pass.add_rest(scratch, extent, index, right)?;
    for (k, sample) in samples.iter_mut().enumerate() {
        *sample = AuditSample::compare::<T>(&sums[index(k)], &right[k]);
        // Both sums round the same moments and pairs, which their difference does not show. That matters only where
        // forces cancel.
        let epsilon = if pass.rule.narrows { f32::EPSILON.into() } else { T::epsilon().into() };
        let (rounding, target) = (0.5 * epsilon, Extent::of(particles, index(k), pass.pairs.softening2));
        let is_notable = |sum: f64| rounding * sum > NOTABLE_ROUNDING * pass.rule.tolerance * sample.size;
        if is_notable(rough_scalar_sum(pass, &target, right[k][3])) {
            sample.error += rounding * scalar_sum(pass, &scratch.lists, &target);
        }
    }
    Ok(())
}

/// As [`scalar_sum`], from the depth of the potential: its square over the mass, or less within a softening.
fn rough_scalar_sum<T>(pass: &PassArrays<T>, target: &Extent, depth: f64) -> f64 {
    let all = &pass.sources[0];
    let farthest = square(all.offset(target.middle)).sqrt() + all.radius;
    let least2 = PLUMMER_PER_SPLINE2 * pass.pairs.law.pair2(target.softenings[0], all.softenings[0]);
    depth * (depth / all.mass).min(farthest / least2)
}

/// About the sum of the lengths of the forces on one target.
fn scalar_sum<T: Scalar>(pass: &PassArrays<T>, lists: &InteractionLists, target: &Extent) -> f64 {
    // The spline counts as the Plummer law whose potential is as deep.
    let shortening2 = pass.pairs.law.plummer_share2();
    let force = |mass: f64, distance2: f64, softening: f64| {
        let softened2 = distance2 + shortening2 * pass.pairs.law.pair2(softening, target.softenings[1]);
        if distance2 > 0.0 { mass / softened2 * (distance2 / softened2).sqrt() } else { 0.0 }
    };
    let nodes = lists.pointwise.iter().map(|&node| {
        let source = &pass.sources[node as usize];
        force(source.mass, square(source.offset(target.middle)), source.softenings[1])
    });
    let particles = lists.near.iter().chain(&lists.narrow).cloned().flatten().map(|index| {
        let source = Extent::of(&pass.particles, index, pass.pairs.softening2);
        let distance2 = square(minus(source.middle, target.middle));
        force(pass.particles.bodies[index].mass.into(), distance2, source.softenings[1])
    });
    nodes.chain(particles).sum()
}
