//! The walk of a group in one image.

use std::ops::Range;

use bytemuck::{cast, cast_ref, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, f64x8};
use nearkin_kernels::Real;
use nearkin_kernels::host::simd::dispatch;
use nearkin_octree::layout::NodeBox;
use nearkin_octree::walk::{HostTree, Visitor};
use nearkin_sfc::space::{Corners, larger};

use crate::candidates::group::collect::Collector;
use crate::pair::local::CULL_MARGIN;
use crate::particles::range::huge_length;
use crate::plan::cpu::Target;
use crate::plan::piles::LEAST_PILE;
use crate::support::transpose;

/// After this many particles, the group's box is a poor guide, and a node is opened only if a target reaches it.
const PARTICLES_BEFORE_EXACT_OPENING: usize = 5632;

/// Offers the leaves in reach, and returns the number of nodes tested. `last_to_reach` lasts for all of a group's
/// images.
#[inline(always)]
pub(crate) fn offer<T: Real>(
    tree: &HostTree<T>,
    stack: &mut Vec<(u32, u32)>,
    last_to_reach: &mut usize,
    collector: &mut Collector<T>,
) -> u64 {
    let (sorted_range, shared_reach) =
        (collector.sorted_range.clone(), Reach::new(collector.group.radius + collector.slack));
    let mut walk = GroupWalk { tree, collector, shared_reach, last_to_reach, nodes: 0 };
    tree.walk(sorted_range, stack, &mut walk);
    walk.nodes
}

struct GroupWalk<'a, 'b, T> {
    tree: &'a HostTree<'a, T>,
    collector: &'a mut Collector<'b, T>,
    /// The group's reach, unless sources have radii.
    shared_reach: Reach<T>,
    /// The target that reached the last node, and so is likely to reach the next.
    last_to_reach: &'a mut usize,
    nodes: u64,
}

impl<T: Real> GroupWalk<'_, '_, T> {
    #[inline(always)]
    fn reach(&self, own: T, node: usize) -> Reach<T> {
        let plan = self.collector.group.plan;
        Reach::new(
            plan.node_radii.get(node).map_or(own, |&largest| plan.rule.combine(own, largest)) + self.collector.slack,
        )
    }

    /// A bit for each of the siblings that the group's box reaches.
    #[inline(always)]
    fn near_box(&self, first: usize, siblings: &[NodeBox<T>]) -> u32 {
        let Collector { group, corners, .. } = &*self.collector;
        let (has_source_radii, mut near) = (group.plan.has_source_radii(), 0);
        if let (Ok(nodes), false) = (siblings.try_into(), has_source_radii) {
            return dispatch!(group.plan.level, simd => self.shared_reach.spans_eight(simd, corners, nodes));
        }
        for (sibling, node) in siblings.iter().enumerate() {
            let reach = if has_source_radii { self.reach(group.radius, first + sibling) } else { self.shared_reach };
            near |= u32::from(reach.spans(*corners, node.corners())) << sibling;
        }
        near
    }

    #[inline(always)]
    fn is_near_a_target(&mut self, node: usize, NodeBox { lo, hi }: &NodeBox<T>) -> bool {
        let reaches = |target: &Target<T>| {
            let reach = self.reach(T::from_f64(target.radius), node);
            reach.spans([self.collector.moved(target.position); 2], [lo.position, hi.position])
        };
        let targets = self.collector.group.targets;
        let (before, after) = targets.split_at(*self.last_to_reach);
        let Some(steps) = after.iter().chain(before).position(reaches) else { return false };
        *self.last_to_reach = (*self.last_to_reach + steps) % targets.len();
        true
    }

