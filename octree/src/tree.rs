//! The public tree.

use std::marker::PhantomData;
use std::ops::Range;

use nearkin_kernels::data::Resident;
use nearkin_kernels::host::collect;
use nearkin_kernels::{Buffer, Cause, Device, Positions, Real, Result};
use nearkin_sfc::Key;
use nearkin_warp_prims::Reduction;

use crate::build::{Systems, TreeBuild, expect_one_each};
use crate::fold::quantity::Quantity;
use crate::layout::{Link, Point, Tree};
use crate::node::Node;
use crate::storage::{MAX_PARTICLES, Nodes, Shape, check_particle_count};
use crate::walk::cpu::HostTree;
use crate::{fold, locate};

/// An octree in three dimensions, a quadtree in two, or a binary tree in one, on a [`Device`].
///
/// A node with more than the bucket size of particles has `2^D` children, unless it is at the keys' deepest level.
/// The root is node 0, levels follow each other, and siblings are adjacent. Each node's particles are one range in
/// curve order, and its box is the tight box around them. The tree is the same on every device.
///
/// After an update fails, the tree has no nodes until one succeeds.
#[derive(Debug)]
pub struct Octree<T, const D: usize> {
    nodes: Nodes<T>,
    build: TreeBuild<T, D>,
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
            let message = "the bucket size is 0; a leaf must be allowed at least one particle";
            return Err(Cause::OutOfRange.error("bucket_size", message));
        }
        Ok(Octree::unbuilt(&self.device, self.bucket_size, true))
    }
}

impl<T: Real, const D: usize> Octree<T, D> {
    /// Starts the settings for a tree on `device`.
    pub fn builder(device: &Device) -> OctreeBuilder<T, D> {
        OctreeBuilder { device: device.clone(), bucket_size: 64, real: PhantomData }
    }

    fn unbuilt(device: &Device, bucket_size: usize, lists_leaves: bool) -> Self {
        let bucket_size = bucket_size.clamp(1, MAX_PARTICLES) as u32;
        let shape = Shape { dims: D, bucket_size, lists_leaves, ..Shape::new(device) };
        let nodes = Nodes { shape, boxes: Buffer::new(device) };
        Self { nodes, build: TreeBuild::new(device), sorted_by_caller: false, staging: Buffer::new(device) }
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
        self.sorted_by_caller = false;
        let positions = Resident::new(positions.into(), &mut self.staging);
        let result = positions.and_then(|positions| self.build.sort_and_link(positions, None, &mut self.nodes));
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
        self.device().expect_same(keys.device(), "keys")?;
        expect_one_each(keys.len(), "key", "keys", positions.len())?;
        check_particle_count(keys.len())?;
        let positions = Resident::new(positions, &mut self.staging)?;
        let built = self.build.linker.link::<T, K, D>(keys, positions, true, &mut self.nodes);
        keys.check().and(self.staging.check()).and(built)
    }

    fn clear(&mut self) {
        self.nodes.shape.clear();
        self.nodes.boxes.clear();
        self.build.order.truncate(0);
        self.build.points.truncate(0);
    }

    /// The device that holds the tree.
    pub fn device(&self) -> &Device {
        self.nodes.shape.device()
    }

    /// The number of particles.
    pub fn particle_count(&self) -> usize {
        self.nodes.shape.particle_count
    }

    /// The number of nodes. A tree of no particles has one, an empty leaf.
    pub fn node_count(&self) -> usize {
        self.nodes.boxes.len()
    }

