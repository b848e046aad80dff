//! The radii of a query that has one for each particle.

use nearkin_kernels::{Buffer, Real, Result, scratch};
use rayon::prelude::*;

use super::Plan;
use super::rule::is_valid_radius;
use crate::particles::fault::{BAD_RADIUS, BAD_TARGET_RADIUS, fault};
use crate::support::GRAIN;

scratch! {
    /// The particles' radii as a search reads them, where a pair's radius depends on its source.
    #[derive(Debug)]
    pub(crate) struct SourceRadii<T> {
        pub sorted: Buffer<T>,
        /// The largest in each node.
        pub of_nodes: Buffer<T>,
        /// The largest in each system, as the complement of its bits in float64, and the bits of the least.
        pub of_systems: Buffer<[u64; 2]>,
    }
}

impl<T: Real> SourceRadii<T> {
    /// Sizes `sorted`, and gives `of_systems` the values for no radii.
    pub fn begin<const D: usize>(&mut self, plan: &Plan<T, D>) -> Result<()> {
        self.sorted.resize_for_overwrite(plan.sources.len())?;
        self.of_systems.resize_filled(plan.space.batch.unwrap_or(1), 0xff)
    }

    /// Fills `of_nodes` from `sorted`, if a tree is to be walked.
    pub fn fold<const D: usize>(&mut self, plan: &Plan<T, D>) -> Result<()> {
        plan.tree().map_or(Ok(()), |tree| tree.largest_in_nodes(&self.sorted, &mut self.of_nodes))
    }
}

/// Checks all radii, and fills `prepared` if the rule reads the sources'.
pub(crate) fn prepare_radii_on_cpu<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    prepared: &mut SourceRadii<T>,
) -> Result<()> {
    let [radii, target_radii] =
        [plan.radii, plan.target_radii].map(|radii| radii.and_then(|radii| radii.on_host()).unwrap_or(&[]));
    for (radii, code) in [(radii, BAD_RADIUS), (target_radii, BAD_TARGET_RADIUS)] {
        if let Some(index) =
            radii.par_iter().with_min_len(16 * GRAIN).position_first(|&radius| !is_valid_radius(radius))
        {
            return Err(plan.describe(fault(code, index)));
        }
    }
    if !plan.has_source_radii() {
        return Ok(());
    }
    prepared.begin(plan)?;
    let order = plan.sources.order().map(Buffer::as_slice).transpose()?;
    let sorted = prepared.sorted.as_mut_slice()?;
    sorted.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(sorted_index, radius)| {
        *radius = radii[order.map_or(sorted_index, |order| order[sorted_index] as usize)].abs();
    });
    let whole = [0, sorted.len() as u64];
    let starts = if plan.space.batch.is_some() { plan.system_starts.as_slice()? } else { &whole };
    for (extremes, sorted_range) in prepared.of_systems.as_mut_slice()?.iter_mut().zip(starts.windows(2)) {
        let radii = sorted[sorted_range[0] as usize..sorted_range[1] as usize].par_iter().with_min_len(16 * GRAIN);
        let bits = radii.map(|&radius| radius.into().to_bits()).map(|bits| [!bits, bits]);
        *extremes = bits.reduce(|| [u64::MAX; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])]);
    }
    prepared.fold(plan)
}
