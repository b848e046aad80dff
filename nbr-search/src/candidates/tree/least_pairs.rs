//! A lower bound on a list's pairs from the tree's boxes alone, which refuses a list of long rows far sooner than
//! counting them would.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::{Real, Result};
use nearkin_octree::walk::HostTree;
use nearkin_sfc::space::{Corners, join, length};
use rayon::prelude::*;

use crate::candidates::group::targets::GROUP_SIZE;
use crate::particles::range::tiny_length;
use crate::plan::cpu::{HostPlan, Target};

/// Counts the particles of the nodes that lie wholly within reach of a whole group, in its own image, or else the
/// images that each target must have.
pub(crate) fn least_pairs<T: Real>(plan: &HostPlan<T>) -> Result<u64> {
    let (Some(tree), count) = (&plan.tree, plan.targets.given.len()) else { return Ok(0) };
    let groups = (0..count).into_par_iter().step_by(GROUP_SIZE).map(|first| -> Result<_> {
        plan.device.checkpoint()?;
        let targets: Vec<_> =
            (first..count.min(first + GROUP_SIZE)).map(|sorted_index| plan.target_at(sorted_index)).collect();
        let in_nodes = targets.chunk_by(|a, b| a.system == b.system).map(|targets| of_group(plan, tree, targets)).sum();
        Ok([in_nodes, targets.iter().map(|target| plan.least_row(target).min(u32::MAX.into()) as u64).sum()])
    });
    let [in_nodes, in_images]: [u64; 2] = groups.try_reduce(|| [0; 2], |a, b| Ok([a[0] + b[0], a[1] + b[1]]))?;
    Ok(in_images.max(in_nodes >> u32::from(plan.form.half)))
}

fn of_group<T: Real>(plan: &HostPlan<T>, tree: &HostTree<T>, targets: &[Target<T>]) -> u64 {
    let (system, corners) = (targets[0].system, join(targets.iter().map(|at| [at.position.map(Into::into); 2])));
    let own = targets.iter().map(|target| target.radius).fold(f64::INFINITY, f64::min);
    let radius = plan.rule.combine(own, plan.radii_of(system).map_or(0.0, |[least, _]| least));
    let farthest = from_fn(|k| f64::max(-corners[0][k], corners[1][k]) + radius);
    let slack = plan.lattice_of(system).wrap_error::<T>(farthest, [0; 3], [0.0; 3], plan.most_wraps);
    let sure = radius * (1.0 - 1e-9) - slack - tiny_length::<f64>();
    // Each target may be one of them.
    within(tree, 0, &plan.range_of(system), corners, sure).saturating_sub(1) as u64 * targets.len() as u64
}

/// How many of `sorted_range` are in nodes, at or below `node`, whose boxes are within `radius` of every point of
/// another.
fn within<T: Real>(
    tree: &HostTree<T>,
    node: usize,
    sorted_range: &Range<usize>,
    [lo, hi]: Corners<f64>,
    radius: f64,
) -> usize {
    let (link, own) = (tree.links[node], &tree.boxes[node]);
    let [own_lo, own_hi]: Corners<f64> = own.corners().map(|corner| corner.map(Into::into));
    let count = sorted_range.end.min(link.end as usize).saturating_sub(sorted_range.start.max(link.begin as usize));
    let gap = length(from_fn(|k| (own_lo[k] - hi[k]).max(lo[k] - own_hi[k]).max(0.0)));
    if count == 0 || gap >= radius {
        0
    } else if length(from_fn(|k| (own_hi[k] - lo[k]).max(hi[k] - own_lo[k]))) < radius {
        count
    } else {
        link.children(tree.dims).map(|child| within(tree, child, sorted_range, [lo, hi], radius)).sum()
    }
}
