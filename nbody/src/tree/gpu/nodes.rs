//! The tree that a GPU walks, and the launches that build it. `tree/nodes.cuh` has its invariants.

use std::slice::IterMut;

use nearkin_kernels::source::{Kernel, Ptr, Vec3};
use nearkin_kernels::{Arg, Buffer, Cause, Grid, Header, Program, Real, Result, Zeroable};
use nearkin_octree::layout::TREE_HEADER;
use nearkin_warp_prims::{Scanner, WARP_HEADER};

use super::tuning::{MAX_DEPTH, THREADS, TOP_NODES, TOP_THREADS, TUNING_HEADER, UPWARD_TEAM, quads};
use crate::output::gpu::OUTPUT_HEADER;
use crate::particles::ParticleSet;
use crate::particles::arrays::{Body, PARTICLES_HEADER, ParticleArgs};

/// Only kernels look inside these two. A shape takes the room of four values, with its padding.
type NodeShape<T> = [T; 4];
pub(super) type Quad<T> = [T; 4];

shared! {
    header DECLARED = "nearkin-nbody/tree/gpu/nodes.rs", [PARTICLES_HEADER, TUNING_HEADER];

    #[repr(align(16))]
    struct Node {
        /// Of its particles.
        begin: u32,
        count: u32,
        first_child: u32,
        children: u32,
    }

    /// Up to 32 particles of a leaf.
    #[repr(align(8))]
    struct LeafGroup {
        node: u32,
        begin: u32,
    }

    /// A tight box. No particle is farther than `reach` from its middle.
    #[repr(align(16))]
    struct NodeExtent<T> {
        middle: Vec3<T>,
        reach: T,
        half: Vec3<T>,
        unused: T,
    }

    /// Of stored softenings. The mean is by mass.
    #[repr(align(16))]
    struct Softenings<T> {
        least: T,
        largest: T,
        mean: T,
        unused: T,
    }

    #[repr(align(8))]
    struct IdRange {
        least: u32,
        largest: u32,
    }

    /// It points into some [`NodeArrays`] and their particles, and is valid until either changes.
    pub(super) fields NodeArgs<T> {
        pub particles: ParticleArgs<T>,
        nodes: Ptr<Node>,
        /// Of each node, as an inner index; `NONE` for the root.
        parents: Ptr<u32>,
        /// From an inner index to its node.
        inner_nodes: Ptr<u32>,
        groups: Ptr<LeafGroup>,
        /// The upward pass fills the rest, for each node. These are the centers of mass.
        centers: Ptr<Body<T>>,
        shapes: Ptr<NodeShape<T>>,
        extents: Ptr<NodeExtent<T>>,
        /// Null where one length serves all.
        softenings: Ptr<Softenings<T>>,
        /// Null unless the sources have piles.
        ids: Ptr<IdRange>,
        /// In planes of `node_count`.
        moments: Ptr<Quad<T>>,
        /// The bits of a float: the least acceleration expected in the node.
        weakest: Ptr<u32>,
        node_count: u32,
        pub inner_count: u32,
        pub group_count: u32,
        unused: u32,
    }

    /// The inner indices at which some levels start, and then where the last one ends.
    struct LevelArgs {
        count: u32,
        starts: [u32; MAX_DEPTH + 1],
    }
}

const SERIES_HEADER: Header = header!("tree/series.cuh", OUTPUT_HEADER);
pub(super) const NODES_HEADER: Header = header!("tree/nodes.cuh", DECLARED, SERIES_HEADER, TREE_HEADER, WARP_HEADER);
static NODES: Program = program!("tree/nodes.cu", NODES_HEADER);
static UPWARD: Program = program!("tree/upward.cu", NODES_HEADER);

/// An entry of a list keeps two bits for itself.
const MAX_NODES: usize = 1 << 30;

scratch! {
    pub(super) struct NodeArrays {
        /// The scratch of the build.
        counts: Buffer<u64>,
        before: Buffer<u64>,
        scanner: Scanner,
        /// The bytes of each array of [`NodeArgs`], in its order.
        arrays: Vec<Buffer<u8>> = Vec::new(),
    }
}

/// `count_nodes`, `write_nodes`, `sum_up_leaves` and `sum_up_levels`.
pub(super) fn kernels<T: Real>(order: usize) -> [Kernel<'static>; 4] {
    let real = T::CUDA_NAME;
    [
        (&NODES, "count_nodes".to_owned()),
        (&NODES, format!("write_nodes<{real}>")),
        (&UPWARD, format!("sum_up_leaves<{real}, {order}>")),
        (&UPWARD, format!("sum_up_levels<{real}, {order}>")),
    ]
}

