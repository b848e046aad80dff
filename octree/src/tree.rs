//! The public tree.

use std::marker::PhantomData;
use std::ops::Range;

use nearkin_kernels::data::{Resident, describe_non_finite};
use nearkin_kernels::host::collect;
use nearkin_kernels::{Buffer, Device, Positions, Real, Result, invalid};
use nearkin_sfc::Key;

use crate::build::sorting::{Sorting, Systems};
use crate::layout::{Link, Point, Tree};
use crate::nodes::Nodes;
use crate::shape::{LeafArray, MAX_PARTICLES};
use crate::walk::cpu::HostTree;
use crate::{Node, cpu, gpu};

/// An octree in three dimensions, a quadtree in two, or a binary tree in one, on a [`Device`].
///
/// A node with more than the bucket size of particles has `2^D` children, unless it is at the keys' deepest level.
/// The root is node 0, levels follow each other, and siblings are adjacent. Each node's particles are one range in
/// curve order, and its box is the tight box around them. The tree is the same on every device.
///
/// After an update fails, the tree has no nodes until one succeeds.
#[derive(Debug)]
pub struct Octree<T, const D: usize> {
    pub(crate) nodes: Nodes<T, D>,
    sorting: Sorting<T, D>,
    sorted_by_caller: bool,
    staging: Buffer<u8>,
}

static_assertions::assert_impl_all!(Octree<f32, 3>: Send, Sync);

/// The settings of an [`Octree`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OctreeBuilder<T, const D: usize> {
    device: Device,
    bucket_size: usize,
    real: PhantomData<T>,
}

impl<T: Real, const D: usize> OctreeBuilder<T, D> {
    /// The most particles in a leaf above the deepest level: at least 1, and 64 by default.
    pub fn bucket_size(self, bucket_size: usize) -> Self {
        Self { bucket_size, ..self }
    }

    /// A tree over unsorted positions, as [`Octree::update`] makes it.
    pub fn build<'a>(&self, positions: impl Into<Positions<'a, T, D>>) -> Result<Octree<T, D>> {
        let mut tree = self.unbuilt()?;
        tree.update(positions)?;
        Ok(tree)
    }

    /// A tree over your own sorted keys, as [`Octree::update_sorted`] makes it.
    pub fn build_sorted<'a, K: Key>(
        &self,
        keys: &Buffer<K>,
        positions: impl Into<Positions<'a, T, D>>,
    ) -> Result<Octree<T, D>> {
        let mut tree = self.unbuilt()?;
        tree.update_sorted(keys, positions)?;
        Ok(tree)
    }

    fn unbuilt(&self) -> Result<Octree<T, D>> {
        if self.bucket_size == 0 {
            return Err(invalid("the bucket size is 0; a leaf must be allowed at least one particle"));
        }
        Ok(Octree::unbuilt(&self.device, self.bucket_size.min(MAX_PARTICLES) as u32, true))
    }
}

impl<T: Real, const D: usize> Octree<T, D> {
    /// Starts the settings for a tree on `device`.
    pub fn builder(device: &Device) -> OctreeBuilder<T, D> {
        OctreeBuilder { device: device.clone(), bucket_size: 64, real: PhantomData }
    }

    fn unbuilt(device: &Device, bucket_size: u32, with_leaves: bool) -> Self {
        let nodes = Nodes::new(device, bucket_size, with_leaves);
        Self { nodes, sorting: Sorting::new(device), sorted_by_caller: false, staging: Buffer::new(device) }
    }

