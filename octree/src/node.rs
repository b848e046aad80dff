//! A node as the host sees it.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::Real;

use crate::layout::{Link, NodeBox};

/// A copy of one node of an [`Octree`](crate::Octree).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node<T, const D: usize> {
    link: Link,
    lo: [T; D],
    hi: [T; D],
}

impl<T: Real, const D: usize> Node<T, D> {
    pub(crate) fn new(link: Link, corners: &NodeBox<T>) -> Self {
        Self { link, lo: from_fn(|axis| corners.lo.position[axis]), hi: from_fn(|axis| corners.hi.position[axis]) }
    }

    /// The number of nodes above this one.
    pub fn level(&self) -> usize {
        self.link.level as usize
    }

    /// The node's particles, as ranks in curve order.
    pub fn particles(&self) -> Range<usize> {
        self.link.particles()
    }

    /// The indices of its children: `2^D` of them in curve order, or none for a leaf.
    pub fn children(&self) -> Range<usize> {
        self.link.children(D)
    }

    /// Whether it has no children.
    pub fn is_leaf(&self) -> bool {
        self.link.first_child == 0
    }

    /// The lowest and the highest corner of the tight box around its particles, unless it has none.
    pub fn corners(&self) -> Option<([T; D], [T; D])> {
        (!self.particles().is_empty()).then_some((self.lo, self.hi))
    }
}
