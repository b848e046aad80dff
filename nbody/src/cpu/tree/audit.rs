//! Checks a sample of a pass against a far stricter walk, which uses no local series.

use nearkin_kernels::Result;

use super::geometry::{Extent, minus, square};
use super::lists::{Group, Lists};
use super::pulls::{Pass, Scratch};
use crate::accuracy::{Sample, sampled_place};
use crate::cpu::pairs::Pairs;
use crate::cpu::pool::Pool;
use crate::cpu::rows::{compare, size};
use crate::cpu::simd::Scalar;
use crate::cpu::tasks::for_chunks;
use crate::cpu::tile::Sum;
use crate::cpu::tuning::{AUDIT_GROUP, NOTABLE_ROUNDING, SERIAL_PAIRS};
use crate::law::PLUMMER_PER_SPLINE2;

pub(super) fn audit<T: Scalar>(
    pass: &Pass<T>,
    sums: &[Sum],
    count: usize,
    pool: &Pool<Scratch<T>>,
) -> Result<Vec<Sample>> {
    let pass = &Pass { rule: pass.rule.for_audit(), pairs: Pairs { wants_depth: true, ..pass.pairs }, ..*pass };
    let mut samples = vec![Sample { size: 0.0, error: 0.0 }; count];
    let task = pass.device.task(count);
    let is_shared = count.saturating_mul(pass.cloud.ids.len()) > SERIAL_PAIRS;
    for_chunks(&mut samples, AUDIT_GROUP, is_shared, &|first, samples| {
        pool.with(|scratch| check(pass, scratch, sums, &|k| sampled_place(first + k, count, sums.len()), samples))?;
        task.advance(samples.len())
    })?;
    Ok(samples)
}

/// Fills each `samples[k]` for the target at `place(k)`.
fn check<T: Scalar>(
    pass: &Pass<T>,
    scratch: &mut Scratch<T>,
    sums: &[Sum],
    place: &dyn Fn(usize) -> usize,
    samples: &mut [Sample],
) -> Result<()> {
    let (count, cloud) = (samples.len(), &pass.targets.cloud);
    let extent = &Extent::around((0..count).map(|k| Extent::of(cloud, place(k), pass.pairs.softening2)));
    let weakest = (0..count).map(|k| size(&sums[place(k)])).fold(f64::MAX, f64::min);
    let group = Group { extent, count, allowed: pass.rule.allowed(weakest, count) };
    scratch.lists.sort_leaf(&pass.rule, pass.sources, group, &[0], false)?;
    let right = &mut [[0.0; 4]; AUDIT_GROUP][..count];
    pass.add_rest(scratch, extent, place, right)?;
    for (k, sample) in samples.iter_mut().enumerate() {
        *sample = compare::<T>(&sums[place(k)], &right[k]);
        // Both sums round the same moments and pairs, which their difference does not show. That matters only where
        // pulls cancel.
        let epsilon = if pass.rule.narrows { f32::EPSILON.into() } else { T::epsilon().into() };
        let (rounding, target) = (0.5 * epsilon, Extent::of(cloud, place(k), pass.pairs.softening2));
        if rounding * rough_scalar_pull(pass, &target, right[k][3])
            > NOTABLE_ROUNDING * pass.rule.tolerance * sample.size
        {
            sample.error += rounding * scalar_pull(pass, &scratch.lists, &target);
        }
    }
    Ok(())
}

/// As [`scalar_pull`], from the depth of the potential: its square over the mass, or less if the system is within a softening.
fn rough_scalar_pull<T>(pass: &Pass<T>, target: &Extent, depth: f64) -> f64 {
    let all = &pass.sources[0];
    let farthest = square(all.offset(target.middle)).sqrt() + all.radius;
    let least2 = PLUMMER_PER_SPLINE2 * pass.pairs.law.pair2(target.softenings[0], all.softenings[0]);
    depth * (depth / all.mass).min(farthest / least2)
}

/// About the sum of the lengths of the pulls on one target.
fn scalar_pull<T: Scalar>(pass: &Pass<T>, lists: &Lists, target: &Extent) -> f64 {
    // The spline counts as the Plummer law whose potential is as deep.
    let shortening2 = if pass.pairs.law.is_spline() { PLUMMER_PER_SPLINE2 } else { 1.0 };
    let pull = |mass: f64, distance2: f64, softening: f64| {
        let softened2 = distance2 + shortening2 * pass.pairs.law.pair2(softening, target.softenings[1]);
        if distance2 > 0.0 { mass / softened2 * (distance2 / softened2).sqrt() } else { 0.0 }
    };
    let nodes = lists.pointwise.iter().map(|&node| {
        let source = &pass.sources[node as usize];
        pull(source.mass, square(source.offset(target.middle)), source.softenings[1])
    });
    let particles = lists.near.iter().chain(&lists.narrow).cloned().flatten().map(|place| {
        let source = Extent::of(&pass.cloud, place, pass.pairs.softening2);
        pull(pass.cloud.bodies[place][3].into(), square(minus(source.middle, target.middle)), source.softenings[1])
    });
    nodes.chain(particles).sum()
}
