//! Walks the tree for each image of a super-cluster, and tests each box against its eight clusters at once.
//!
//! Rounding is monotonic, so no two atoms come out closer than their boxes.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;
use nearkin_kernels::Result;
use nearkin_kernels::progress::Task;
use nearkin_octree::layout::{NodeBox, Point};
use nearkin_octree::walk::{HostTree, Visitor};
use nearkin_sfc::space::{Corners, join};

use super::entries::{ByteBudget, EntryWriter, TaskTiles};
use crate::state::boxes::WIDE_SIDE;
use crate::state::cpu::{HostList, minus};
use crate::state::layout::{CLUSTER, CLUSTERS, QUAD, QUADS, SUPER_CLUSTER};
use crate::tiles::cpu::simd::{TileScalar, length2};

/// A thread reports its progress after this many images of one super-cluster.
const IMAGES_PER_CHECK: usize = 1 << 6;

/// All that a search looks through.
pub(super) struct SearchSpace<'a, T> {
    pub list: &'a HostList<'a, T>,
    pub tree: HostTree<'a, T>,
    pub quads: &'a [NodeBox<T>],
    /// The last image on each axis of the reduced cell.
    pub images: [i32; 3],
}

/// A super-cluster under one shift.
pub(super) struct SuperClusterImage<T> {
    /// Among all that the search tries.
    pub number: usize,
    pub shift: [i32; 3],
    pub offset: [T; 3],
    /// Those in its half of the list.
    pub quads: Range<usize>,
}

#[inline(always)]
fn gap2<T: TileScalar>([lo, hi]: Corners<T>, other: Corners<T>) -> T {
    let along = |k: usize| (lo[k] - other[1][k]).max(other[0][k] - hi[k]).max(T::zero()).powi(2);
    along(0) + along(1) + along(2)
}

impl<T: TileScalar> SearchSpace<'_, T> {
    pub fn image_count(&self) -> usize {
        self.images.iter().map(|&last| 2 * last as usize + 1).product()
    }

    /// The box of one or more of a super-cluster's clusters.
    #[inline(always)]
    pub fn box_of(&self, super_cluster: usize, clusters: RangeInclusive<usize>) -> Corners<T> {
        let quads = &self.quads[super_cluster * QUADS..][2 * clusters.start()..2 * clusters.end() + 2];
        join(quads.iter().map(NodeBox::corners))
    }

    /// The images in which the box of a super-cluster is within reach of the root's.
    pub fn images_of(&self, super_cluster: usize) -> impl Iterator<Item = SuperClusterImage<T>> {
        let ([lo, hi], root) = (self.box_of(super_cluster, 0..=CLUSTERS - 1), self.tree.boxes[0].corners());
        let ([a, b, c], end) = (self.images, self.list.count.div_ceil(QUAD));
        let all = (-a..=a).flat_map(move |a| (-b..=b).flat_map(move |b| (-c..=c).map(move |c| [a, b, c])));
        all.enumerate().filter_map(move |(number, image)| {
            let shift = self.list.lattice.shift_of(image);
            // Of two opposite images, the super-cluster meets itself in the later.
            let (offset, first) = (self.list.offset(shift), (super_cluster + usize::from(image < [0; 3])) * QUADS);
            let is_near = first < end && gap2([minus(lo, offset), minus(hi, offset)], root) <= self.list.outer.maybe;
            is_near.then_some(SuperClusterImage { number, shift, offset, quads: first..end })
        })
    }
}