impl NodeArrays {
    /// Makes the nodes of a sorted set, with moments for local series of this order, and if asked their ranges of ids.
    /// It waits once.
    pub fn build<T: Real>(&mut self, set: &ParticleSet<T>, order: usize, with_ids: bool) -> Result<NodeArgs<T>> {
        let (links, device, inner_count) = (set.links(), set.device(), (set.links().len() - 1) / 8);
        let [counting, writing, leaves, levels] = kernels::<T>(order).map(|(_, entry)| entry);
        self.counts.resize_for_overwrite(inner_count + 1)?;
        let grid = Grid::covering(inner_count + 1, THREADS);
        let args: &[&dyn Arg] = &[links, &set.bucket_size, &(inner_count as u32), &self.counts];
        // SAFETY: the links are those of an octree with this many internal nodes.
        unsafe { device.launch(&NODES, &counting, grid, args)? };
        self.scanner.exclusive_sum(&self.counts, &mut self.before)?;
        let total = self.before.read_one(inner_count)?;
        // A root with no children is one group.
        let (nodes, groups) = (1 + total as u32 as usize, ((total >> 32) as usize).max(1));
        if nodes > MAX_NODES {
            let message = format!("the tree would have {nodes} nodes, and the limit is 2^30; split the set");
            return Err(Cause::OverLimit.error("positions", message));
        }
        self.arrays.resize_with(11, || Buffer::new(device));
        let arrays = &mut self.arrays.iter_mut();
        let tree = NodeArgs {
            particles: set.particles.args(),
            nodes: sized(arrays, nodes)?,
            parents: sized(arrays, nodes)?,
            inner_nodes: sized(arrays, inner_count)?,
            groups: sized(arrays, groups)?,
            centers: sized(arrays, nodes)?,
            shapes: sized(arrays, nodes)?,
            extents: sized(arrays, nodes)?,
            softenings: sized(arrays, if set.particles.softenings.is_empty() { 0 } else { nodes })?,
            ids: sized(arrays, if with_ids { nodes } else { 0 })?,
            moments: sized(arrays, nodes * quads(order - 1))?,
            weakest: sized(arrays, nodes)?,
            node_count: nodes as u32,
            inner_count: inner_count as u32,
            group_count: groups as u32,
            unused: 0,
        };
        // SAFETY: the arrays have the lengths that the scan found.
        unsafe { device.launch(&NODES, &writing, grid, &[links, &set.bucket_size, &self.before, &tree])? };
        sum_up(set, &tree, [&leaves, &levels]).map(|()| tree)
    }
}

/// Gives the next array this length.
fn sized<V>(arrays: &mut IterMut<Buffer<u8>>, len: usize) -> Result<Ptr<V>> {
    let array = arrays.next().expect("there is a buffer for each array");
    array.resize_for_overwrite(len * size_of::<V>()).map(|()| array.ptr_or_null().cast())
}

/// The upward pass, by the entries of its two kernels.
fn sum_up<T: Real>(set: &ParticleSet<T>, tree: &NodeArgs<T>, [of_leaves, of_levels]: [&str; 2]) -> Result<()> {
    let device = set.device();
    let grid = Grid::covering(tree.group_count as usize * UPWARD_TEAM, THREADS);
    // SAFETY: the nodes were just written, and the moments have room for their order.
    unsafe { device.launch(&UPWARD, of_leaves, grid, &[tree])? };

    // Each level's nodes are the children of a run of internal nodes, none of which is below a later run.
    let starts: Vec<u32> = set.levels().iter().map(|nodes| (nodes.end as u32 - 1) / 8).collect();
    let size = |level: usize| (starts[level + 1] - starts[level]) as usize;
    let mut done = starts.len() - 1;
    while done > 0 {
        let small_levels = (0..done).rev().take_while(|&level| size(level) <= TOP_NODES).count();
        let threads = if small_levels > 0 { 1 } else { size(done - 1) * UPWARD_TEAM };
        let count = small_levels.max(1);
        let mut levels = LevelArgs { count: count as u32, ..LevelArgs::zeroed() };
        levels.starts[..=count].copy_from_slice(&starts[done - count..=done]);
        // SAFETY: as above, and the deeper levels are queued.
        unsafe { device.launch(&UPWARD, of_levels, Grid::covering(threads, TOP_THREADS), &[tree, &levels])? };
        done -= count;
    }
    Ok(())
}
