//! The sources and the targets of a call, in the frame's units and in the order that its method wants.

use std::ops::Range;

use nearkin_kernels::data::{Describe, Resident};
use nearkin_kernels::{Buffer, Device, Real, Result, Values};
use nearkin_octree::Octree;
use nearkin_octree::build::Systems;
use nearkin_octree::layout::Link;

use crate::frame::Frame;
use crate::input::Input;
use crate::law::Law;
use crate::piles::Piles;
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

impl<T: Real> Cloud<T> {
    pub fn new(device: &Device) -> Self {
        Self { bodies: Buffer::new(device), softenings: Buffer::new(device), ids: Buffer::new(device) }
    }

    pub fn resize(&mut self, count: usize, law: Law) -> Result<()> {
        self.bodies.resize_for_overwrite(count)?;
        self.ids.resize_for_overwrite(count)?;
        self.softenings.resize_for_overwrite(if law == Law::Plummer { 0 } else { count })
    }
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

/// How to build the tree over a cloud.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sorting<'a> {
    pub bucket_size: u32,
    /// As in [`Classes`](crate::classes::Classes).
    pub edges: &'a [f64],
}

/// A cloud, and the tree over it if the call uses one.
#[derive(Debug)]
pub(crate) struct Side<T> {
    pub cloud: Cloud<T>,
    /// Only its links and its order are of use: its boxes may be in the caller's units.
    tree: Octree<T, 3>,
    piles: Piles,
    /// Each member's class of softening, if there are several.
    classes: Buffer<u32>,
    pub bucket_size: u32,
    /// Whether `tree` is current, and the cloud in its order.
    is_sorted: bool,
    /// Whether the cloud is of separate points rather than particles.
    pub are_points: bool,
}

impl<T: Real> Side<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            cloud: Cloud::new(device),
            tree: Octree::for_walks(device, 1),
            piles: Piles::new(device),
            classes: Buffer::new(device),
            bucket_size: 1,
            is_sorted: false,
            are_points: false,
        }
    }

    pub fn len(&self) -> usize {
        self.cloud.bodies.len()
    }

    /// For each place in a cloud of targets, its row in the result. `None` if they are the same.
    pub fn rows(&self) -> Option<&Buffer<u32>> {
        if self.piles.order.is_empty() { self.tree.order().filter(|_| self.is_sorted) } else { Some(&self.piles.order) }
    }

    pub fn has_piles(&self) -> bool {
        !self.piles.levels.is_empty()
    }

    /// The nodes of a sorted cloud's tree.
    pub fn links(&self) -> &Buffer<Link> {
        if self.has_piles() { &self.piles.links } else { self.tree.links() }
    }

    /// The runs of nodes that make up its levels. A node's children are in a later one.
    pub fn levels(&self) -> Vec<Range<usize>> {
        if self.has_piles() { self.piles.levels.clone() } else { self.tree.levels().collect() }
    }

    /// Fills the cloud with `members`, which have no order yet, and sorts it under a tree if that is asked for.
    pub fn fill(
        &mut self,
        solver: &dyn Solver<T>,
        (input, frame): (&Input<T>, &Frame),
        members: Members<T>,
        sorting: Option<Sorting>,
    ) -> Result<()> {
        let Self { cloud, tree, piles, classes, .. } = self;
        let device = classes.device().clone();
        let task = device.task(1);
        cloud.resize(members.count, input.law)?;
        piles.clear();
        (self.is_sorted, self.are_points) = (sorting.is_some(), members.are_points);
        let Some(Sorting { bucket_size, edges }) = sorting else { return solver.stage(input, frame, &members, cloud) };
        if bucket_size != self.bucket_size {
            (*tree, self.bucket_size) = (Octree::for_walks(tree.device(), bucket_size), bucket_size);
        }
        let has_classes = !edges.is_empty() && !members.are_points;
        let sorts_cloud = has_classes || members.selection.is_some();
        if sorts_cloud {
            solver.stage(input, frame, &members, cloud)?;
        }
        if has_classes {
            classes.resize_for_overwrite(members.count)?;
            solver.classify(&cloud.softenings, edges, classes)?;
        }
        let given = input.points.filter(|_| members.are_points).unwrap_or(input.positions);
        let positions = if sorts_cloud { Resident::from_rows(&cloud.bodies, 3) } else { given };
        let systems = has_classes.then_some(Systems { of_particles: classes, count: edges.len() + 1 });
        task.part(1, || tree.sort_and_build(positions, systems))?;

        let placed = (!sorts_cloud).then(|| Resident::from_rows(tree.points(), 3));
        solver.stage(input, frame, &Members { order: tree.order(), placed, ..members }, cloud)?;
        piles.divide(tree, bucket_size as usize, cloud)?;
        match piles.order.is_empty() {
            true => Ok(()),
            false => solver.stage(input, frame, &Members { order: Some(&piles.order), ..members }, cloud),
        }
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
