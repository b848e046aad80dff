//! A search for each point, on all cores.

use nearkin_kernels::data::Resident;
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::encode::cpu::check_finite;
use nearkin_sfc::space::larger;

use crate::layout::{INTERNAL_NODE, NodeBox};
use crate::storage::{GRAIN, Nodes};
use crate::walk::cpu::HostTree;

/// The largest distance along one axis from a box to a point, halved so that it cannot overflow.
#[inline(always)]
fn half_distance<T: Real>(node: &NodeBox<T>, point: [T; 3]) -> T {
    let half = |x: T| x * T::from_f64(0.5);
    let gap = |k: usize| larger(half(node.lo.position[k]) - half(point[k]), half(point[k]) - half(node.hi.position[k]));
    larger(larger(gap(0), gap(1)), larger(gap(2), T::zero()))
}

/// Looks under `node`, nearest child first, for a leaf that is nearer than `best` or as near and earlier.
/// `best` is a leaf's distance, first particle and index. Empty nodes are infinitely far away.
fn search<T: Real>(tree: &HostTree<T>, node: usize, distance: T, point: [T; 3], best: &mut (T, u32, u32)) {
    let (first, count) = (tree.boxes[node].lo.tag(), tree.boxes[node].hi.tag());
    if count != INTERNAL_NODE {
        if (distance, first) < (best.0, best.1) {
            *best = (distance, first, node as u32);
        }
        return;
    }
    let (first, mut distances, mut nearest) = (first as usize, [T::infinity(); 8], 0);
    for (child, corners) in tree.boxes[first..][..1 << tree.dims].iter().enumerate() {
        distances[child] = half_distance(corners, point);
        nearest = if distances[child] < distances[nearest] { child } else { nearest };
    }
    search(tree, first + nearest, distances[nearest], point, best);
    for child in (0..1 << tree.dims).filter(|&child| child != nearest) {
        if distances[child] < best.0 || distances[child] == best.0 && tree.links[first + child].begin < best.1 {
            search(tree, first + child, distances[child], point, best);
        }
    }
}

pub(crate) fn find_leaves<T: Real>(nodes: &Nodes<T>, points: Resident<T>, leaves: &mut Buffer<u32>) -> Result<()> {
    check_finite(points)?;
    let (tree, task) = (&nodes.on_host()?, nodes.shape.device().task(leaves.len()));
    try_chunks(leaves.as_mut_slice()?, GRAIN / 4, &|first, nodes| {
        for (node, i) in nodes.iter_mut().zip(first..) {
            let mut best = (T::infinity(), 0, 0);
            search(tree, 0, T::zero(), points.get(i), &mut best);
            *node = best.2;
        }
        task.advance(nodes.len())
    })
}
