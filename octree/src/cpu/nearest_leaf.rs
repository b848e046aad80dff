//! Finds the leaf of each of a set of points.

use nearkin_kernels::Real;
use nearkin_kernels::internal::Resident;
use rayon::prelude::*;

use super::GRAIN;
use super::walk::HostTree;
use crate::layout::NodeBox;

/// The largest distance along one axis from a box to a point, halved so that it cannot overflow.
fn half_distance<T: Real>(node: &NodeBox<T>, point: [T; 3]) -> T {
    let half = |x: T| x * T::from_f64(0.5);
    let gap = |k: usize| (half(node.lo.position[k]) - half(point[k])).max(half(point[k]) - half(node.hi.position[k]));
    (0..3).map(gap).fold(T::zero(), T::max)
}

/// Looks under `node`, nearest child first, for a leaf that is nearer than `best` or as near and earlier.
fn search<T: Real>(tree: &HostTree<T>, node: usize, point: [T; 3], best: &mut (T, u32, u32)) {
    let (link, distance) = (&tree.links[node], |node: usize| half_distance(&tree.boxes[node], point));
    if link.begin == link.end || (distance(node), link.begin) >= (best.0, best.1) {
        return;
    }
    let children = link.children(tree.dims);
    match children.clone().reduce(|a, b| if distance(b) < distance(a) { b } else { a }) {
        None => *best = (distance(node), link.begin, node as u32),
        Some(nearest) => {
            search(tree, nearest, point, best);
            children.filter(|&child| child != nearest).for_each(|child| search(tree, child, point, best));
        }
    }
}

pub(crate) fn find_leaves<T: Real>(tree: &HostTree<T>, points: Resident<T>, nodes: &mut [u32]) {
    nodes.par_iter_mut().enumerate().with_min_len(GRAIN / 4).for_each(|(i, node)| {
        let mut best = (T::infinity(), 0, 0);
        search(tree, 0, points.get(i), &mut best);
        *node = best.2;
    });
}
