//! The weakest acceleration in each node of targets, which the errors that it may take are measured by.

use nearkin_kernels::Result;
use nearkin_kernels::host::simd::Scalar;

use super::geometry::{Extent, each_axis, square};
use super::tuning::LEAST_NET_FORCE;
use super::upward::{SortedTree, SourceNode};
use crate::law::Law;

/// Gives each leaf what `of_leaf` makes of it and its last value, and each inner node the least of its children.
pub(super) fn update<T: Scalar>(
    targets: &SortedTree<T>,
    weakest: &mut [f64],
    of_leaf: &(dyn Fn(usize, f64) -> f64 + Sync),
) -> Result<()> {
    targets.ascend(weakest, 1, &|node, below, out| {
        let least_below = targets.children(node).map(|child| below(child)[0]).reduce(f64::min);
        out[0] = least_below.unwrap_or_else(|| of_leaf(node, out[0]));
    })
}

/// The acceleration from monopoles at an opening angle of one, smoothed over the size of the leaf.
pub(super) fn rough_acceleration(leaf: &Extent, sources: &[SourceNode], law: Law) -> f64 {
    let (net, forces) = add_monopoles(leaf, sources, &sources[..1], law, ([0.0; 3], 0.0));
    let estimate = square(net).sqrt().max(LEAST_NET_FORCE * forces);
    if estimate.is_finite() { estimate } else { 0.0 }
}

/// The net force of some sources, and the sum of their forces' lengths.
type Forces = ([f64; 3], f64);

fn add_monopoles(leaf: &Extent, all: &[SourceNode], siblings: &[SourceNode], law: Law, sums: Forces) -> Forces {
    let ((mut net, mut forces), shortening2) = (sums, law.plummer_share2());
    for source in siblings {
        let offset = source.offset(leaf.middle);
        let (distance2, radius2) = (square(offset) + leaf.radius * leaf.radius, source.radius * source.radius);
        if source.link.first_child > 0 && radius2 >= distance2 {
            (net, forces) = add_monopoles(leaf, all, &all[source.link.children(3)], law, (net, forces));
        } else if distance2 >= f64::MIN_POSITIVE && radius2 < distance2 && leaf.gap2(offset) > 0.0 {
            // A leaf that holds the targets is left out. It attracts them in no one direction, and may be mostly their
            // own mass.
            let per_distance2 = 1.0 / (distance2 + shortening2 * law.pair2(leaf.softenings[1], source.softenings[1]));
            let (force, inverse) = (source.mass * per_distance2, per_distance2.sqrt());
            (net, forces) = (each_axis(|axis| net[axis] + force * inverse * offset[axis]), forces + force);
        }
    }
    (net, forces)
}