    /// The nodes of each level, the root's first.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator {
        self.nodes.shape.level_starts.windows(2).map(|starts| starts[0]..starts[1])
    }

    /// The indices of the particles, in curve order. `None` if you sorted the particles yourself.
    pub fn order(&self) -> Option<&Buffer<u32>> {
        (!self.sorted_by_caller).then_some(&self.build.order)
    }

    /// The leaf array: the first key of each leaf, ascending from zero, and then the end of the key range.
    /// Each leaf spans a power of `2^D` keys. A tree that sorted its own particles has `u64` keys of its own making.
    ///
    /// # Errors
    ///
    /// If `K` is not the type of the keys that the tree was built from, or the last update failed.
    pub fn leaf_keys<K: Key>(&self) -> Result<&Buffer<K>> {
        self.expect_built()?;
        self.nodes.shape.leaves.keys.downcast_ref().ok_or_else(|| {
            let name = std::any::type_name::<K>();
            let message = format!("the tree's keys are not {name}; ask for the type that it was built from");
            Cause::Conflict.error("keys", message)
        })
    }

    /// The first particle of each leaf of the leaf array, in curve order, and then the number of particles.
    pub fn leaf_offsets(&self) -> &Buffer<u32> {
        &self.nodes.shape.leaves.offsets
    }

    /// The node that each leaf of the leaf array is.
    pub fn leaf_nodes(&self) -> &Buffer<u32> {
        &self.nodes.shape.leaves.nodes
    }

    /// A copy of every node on the host. On a GPU this waits.
    pub fn nodes(&self) -> Result<Vec<Node<T, D>>> {
        let (boxes, links) = (self.nodes.boxes.to_vec()?, self.nodes.shape.links.to_vec()?);
        collect(links.into_iter().zip(&boxes).map(|(link, corners)| Node::new(link, corners)))
    }

    /// Returns the fault, if any, that the last [`Octree::update_sorted`] or fixed build met on a GPU. It may wait.
    pub fn check(&self) -> Result<()> {
        if self.nodes.shape.is_fixed { self.build.linker.gpu.check() } else { self.nodes.boxes.check() }
    }

    /// Fills `of_nodes` with the sum, the least or the greatest of the values of each node's particles.
    ///
    /// `of_particles` is in the order in which you gave the positions. An empty node gets what [`Reduction`] gives
    /// for no values. It does not wait.
    ///
    /// # Errors
    ///
    /// If there is not one value for each particle, or a buffer is on another device.
    pub fn fold<V: Quantity>(
        &self,
        of_particles: &Buffer<V>,
        reduction: Reduction,
        of_nodes: &mut Buffer<V>,
    ) -> Result<()> {
        let fold = |()| fold::quantity(&self.nodes.shape, of_particles, self.order(), reduction, of_nodes);
        self.expect_built().and_then(fold).inspect_err(|_| of_nodes.truncate(0))?;
        of_nodes.inherit_fault(of_particles)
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
        self.device().expect_same(nodes.device(), "out")?;
        let points = Resident::new(points.into(), &mut self.staging)?;
        nodes.resize_for_overwrite(points.len())?;
        if nodes.device().is_cpu() {
            return locate::cpu::find_leaves(&self.nodes, points, nodes).inspect_err(|_| nodes.truncate(0));
        }
        locate::gpu::find_leaves(&self.nodes, points, nodes)?;
        nodes.inherit_fault(&self.staging)
    }

    /// The tree as an argument of your own kernel, whose parameter is a `nearkin::Tree<T>` of
    /// [`WALK_HEADER`](crate::WALK_HEADER). The kernel may run until the tree is next updated, in stream order.
    pub fn kernel_arg(&self) -> Tree<T> {
        self.nodes.kernel_arg()
    }

    fn expect_built(&self) -> Result<()> {
        if self.node_count() > 0 {
            return Ok(());
        }
        Err(Cause::NotReady.error("self", "the tree has no nodes, because its last update failed; update it again"))
    }
}

/// For crates that walk the tree themselves.
impl<T: Real, const D: usize> Octree<T, D> {
    /// A tree with no nodes yet, which saves the time for the leaf array: that stays empty.
    pub fn for_walks(device: &Device, bucket_size: u32) -> Self {
        Self::unbuilt(device, bucket_size as usize, false)
    }

    /// As [`Octree::update`], for positions that are resident on the tree's device. With `systems`, the particles of
    /// each stay together. After a failure the tree must be built again before it is used.
    pub fn sort_and_build(&mut self, positions: Resident<T>, systems: Option<Systems>) -> Result<()> {
        self.sorted_by_caller = false;
        let (device, kernels) = (self.device().clone(), self.build.first_kernels(positions.len()));
        device.while_compiling(&kernels, || self.build.sort_and_link(positions, systems, &mut self.nodes))
    }

