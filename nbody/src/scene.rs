//! The sources and the targets of a call, in the frame's units and in the order that its method wants.

use nearkin_kernels::internal::{BufferExt, Describe, Resident};
use nearkin_kernels::{Buffer, Device, Real, Result, Values};
use nearkin_octree::Octree;
use nearkin_octree::internal::OctreeExt;

use crate::frame::Frame;
use crate::input::Input;
use crate::law::Law;
use crate::solver::Solver;

/// The id of a target that is no particle.
pub(crate) const NOBODY: u32 = u32::MAX;

/// Some particles or points, ready for summing.
#[derive(Debug)]
pub(crate) struct Cloud<T> {
    /// Position and mass. A separate point has no mass.
    pub bodies: Buffer<[T; 4]>,
    /// Each softening as [`Law::stored`] gives it, and zero for a separate point. Empty under [`Law::Plummer`].
    pub softenings: Buffer<T>,
    /// Each one's index among the particles, or [`NOBODY`]. A source does not act on a target with its own id.
    pub ids: Buffer<u32>,
}

/// Which particles or points make up a cloud. Place `k` holds member `order[k]`, and member `m` is entry
/// `selection[m]` of the arrays; without either, the two are the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Members<'a, T> {
    pub count: usize,
    pub are_points: bool,
    pub selection: Option<Values<'a, u32>>,
    pub order: Option<&'a Buffer<u32>>,
    /// The positions by place, where they are at hand. Otherwise they are gathered from the input.
    pub placed: Option<Resident<'a, T>>,
}

/// A cloud, and the tree over it if the call uses one.
#[derive(Debug)]
pub(crate) struct Side<T> {
    pub cloud: Cloud<T>,
    /// Only its links and its order are of use: its boxes may be in the caller's units.
    pub tree: Octree<T, 3>,
    pub bucket_size: u32,
    /// Whether `tree` is current, and the cloud in its order.
    pub is_sorted: bool,
    /// Whether the cloud is of separate points rather than particles.
    pub are_points: bool,
}

impl<T: Real> Side<T> {
    pub fn new(device: &Device) -> Self {
        let cloud = Cloud { bodies: Buffer::new(device), softenings: Buffer::new(device), ids: Buffer::new(device) };
        Self { cloud, tree: Octree::for_walks(device, 1), bucket_size: 1, is_sorted: false, are_points: false }
    }

    pub fn len(&self) -> usize {
        self.cloud.bodies.len()
    }

    /// For each place in a cloud of targets, its row in the result. `None` if they are the same.
    pub fn rows(&self) -> Option<&Buffer<u32>> {
        self.tree.order().filter(|_| self.is_sorted)
    }

    /// Fills the cloud with `members`, which have no order yet, and sorts it under a tree if a bucket size is given.
    pub fn fill(
        &mut self,
        solver: &dyn Solver<T>,
        (input, frame): (&Input<T>, &Frame),
        members: Members<T>,
        bucket: Option<u32>,
    ) -> Result<()> {
        let Self { cloud, tree, bucket_size, is_sorted, are_points } = self;
        cloud.bodies.resize_for_overwrite(members.count)?;
        cloud.ids.resize_for_overwrite(members.count)?;
        cloud.softenings.resize_for_overwrite(if input.law == Law::Plummer { 0 } else { members.count })?;
        (*is_sorted, *are_points) = (bucket.is_some(), members.are_points);
        let Some(bucket) = bucket else { return solver.stage(input, frame, &members, cloud) };
        if bucket != *bucket_size {
            (*tree, *bucket_size) = (Octree::for_walks(tree.device(), bucket), bucket);
        }
        if members.selection.is_some() {
            solver.stage(input, frame, &members, cloud)?;
            tree.sort_and_build(Resident::from_rows(&cloud.bodies, 3), None)?;
        } else {
            tree.sort_and_build(input.points.filter(|_| members.are_points).unwrap_or(input.positions), None)?;
        }
        let placed = members.selection.is_none().then(|| Resident::from_rows(tree.points(), 3));
        solver.stage(input, frame, &Members { order: tree.order(), placed, ..members }, cloud)
    }
}

/// All that a solver needs for one call. There is at least one source and one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scene<'a, T> {
    /// The particles whose mass is not zero. Unless they are sorted, their ids ascend.
    pub sources: &'a Side<T>,
    /// The very same as `sources` if the targets are all particles and none is a tracer.
    pub targets: &'a Side<T>,
    pub law: Law,
    pub frame: Frame,
    /// Words a fault in a row of the result.
    pub describe: Describe,
}

impl<T> Scene<'_, T> {
    pub fn targets_are_sources(&self) -> bool {
        std::ptr::eq(self.sources, self.targets)
    }
}
