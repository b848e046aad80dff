//! `octree/uniform` and `octree/plummer`: from sorted keys and positions to the linked tree with its boxes.

use anyhow::{Result, ensure};
use nearkin_octree::oracle;
use nearkin_octree::{Buffer, Device, Node, Octree};
use nearkin_sfc::{Curve, CurveOrder};
use rayon::prelude::*;

use crate::{Details, Row, Workload};

/// The builder's default, which the check holds it to.
const BUCKET_SIZE: usize = 64;
/// The digits of a 64-bit key.
const LEVELS: usize = 21;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("octree/uniform", 24, |device, inputs, count| Build::new(device, &inputs.uniform(count))),
        Row::new("octree/plummer", 24, |device, inputs, count| Build::new(device, &inputs.plummer(count))),
    ]
}

struct Build {
    keys: Buffer<u64>,
    positions: Buffer<[f32; 3]>,
    tree: Octree<f32, 3>,
}

impl Build {
    fn new(device: &Device, points: &[[f32; 3]]) -> Result<Self> {
        let mut positions = device.upload(points)?;
        let mut order = CurveOrder::<u64, 3>::new(device, Curve::Hilbert);
        order.sort(&positions)?;
        order.reorder(&mut [&mut positions])?;
        let tree = Octree::builder(device).build_sorted(order.keys(), &positions)?;
        Ok(Self { keys: order.keys().try_clone()?, positions, tree })
    }

    fn check_leaf_array(&self, nodes: &[Node<f32, 3>], starts: &[u64]) -> Result<()> {
        let mut leaves: Vec<usize> = (0..nodes.len()).filter(|&node| nodes[node].is_leaf()).collect();
        leaves.par_sort_unstable_by_key(|&leaf| starts[leaf]);
        let keys = leaves.iter().map(|&leaf| starts[leaf]).chain([span(0)]);
        let offsets = leaves.iter().map(|&leaf| nodes[leaf].particles().start).chain([self.keys.len()]);
        let widened = |values: Vec<u32>| values.into_iter().map(|value| value as usize);
        ensure!(keys.eq(self.tree.leaf_keys::<u64>()?.to_vec()?), "the leaves' keys are wrong");
        ensure!(offsets.eq(widened(self.tree.leaf_offsets().to_vec()?)), "the leaves' offsets are wrong");
        ensure!(widened(self.tree.leaf_nodes().to_vec()?).eq(leaves), "the leaves' nodes are wrong");
        Ok(())
    }
}

impl Workload for Build {
    fn run(&mut self) -> Result<()> {
        Ok(self.tree.update_sorted(&self.keys, &self.positions)?)
    }

    /// The oracle's whole tree takes quadratic time, so this holds every node to the same definition instead.
    fn check(&self) -> Result<()> {
        let (keys, positions, nodes) = (self.keys.to_vec()?, self.positions.to_vec()?, self.tree.nodes()?);
        let starts = first_keys(&nodes)?;
        nodes.par_iter().zip(&starts).enumerate().try_for_each(|(index, (node, &start))| {
            let keys_below = |limit: u64| keys.partition_point(|&key| key < limit);
            let particles = keys_below(start)..keys_below(start + span(node.level()));
            ensure!(node.particles() == particles, "node {index} has the wrong particles");
            let is_leaf = particles.len() <= BUCKET_SIZE || node.level() == LEVELS;
            ensure!(node.is_leaf() == is_leaf, "node {index} is split wrongly for {} particles", particles.len());

            let widen = |point: [f32; 3]| point.map(f64::from);
            let inside: Vec<[f64; 3]> = if is_leaf {
                positions[particles].iter().copied().map(widen).collect()
            } else {
                nodes[node.children()].iter().filter_map(Node::corners).flat_map(<[_; 2]>::from).map(widen).collect()
            };
            let corners = node.corners().map(|(lo, hi)| (widen(lo), widen(hi)));
            ensure!(corners == oracle::corners(&inside), "node {index} has the wrong box");
            Ok(())
        })?;
        self.check_leaf_array(&nodes, &starts)
    }

    fn into_details(self: Box<Self>) -> Details {
        let input_bytes = self.keys.len() * (size_of::<u64>() + size_of::<[f32; 3]>());
        Details { particles: self.keys.len(), input_bytes, ..Details::default() }
    }
}

/// The number of keys in a cell at `level`.
fn span(level: usize) -> u64 {
    1 << (3 * (LEVELS - level))
}

/// The first key of each node. It fails unless the links form one tree, in breadth-first order.
fn first_keys(nodes: &[Node<f32, 3>]) -> Result<Vec<u64>> {
    let mut cells = vec![(0, 0)];
    for (index, node) in nodes.iter().enumerate() {
        ensure!(index < cells.len(), "node {index} has no parent");
        let (start, level) = cells[index];
        ensure!(node.level() == level, "node {index} has the wrong level");
        if !node.is_leaf() {
            let next = cells.len()..cells.len() + 8;
            ensure!(level < LEVELS && node.children() == next, "node {index} has the wrong children");
            cells.extend((0..8).map(|child| (start + child * span(level + 1), level + 1)));
        }
    }
    ensure!(cells.len() == nodes.len(), "the links name {} nodes, and there are {}", cells.len(), nodes.len());
    Ok(cells.into_iter().map(|(start, _)| start).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;
    use crate::rows::{corrupt, failure_after};

    #[test]
    fn a_wrong_tree_fails_the_check() {
        let build = || Build::new(&Device::cpu(), &Inputs::default().uniform(300)).unwrap();
        let moved = failure_after(build(), |row| corrupt(&mut row.positions, |positions| positions[0][0] = -1.0));
        assert_eq!(moved, "node 1 has the wrong box");
        let coarse = failure_after(build(), |row| {
            row.tree =
                Octree::builder(row.keys.device()).bucket_size(300).build_sorted(&row.keys, &row.positions).unwrap();
        });
        assert_eq!(coarse, "node 0 is split wrongly for 300 particles");
    }
}
