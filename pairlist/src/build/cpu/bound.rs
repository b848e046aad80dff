//! A quick lower bound on the size of a list, so that one far too large is refused before it fills the memory.

use std::ops::Range;

use nearkin_kernels::Result;
use nearkin_kernels::host::tasks::try_for_each;
use nearkin_octree::layout::{Link, NodeBox};
use nearkin_octree::walk::Visitor;

use super::entries::ByteBudget;
use super::walk::SearchSpace;
use crate::state::cpu::minus;
use crate::state::layout::{MAX_ITEMS, SUPER_CLUSTER, bytes_of};
use crate::tiles::cpu::simd::TileScalar;

/// Counts the quads of the nodes that lie wholly within reach of one atom, without opening those.
struct QuadCounter<'a, T> {
    links: &'a [Link],
    atom: [T; 3],
    reach2: T,
    first_quad: usize,
    quads: usize,
}

impl<T: TileScalar> Visitor<T> for QuadCounter<'_, T> {
    fn open(&mut self, first: usize, siblings: &[NodeBox<T>]) -> u32 {
        let mut opened = 0;
        for (k, node) in siblings.iter().enumerate() {
            let (mut nearest2, mut farthest2) = (T::zero(), T::zero());
            for axis in 0..3 {
                let (below, above) =
                    (node.lo.position[axis] - self.atom[axis], self.atom[axis] - node.hi.position[axis]);
                nearest2 += below.max(above).max(T::zero()).powi(2);
                farthest2 += below.min(above).powi(2);
            }
            if farthest2 <= self.reach2 {
                let quads = self.links[first + k].particles();
                self.quads += quads.end.saturating_sub(quads.start.max(self.first_quad));
            } else {
                opened |= u32::from(nearest2 <= self.reach2) << k;
            }
        }
        opened
    }

    fn visit(&mut self, _: Range<usize>) {}
}

/// Takes from `budget` no more than the list needs.
pub(super) fn spend_least_bytes<T: TileScalar>(space: &SearchSpace<T>, budget: &ByteBudget) -> Result<()> {
    let (list, task) = (space.list, space.list.device.task(1));
    try_for_each(list.count.div_ceil(SUPER_CLUSTER), &|super_cluster| {
        let mut stack = Vec::new();
        space.images_of(super_cluster).try_for_each(|image| {
            let atom = minus(list.points[super_cluster * SUPER_CLUSTER].position, image.offset);
            let (links, reach2, first_quad) = (space.tree.links, list.outer.maybe, image.quads.start);
            let mut counter = QuadCounter { links, atom, reach2, first_quad, quads: 0 };
            space.tree.walk(image.quads, &mut stack, &mut counter);
            budget.spend(bytes_of(counter.quads.div_ceil(MAX_ITEMS), counter.quads, 0))?;
            task.check()
        })
    })
}