/// Writes the entries of some super-clusters. The units of `task` are the images of each.
#[inline(always)]
pub(super) fn search_super_clusters<T: TileScalar, S: Simd>(
    simd: S,
    space: &SearchSpace<T>,
    super_clusters: Range<usize>,
    budget: &ByteBudget,
    found: &mut TaskTiles,
    task: &Task,
) -> Result<()> {
    let (list, mut stack) = (space.list, std::mem::take(&mut found.stack));
    let mut writer = EntryWriter::new(list, found, budget);
    'all: for super_cluster in super_clusters {
        let atoms = &list.points[super_cluster * SUPER_CLUSTER..list.count];
        let atoms = &atoms[..atoms.len().min(SUPER_CLUSTER)];
        let [lo, hi] = space.box_of(super_cluster, 0..=CLUSTERS - 1);
        let is_wide = minus(hi, lo).iter().any(|&side| Into::<f64>::into(side) > WIDE_SIDE * list.radii.outer);
        let mut unmoved = [[T::Eight::splat(simd, T::zero()); 3]; 2];
        for cluster in 0..CLUSTERS {
            let corners = space.box_of(super_cluster, cluster..=cluster);
            for (lanes, value) in unmoved.as_flattened_mut().iter_mut().zip(corners.as_flattened()) {
                lanes[cluster] = *value;
            }
        }
        let mut reported = 0;
        for SuperClusterImage { number, shift, offset, quads } in space.images_of(super_cluster) {
            if number >= reported + IMAGES_PER_CHECK {
                task.advance(number - std::mem::replace(&mut reported, number))?;
            }
            let [[x0, y0, z0], [x1, y1, z1]] = unmoved;
            let [x, y, z] = offset;
            writer.begin(super_cluster, shift);
            let mut tester = BoxTester::<T, S> {
                simd,
                clusters: [[x0 - x, y0 - y, z0 - z], [x1 - x, y1 - y, z1 - z]],
                with_atoms: (u32::MAX >> (32 - atoms.len().div_ceil(CLUSTER))) as u8,
                wide: is_wide.then_some((atoms, offset)),
                reach2: list.outer.maybe,
                quads: space.quads,
                writer: &mut writer,
            };
            space.tree.walk(quads, &mut stack, &mut tester);
            writer.flush();
            if writer.has_stopped() {
                break 'all;
            }
        }
        task.advance(space.image_count() - reported)?;
    }
    let outcome = writer.finish();
    found.stack = stack;
    outcome
}

struct BoxTester<'a, 'b, T: TileScalar, S: Simd> {
    simd: S,
    /// The corners of the clusters, shifted.
    clusters: [[T::Eight<S>; 3]; 2],
    /// The clusters that are not all padding.
    with_atoms: u8,
    /// Where the curve leaps, boxes say little, so the walk tests these atoms less this offset.
    wide: Option<(&'a [Point<T>], [T; 3])>,
    reach2: T,
    quads: &'a [NodeBox<T>],
    writer: &'a mut EntryWriter<'b, T>,
}

impl<T: TileScalar, S: Simd> BoxTester<'_, '_, T, S> {
    #[inline(always)]
    fn gap(&self, other: &NodeBox<T>, axis: usize) -> T::Eight<S> {
        let below = self.clusters[0][axis] - other.hi.position[axis];
        let above = T::Eight::splat(self.simd, other.lo.position[axis]) - self.clusters[1][axis];
        below.max(above).max(T::zero())
    }

    /// A bit for each cluster that is within reach of `other`.
    #[inline(always)]
    fn clusters_near(&self, other: &NodeBox<T>) -> u8 {
        let distance2 = length2([self.gap(other, 0), self.gap(other, 1), self.gap(other, 2)]);
        distance2.simd_le(self.reach2).to_bitmask() as u8 & self.with_atoms
    }
}

fn any_atom_is_near<T: TileScalar>((atoms, offset): (&[Point<T>], [T; 3]), node: &NodeBox<T>, reach2: T) -> bool {
    atoms.iter().any(|atom| gap2([minus(atom.position, offset); 2], node.corners()) <= reach2)
}

impl<T: TileScalar, S: Simd> Visitor<T> for BoxTester<'_, '_, T, S> {
    #[inline(always)]
    fn open(&mut self, _: usize, siblings: &[NodeBox<T>]) -> u32 {
        let mut opened = 0;
        for (k, node) in siblings.iter().enumerate() {
            let mut is_near = self.clusters_near(node) != 0;
            if let Some(atoms) = self.wide {
                is_near = is_near && any_atom_is_near(atoms, node, self.reach2);
            }
            opened |= u32::from(is_near) << k;
        }
        if self.writer.has_stopped() { 0 } else { opened }
    }

    #[inline(always)]
    fn visit(&mut self, quads: Range<usize>) {
        for (quad, quad_box) in quads.clone().zip(&self.quads[quads]) {
            self.writer.add(quad as u32, self.clusters_near(quad_box));
        }
    }
}