    /// Sorts `positions` along the Hilbert curve and rebuilds the tree, in the memory that it already has.
    ///
    /// The result is that of a fresh build, and the number of particles may change. Where outliers or tight clumps
    /// would crowd many distinct particles into one leaf, those get finer keys of their own.
    /// On a GPU this waits once, to learn the number of nodes, and twice more for each round of finer keys.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite, the positions are on another device, or there are 2^31 or more.
    pub fn update<'a>(&mut self, positions: impl Into<Positions<'a, T, D>>) -> Result<()> {
        let mut staging = std::mem::replace(&mut self.staging, Buffer::new(&self.nodes.device));
        let result =
            Resident::new(positions.into(), &mut staging).and_then(|resident| self.sort_and_build(resident, None));
        self.staging = staging;
        self.staging.check().and(result).inspect_err(|_| self.clear())
    }

    /// Rebuilds the tree from ascending `keys` of either curve, and `positions` in the same order.
    ///
    /// The keys are used as they are, so particles that share one share a leaf. On a GPU this waits once.
    ///
    /// # Errors
    ///
    /// If the keys do not ascend, are out of range, or differ from the positions in number or device. A coordinate
    /// that is not finite is an error too, which on a GPU comes from [`Octree::check`] or [`Octree::nodes`].
    pub fn update_sorted<'a, K: Key>(
        &mut self,
        keys: &Buffer<K>,
        positions: impl Into<Positions<'a, T, D>>,
    ) -> Result<()> {
        self.sorted_by_caller = true;
        self.build_from_keys(keys, positions.into()).inspect_err(|_| self.clear())
    }

    fn build_from_keys<K: Key>(&mut self, keys: &Buffer<K>, positions: Positions<T, D>) -> Result<()> {
        self.device().expect_same(keys.device(), "the buffer of keys")?;
        if keys.len() != positions.len() {
            let (keys, positions) = (keys.len(), positions.len());
            return Err(invalid(format!("there are {keys} keys and {positions} positions; give one key for each")));
        }
        check_particle_count(keys.len())?;
        let positions = Resident::new(positions, &mut self.staging)?;
        if !self.nodes.device.is_cpu() {
            self.nodes.gpu.begin()?;
        }
        let built = self.nodes.build(keys, positions, false);
        keys.check().and(self.staging.check()).and(built.map(drop))
    }

    fn clear(&mut self) {
        self.nodes.clear();
        self.sorting.order.truncate(0);
        self.sorting.points.truncate(0);
    }

    /// The device that holds the tree.
    pub fn device(&self) -> &Device {
        &self.nodes.device
    }

    /// The number of particles.
    pub fn particle_count(&self) -> usize {
        self.nodes.particle_count
    }

    /// The number of nodes. A tree of no particles has one, an empty leaf.
    pub fn node_count(&self) -> usize {
        self.nodes.boxes.len()
    }

    /// The nodes of each level, the root's first.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator {
        self.nodes.shape.level_starts.windows(2).map(|starts| starts[0]..starts[1])
    }

    /// For each place in curve order, the index of the particle there. `None` if you sorted the particles yourself.
    pub fn order(&self) -> Option<&Buffer<u32>> {
        (!self.sorted_by_caller).then_some(&self.sorting.order)
    }

    fn leaves(&self) -> &LeafArray {
        self.nodes.shape.leaves.as_ref().expect("every tree that a builder makes lists its leaves")
    }

    /// The leaf array: the first key of each leaf, ascending from zero, and then the end of the key range.
    /// Each leaf spans a power of `2^D` keys. A tree that sorted its own particles has `u64` keys of its own making.
    ///
    /// # Errors
    ///
    /// If `K` is not the type of the keys that the tree was built from, or the last update failed.
    pub fn leaf_keys<K: Key>(&self) -> Result<&Buffer<K>> {
        self.expect_built()?;
        self.leaves().keys.downcast_ref().ok_or_else(|| {
            let name = std::any::type_name::<K>();
            invalid(format!("the tree's keys are not {name}; ask for the type that it was built from"))
        })
    }

    /// The first particle of each leaf of the leaf array, in curve order, and then the number of particles.
    pub fn leaf_offsets(&self) -> &Buffer<u32> {
        &self.leaves().offsets
    }

    /// The node that each leaf of the leaf array is.
    pub fn leaf_nodes(&self) -> &Buffer<u32> {
        &self.leaves().nodes
    }

    /// A copy of every node on the host. On a GPU this waits.
    pub fn nodes(&self) -> Result<Vec<Node<T, D>>> {
        let (boxes, links) = (self.nodes.boxes.to_vec()?, self.nodes.shape.links.to_vec()?);
        collect(links.into_iter().zip(&boxes).map(|(link, corners)| Node::new(link, corners)))
    }

    /// Returns the fault, if any, that the last [`Octree::update_sorted`] met on a GPU. It may wait.
    pub fn check(&self) -> Result<()> {
        self.nodes.boxes.check()
    }

    /// Fills `nodes` with the leaf of each point, as a node index. It does not wait.
    ///
    /// That is the leaf whose box holds the point, or else the one whose box is nearest by the largest distance
    /// along an axis. Among equals it is the first along the curve. In a tree of no particles it is the root.
    ///
    /// # Errors
    ///
    /// If a coordinate is not finite. On a GPU, `nodes` returns that error when it is downloaded or checked.
    pub fn find_leaves<'a>(&mut self, points: impl Into<Positions<'a, T, D>>, nodes: &mut Buffer<u32>) -> Result<()> {
        self.expect_built()?;
        self.device().expect_same(nodes.device(), "the buffer of leaves")?;
        let points = Resident::new(points.into(), &mut self.staging)?;
        nodes.resize_for_overwrite(points.len())?;
        if self.nodes.device.is_cpu() {
            let (device, tree) = (&self.nodes.device, self.nodes.on_host()?);
            return cpu::upward::check_finite(points)
                .and_then(|()| cpu::nearest_leaf::find_leaves(device, &tree, points, nodes.as_mut_slice()?))
                .inspect_err(|_| nodes.truncate(0));
        }
        let fault = nodes.arm_fault_slot(describe_non_finite)?.address();
        nodes.inherit_fault(&self.nodes.boxes)?;
        // SAFETY: the tree is built, and `nodes` was just sized on its device.
        unsafe { gpu::particles::find_leaves(self.nodes.arg(), &self.nodes.shape.parent_nodes, points, nodes, fault)? };
        nodes.inherit_fault(&self.staging)
    }

    /// The tree as an argument of your own kernel, whose parameter is a `nearkin::Tree<T>` of
    /// [`WALK_HEADER`](crate::WALK_HEADER). The kernel may run until the tree is next updated, in stream order.
    pub fn kernel_arg(&self) -> Tree<T> {
        self.nodes.arg()
    }

    pub(crate) fn expect_built(&self) -> Result<()> {
        if self.node_count() > 0 {
            return Ok(());
        }
        Err(invalid("the tree has no nodes, because its last update failed; update it again"))
    }
}

