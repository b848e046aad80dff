//! The walk that every CPU query shares: one thread, for one group of nearby targets.

use std::ops::Range;

use nearkin_kernels::Real;

use crate::layout::{INTERNAL_NODE, Link, NodeBox};

/// A run of this many particles is visited at once, since what a visitor learns from it may change what it opens.
const LONG_RUN: usize = 1 << 10;

/// A tree in host memory.
#[derive(Clone, Copy, Debug)]
pub struct HostTree<'a, T> {
    /// Each node's box.
    pub boxes: &'a [NodeBox<T>],
    /// Each node's links.
    pub links: &'a [Link],
    /// The number of dimensions.
    pub dims: usize,
}

/// What a walk asks of a query.
pub trait Visitor<T> {
    /// Which of these siblings, the first of which is node `first`, to look inside: a bit for each.
    /// The answer for an empty node is ignored.
    fn open(&mut self, first: usize, siblings: &[NodeBox<T>]) -> u32;

    /// Takes the particles of one or more leaves that follow each other in curve order.
    fn visit(&mut self, particles: Range<usize>);
}

impl<T: Real> HostTree<'_, T> {
    /// Visits, in curve order, the particles within `keep` of the leaves that `visitor` opens.
    /// `stack` is scratch. It is always inlined, so that it takes on its caller's SIMD level.
    #[inline(always)]
    pub fn walk(&self, keep: Range<usize>, stack: &mut Vec<(u32, u32)>, visitor: &mut impl Visitor<T>) {
        if keep.is_empty() {
            return;
        }
        let is_restricted = keep.start > 0 || keep.end < self.links[0].end as usize;
        let mut run = 0..0;
        // The first of some siblings, and those of them that are still to be looked inside.
        let (mut first, mut left) = (0, visitor.open(0, &self.boxes[..1]));
        stack.clear();
        loop {
            if left == 0 {
                let Some(above) = stack.pop() else { break };
                (first, left) = above;
            }
            let index = (first + left.trailing_zeros()) as usize;
            left &= left - 1;
            let (next, count) = (self.boxes[index].lo.tag(), self.boxes[index].hi.tag());
            if is_restricted
                && (self.links[index].begin as usize >= keep.end || self.links[index].end as usize <= keep.start)
            {
                continue;
            }
            if count == INTERNAL_NODE {
                if left != 0 {
                    stack.push((first, left));
                }
                (first, left) = (next, visitor.open(next as usize, &self.boxes[next as usize..][..1 << self.dims]));
            } else if count > 0 {
                let leaf = keep.start.max(next as usize)..keep.end.min((next + count) as usize);
                if leaf.start != run.end || run.len() >= LONG_RUN {
                    visitor.visit(run);
                    run = leaf.start..leaf.start;
                }
                run.end = leaf.end;
            }
        }
        visitor.visit(run);
    }
}