    /// As [`Octree::sort_and_build`], with no wait. Once it has run for this many particles it allocates nothing, so a
    /// graph can replay it on any positions. On the CPU the two are the same.
    ///
    /// A GPU makes room for 8 nodes for each bucket of particles, which [`Octree::node_count`] then gives, and pads the
    /// nodes with empty leaves. A walk finds the same particles as in any tree, but leaves may be larger:
    ///
    /// - A tree that does not fit gets up to 4 times the bucket size, and then loses its deepest nodes.
    /// - Crowded leaves get no finer keys, so outliers 2^21 spacings away make one leaf of all else.
    ///
    /// [`Octree::large_leaf_pairs`] shows both. The host knows no [`Octree::levels`], [`Octree::finest_side`] or
    /// [`Octree::coincident_pairs`], which are empty or zero.
    ///
    /// # Errors
    ///
    /// If the tree is not one [for walks](Octree::for_walks). On a GPU, a coordinate that is not finite is an error
    /// from [`Octree::check`], and the tree is still safe to walk.
    pub fn sort_and_build_fixed(&mut self, positions: Resident<T>, systems: Option<Systems>) -> Result<()> {
        if self.nodes.shape.lists_leaves {
            let message = "a fixed build makes no leaf array, and this tree has one; make it by `Octree::for_walks`";
            return Err(Cause::Conflict.error("self", message));
        }
        if self.device().is_cpu() {
            return self.sort_and_build(positions, systems);
        }
        self.sorted_by_caller = false;
        self.build.sort_and_link_fixed(positions, systems, &mut self.nodes).inspect_err(|_| self.clear())
    }

    /// After a fixed build on a GPU, one number: the sum of the squares of the counts of the leaves with over twice
    /// the bucket size. Where it is many times the number of particles, a tree that waits may be much quicker to walk.
    pub fn large_leaf_pairs(&self) -> Option<&Buffer<u64>> {
        self.nodes.shape.is_fixed.then_some(&self.nodes.shape.large_leaf_pairs)
    }

    /// The particles that the tree last sorted, in curve order, each tagged with the caller's index.
    pub fn points(&self) -> &Buffer<Point<T>> {
        &self.build.points
    }

    /// How many ordered pairs lie within large piles. The particles of a node whose box is a point are in the
    /// caller's order.
    pub fn coincident_pairs(&self) -> u64 {
        self.build.coincident_pairs
    }

    /// The side of the deepest leaves of a tree that sorted its particles, or zero if they have finer keys.
    pub fn finest_side(&self) -> f64 {
        self.nodes.shape.side * 0.5_f64.powi(self.nodes.shape.depth() as i32)
    }

    /// Each node's particles and children.
    pub fn links(&self) -> &Buffer<Link> {
        &self.nodes.shape.links
    }

    /// As [`Octree::fold`] with [`Reduction::Max`], for values of the tree's own type that are already in curve order.
    pub fn largest_in_nodes(&self, of_particles: &Buffer<T>, of_nodes: &mut Buffer<T>) -> Result<()> {
        self.expect_built().and_then(|()| fold::largest(&self.nodes.shape, of_particles, of_nodes))
    }

    /// The tree for a walk on the CPU. It is an error if the tree is on a GPU.
    pub fn on_host(&self) -> Result<HostTree<'_, T>> {
        self.nodes.on_host()
    }
}

/// A tree over `positions`, with the default bucket size.
///
/// ```
/// let tree = nearkin_octree::octree(&nearkin_octree::Device::auto(), &[[0.0, 0.0], [1.0, 2.0]])?;
/// assert_eq!(tree.nodes()?[0].corners(), Some(([0.0, 0.0], [1.0, 2.0])));
/// # Ok::<(), nearkin_octree::Error>(())
/// ```
pub fn octree<T: Real, const D: usize>(device: &Device, positions: &[[T; D]]) -> Result<Octree<T, D>> {
    Octree::builder(device).build(positions)
}
