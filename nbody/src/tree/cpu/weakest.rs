//! The weakest acceleration in each node of targets, which the errors that it may take are measured by.

use nearkin_kernels::Result;
use nearkin_kernels::host::simd::Scalar;

use super::geometry::{Extent, each_axis, square};
use super::tuning::LEAST_NET_FORCE;
use super::upward::{SortedTree, SourceNode};
use crate::law::Law;
use crate::output::{FieldSum, magnitude};
use crate::pairs::pool::Pool;

/// Estimates it for each leaf by a rough walk.
pub(super) fn estimate<T: Scalar>(
    (targets, extents): (&SortedTree<T>, &[Extent]),
    (sources, law): (&[SourceNode], Law),
    stacks: &Pool<Vec<u32>>,
    weakest: &mut [f64],
) -> Result<()> {
    targets.ascend(weakest, 1, &|node, below, out| {
        out[0] = match targets.leaf(node) {
            Some(_) => stacks.with(|stack| Ok(rough_acceleration(&extents[node], sources, law, stack)))?,
            None => targets.children(node).map(|child| below.of(child)[0]).fold(f64::MAX, f64::min),
        };
        Ok(())
    })
}

/// Lowers the estimates to the accelerations of the last pass, none of which counts as under `floor`.
pub(super) fn refine<T: Scalar>(tree: &SortedTree<T>, sums: &[FieldSum], floor: f64, out: &mut [f64]) -> Result<()> {
    tree.ascend(out, 1, &|node, below, out| {
        out[0] = match tree.leaf(node) {
            Some(indices) => sums[indices].iter().map(|sum| magnitude(sum).max(floor)).fold(out[0], f64::min),
            None => tree.children(node).map(|child| below.of(child)[0]).fold(f64::MAX, f64::min),
        };
        Ok(())
    })
}

/// The acceleration from monopoles at an opening angle of one, smoothed over the size of the leaf.
fn rough_acceleration(leaf: &Extent, sources: &[SourceNode], law: Law, stack: &mut Vec<u32>) -> f64 {
    let (mut net, mut forces) = ([0.0; 3], 0.0);
    let shortening2 = law.plummer_share2();
    let mut siblings = &sources[..1];
    stack.clear();
    loop {
        for source in siblings {
            let offset = source.offset(leaf.middle);
            let (distance2, radius2) = (square(offset) + leaf.radius * leaf.radius, source.radius * source.radius);
            if source.link.first_child > 0 && radius2 >= distance2 {
                stack.push(source.link.first_child);
            } else if distance2 >= f64::MIN_POSITIVE {
                let per_distance2 =
                    1.0 / (distance2 + shortening2 * law.pair2(leaf.softenings[1], source.softenings[1]));
                let force = source.mass * per_distance2;
                // A leaf that holds the targets attracts them in no one direction, and may be mostly their own mass.
                if radius2 < distance2 && leaf.gap2(offset) > 0.0 {
                    let strength = force * per_distance2.sqrt();
                    (net, forces) = (each_axis(|axis| net[axis] + strength * offset[axis]), forces + force);
                }
            }
        }
        let Some(first) = stack.pop() else { break };
        siblings = &sources[first as usize..][..8];
    }
    let estimate = square(net).sqrt().max(LEAST_NET_FORCE * forces);
    if estimate.is_finite() { estimate } else { 0.0 }
}
