//! The boxes that the search tests: those of the quads, and a tree over them for the octree's walk.
//!
//! The tree's "particles" are the quads and its leaves the super-clusters. Each node above joins eight that follow each
//! other along the curve, so the number of atoms alone fixes its shape.

use nearkin_kernels::source::{ConstPtr, shared};
use nearkin_kernels::{Buffer, Real, Result, scratch};
use nearkin_octree::layout::{Link, NodeBox};

use super::layout::{QUAD, SUPER_CLUSTER};

const CHILDREN: usize = 8;

shared! {
    pub(crate) header BOXES_HEADER = "nearkin-pairlist/state/boxes.rs", [];

    /// Coordinates are counted in this many steps along the longest side of their super-cluster, when it is cut into
    /// clusters. Being integers, their sums are the same on every device.
    pub(crate) const COORDINATE_STEPS: f64 = 4095.0;
    /// A super-cluster is wide if a side is over this many outer radii, as where the curve leaps. Its box then says
    /// little, so the walk tests its atoms.
    pub(crate) const WIDE_SIDE: f64 = 4.0;

    /// Those of a tree over 2^31 atoms.
    pub(crate) const MOST_LEVELS: usize = 10;

    /// The nodes of one level. Node k has the quads from `k * span` on, if there are any.
    pub(crate) struct TreeLevel {
        pub span: u64,
        pub first_node: u32,
        pub nodes: u32,
        /// The first node of the next level, or zero for the leaves.
        pub first_child: u32,
        pub depth: u32,
    }
}

scratch! {
    #[derive(Debug)]
    pub(crate) struct Boxes<T> {
        /// One for every quad, padding included. Their tags are zero.
        pub quads: Buffer<NodeBox<T>>,
        /// A node with no quads is an empty leaf.
        pub nodes: Buffer<NodeBox<T>>,
        pub links: Buffer<Link>,
        /// The root's comes first.
        pub levels: Vec<TreeLevel> = Vec::new(),
    }
}

impl<T: Real> Boxes<T> {
    /// Lays out the tree over at least one super-cluster.
    pub fn resize(&mut self, super_clusters: usize) -> Result<()> {
        let leaf_depth = super_clusters.next_power_of_two().ilog2().div_ceil(CHILDREN.ilog2());
        let (mut first_node, mut nodes) = (0, 1);
        self.levels.clear();
        for depth in 0..=leaf_depth {
            let leaves = CHILDREN.pow(leaf_depth - depth);
            let (span, next) = ((leaves * SUPER_CLUSTER / QUAD) as u64, first_node + nodes);
            self.levels.push(TreeLevel { span, first_node, nodes, first_child: next * u32::from(leaves > 1), depth });
            (first_node, nodes) = (next, (CHILDREN * super_clusters.div_ceil(leaves)) as u32);
        }
        self.quads.resize_for_overwrite(super_clusters * SUPER_CLUSTER / QUAD)?;
        self.nodes.resize_for_overwrite(first_node as usize)?;
        self.links.resize_for_overwrite(first_node as usize)
    }

    /// The first node of the level that is this many `above` the leaves, or else the root.
    pub fn level(&self, above: usize) -> ConstPtr<NodeBox<T>> {
        let level = self.levels.iter().rev().nth(above);
        self.nodes.const_ptr().offset(level.map_or(0, |level| level.first_node as usize))
    }
}