    /// Offers those `opened` siblings as a whole that are smaller than the radius, and returns the rest.
    #[inline(never)]
    fn offer_nodes(&mut self, first: usize, siblings: &[NodeBox<T>], mut opened: u32) -> u32 {
        for (sibling, NodeBox { lo, hi }) in siblings.iter().enumerate() {
            let (node, corners @ [lo_corner, hi_corner]) = (first + sibling, [lo.position, hi.position]);
            if (opened >> sibling & 1 == 1) & (hi.tag() as usize > LEAST_PILE)
                && self.reach(self.collector.group.radius, node).spans([lo_corner; 2], [hi_corner; 2])
                && self.collector.offer_node(node, corners, self.tree.links[node].particles())
            {
                opened &= !(1 << sibling);
            }
        }
        opened
    }
}

impl<T: Real> Visitor<T> for GroupWalk<'_, '_, T> {
    #[inline(always)]
    fn open(&mut self, first: usize, siblings: &[NodeBox<T>]) -> u32 {
        if !self.collector.goes_on {
            return 0;
        }
        self.nodes += siblings.len() as u64;
        let mut opened = self.near_box(first, siblings);
        if self.collector.offered >= PARTICLES_BEFORE_EXACT_OPENING {
            for (sibling, node) in siblings.iter().enumerate() {
                if opened >> sibling & 1 == 1 && !self.is_near_a_target(first + sibling, node) {
                    opened &= !(1 << sibling);
                }
            }
        }
        if self.collector.group.plan.takes_nodes { self.offer_nodes(first, siblings, opened) } else { opened }
    }

    #[inline(always)]
    fn visit(&mut self, range: Range<usize>) {
        self.collector.offer(range);
    }
}

/// Tests the gap between boxes against one radius, at any scale.
#[derive(Clone, Copy, Debug, Default)]
struct Reach<T> {
    inverse: T,
}

impl<T: Real> Reach<T> {
    #[inline(always)]
    fn new(radius: T) -> Self {
        Self { inverse: if radius < huge_length() { radius.recip() } else { T::zero() } }
    }

    #[inline(always)]
    fn spans(self, [lo, hi]: Corners<T>, [other_lo, other_hi]: Corners<T>) -> bool {
        let gap = |k: usize| larger(larger(lo[k] - other_hi[k], other_lo[k] - hi[k]), T::zero()) * self.inverse;
        let is_beyond = gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2) > T::from_f64(1.0 + f64::from(CULL_MARGIN));
        !is_beyond // true for NaN, which is an infinite gap and radius
    }

    /// [`Self::spans`] for eight nodes, as a bit for each.
    #[inline(always)]
    fn spans_eight<S: Simd>(self, simd: S, corners: &Corners<T>, nodes: &[NodeBox<T>; 8]) -> u32 {
        if size_of::<T>() == 4 {
            let limit = 1.0 + CULL_MARGIN;
            spans_lanes::<S, f32x8<S>>(simd, cast(self.inverse), *cast_ref(corners), cast_slice(nodes), limit)
        } else {
            let limit = 1.0 + f64::from(CULL_MARGIN);
            spans_lanes::<S, f64x8<S>>(simd, cast(self.inverse), *cast_ref(corners), cast_slice(nodes), limit)
        }
    }
}

/// Which of a vector's worth of boxes have a squared gap from another, in radii, that is not over `limit`.
#[inline(always)]
fn spans_lanes<S: Simd, V: SimdFloat<S>>(
    simd: S,
    inverse: V::Element,
    [lo, hi]: Corners<V::Element>,
    boxes: &[V::Element],
    limit: V::Element,
) -> u32 {
    let (first, second) = (transpose::<S, V>(simd, boxes), transpose::<S, V>(simd, &boxes[4 * V::LEN..]));
    let zero = V::splat(simd, V::Element::default());
    let mut square = zero;
    for k in 0..3 {
        let (other_lo, other_hi) = first[k].deinterleave(second[k]);
        let gap = (V::splat(simd, lo[k]) - other_hi).max(other_lo - hi[k]).max(zero) * inverse;
        square = gap.mul_add(gap, square);
    }
    (!square.simd_gt(limit)).to_bitmask() as u32
}
