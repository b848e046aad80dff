//! Slow and plain versions, for tests to compare with.

use std::ops::Range;

/// A node of the oracle's tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Node<const D: usize> {
    /// The node's first key.
    pub start: u128,
    /// Its level.
    pub level: usize,
    /// Its particles.
    pub particles: Range<usize>,
    /// Its children.
    pub children: Range<usize>,
    /// The box of its particles.
    pub corners: Option<([f64; D], [f64; D])>,
}

/// The tree over sorted keys with `levels` digits, breadth first: count each cell's keys, and split it if too many.
pub fn tree<const D: usize>(keys: &[u128], positions: &[[f64; D]], levels: usize, bucket_size: usize) -> Vec<Node<D>> {
    let node = |start: u128, level: usize| {
        let keys_below = |limit: u128| keys.iter().filter(|&&key| key < limit).count();
        let particles = keys_below(start)..keys_below(start + (1 << (D * (levels - level))));
        Node { start, level, corners: corners(&positions[particles.clone()]), particles, children: 0..0 }
    };
    let mut nodes = vec![node(0, 0)];
    let mut next = 0;
    while let Some(Node { start, level, particles, .. }) = nodes.get(next).cloned() {
        if particles.len() > bucket_size && level < levels {
            nodes[next].children = nodes.len()..nodes.len() + (1 << D);
            nodes.extend((0..1 << D).map(|child| node(start + (child << (D * (levels - level - 1))), level + 1)));
        }
        next += 1;
    }
    nodes
}

/// The box around some positions.
pub fn corners<const D: usize>(positions: &[[f64; D]]) -> Option<([f64; D], [f64; D])> {
    let extreme = |pick: fn(f64, f64) -> f64| {
        positions.iter().copied().reduce(|a, b| std::array::from_fn(|axis| pick(a[axis], b[axis])))
    };
    extreme(f64::min).zip(extreme(f64::max))
}

/// The leaves' node indices, in key order.
pub fn leaves<const D: usize>(nodes: &[Node<D>]) -> Vec<usize> {
    let mut leaves: Vec<usize> = (0..nodes.len()).filter(|&node| nodes[node].children.is_empty()).collect();
    leaves.sort_by_key(|&node| nodes[node].start);
    leaves
}

/// The largest distance along one axis from a box to a point.
pub fn box_distance<const D: usize>((lo, hi): ([f64; D], [f64; D]), point: [f64; D]) -> f64 {
    (0..D).map(|axis| (point[axis] - point[axis].clamp(lo[axis], hi[axis])).abs()).fold(0.0, f64::max)
}

/// The first of the leaves whose box is nearest to `point`.
pub fn nearest_leaf<const D: usize>(nodes: &[Node<D>], point: [f64; D]) -> usize {
    let distance = |&node: &usize| nodes[node].corners.map_or(f64::INFINITY, |corners| box_distance(corners, point));
    leaves(nodes).into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
}

/// For each node, its particles' values folded from `neutral`.
pub fn fold<const D: usize>(nodes: &[Node<D>], values: &[f64], neutral: f64, combine: fn(f64, f64) -> f64) -> Vec<f64> {
    nodes.iter().map(|node| values[node.particles.clone()].iter().copied().fold(neutral, combine)).collect()
}