/// Fails for more particles than a tree can hold.
pub fn check_particle_count(count: usize) -> Result<()> {
    if count <= MAX_PARTICLES {
        return Ok(());
    }
    Err(invalid(format!("there are {count} particles, and the limit is 2^31 - 1; split the set")))
}

/// For crates that walk the tree themselves.
impl<T: Real, const D: usize> Octree<T, D> {
    /// A tree with no nodes yet, which saves the time for the leaf array: that stays empty.
    pub fn for_walks(device: &Device, bucket_size: u32) -> Self {
        Self::unbuilt(device, bucket_size, false)
    }

    /// As [`Octree::update`], for positions that are resident on the tree's device. With `systems`, the particles of
    /// each stay together. After a failure the tree must be built again before it is used.
    pub fn sort_and_build(&mut self, positions: Resident<T>, systems: Option<Systems>) -> Result<()> {
        check_particle_count(positions.len())?;
        self.sorted_by_caller = false;
        self.sorting.build(positions, systems, &mut self.nodes)
    }

    /// The particles that the tree last sorted, in curve order, each tagged with the caller's index.
    pub fn points(&self) -> &Buffer<Point<T>> {
        &self.sorting.points
    }

    /// How many ordered pairs lie within large piles. The particles of a node whose box is a point are in the
    /// caller's order.
    pub fn coincident_pairs(&self) -> u64 {
        self.sorting.coincident_pairs
    }

    /// Each node's particles and children.
    pub fn links(&self) -> &Buffer<Link> {
        &self.nodes.shape.links
    }

    /// The tree for a walk on the CPU. It is an error if the tree is on a GPU.
    pub fn on_host(&self) -> Result<HostTree<'_, T>> {
        self.nodes.on_host()
    }
}
