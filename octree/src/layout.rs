//! The records that Rust and CUDA share. Mirrors `tree.cuh`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Buffer, Real};

/// A node's place in the tree. The root is node 0, levels follow each other, and siblings are adjacent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    /// The first of the node's particles, in curve order.
    pub begin: u32,
    /// One past the last.
    pub end: u32,
    /// Zero for a leaf.
    pub first_child: u32,
    /// The root's is zero.
    pub level: u32,
}

impl Link {
    /// The node's particles, in curve order.
    #[inline(always)]
    pub fn particles(&self) -> Range<usize> {
        self.begin as usize..self.end as usize
    }

    /// The node's children, in a tree of `dims` dimensions.
    #[inline(always)]
    pub fn children(&self, dims: usize) -> Range<usize> {
        let first = self.first_child as usize;
        first..first + (usize::from(first > 0) << dims)
    }
}

/// Three coordinates and a 32-bit tag, in the size of four coordinates so that a GPU loads them at once.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Point<T> {
    /// Zero beyond the last dimension.
    pub position: [T; 3],
    /// The tag is in its first four bytes.
    tag: T,
}

/// All that a walk reads of a node: the box of its particles, which is inside out if there are none, and where to go
/// next. `lo`'s tag is the first child or particle, and `hi`'s is [`INTERNAL`] or the number of particles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NodeBox<T> {
    /// The lowest corner.
    pub lo: Point<T>,
    /// The highest corner.
    pub hi: Point<T>,
}

/// Stands in place of the count of a node that has children.
pub const INTERNAL: u32 = u32::MAX;

// SAFETY: four values of one plain type, so there is no padding and any bytes are valid.
unsafe impl<T: Real> Zeroable for Point<T> {}
// SAFETY: as above.
unsafe impl<T: Real> Pod for Point<T> {}
// SAFETY: two values of one plain type.
unsafe impl<T: Real> Zeroable for NodeBox<T> {}
// SAFETY: as above.
unsafe impl<T: Real> Pod for NodeBox<T> {}

static_assertions::assert_eq_size!(Link, Point<f32>, [u32; 4]);
static_assertions::assert_eq_size!(NodeBox<f64>, [u64; 8]);

impl<T: Real> Point<T> {
    /// A position with a tag.
    #[inline(always)]
    pub fn new(position: [T; 3], tag: u32) -> Self {
        let mut bits = T::zero();
        bytemuck::bytes_of_mut(&mut bits)[..4].copy_from_slice(&tag.to_ne_bytes());
        Self { position, tag: bits }
    }

    /// The tag. For a tree's particle, that is its index in the caller's order.
    #[inline(always)]
    pub fn tag(&self) -> u32 {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self.tag)[..4])
    }
}

impl<T: Real> NodeBox<T> {
    /// The record of a node with these corners and links.
    pub fn new([lo, hi]: [[T; 3]; 2], link: &Link) -> Self {
        let (first, count) =
            if link.first_child > 0 { (link.first_child, INTERNAL) } else { (link.begin, link.end - link.begin) };
        Self { lo: Point::new(lo, first), hi: Point::new(hi, count) }
    }
}

/// A tree as a kernel's argument: `nearkin::Tree<T>` of `nearkin/walk.cuh`.
///
/// It points into the tree, and is valid until that is updated or dropped.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TreeArg {
    pub(crate) boxes: u64,
    pub(crate) links: u64,
    pub(crate) node_count: u32,
    pub(crate) particle_count: u32,
    pub(crate) dims: u32,
    pub(crate) depth: u32,
}

impl TreeArg {
    /// A tree in three dimensions that was laid out elsewhere. `depth` is its deepest level.
    pub fn of_nodes<T: Real>(boxes: &Buffer<NodeBox<T>>, links: &Buffer<Link>, particles: usize, depth: usize) -> Self {
        let (node_count, particle_count, depth) = (boxes.len() as u32, particles as u32, depth as u32);
        Self { boxes: boxes.address(), links: links.address(), node_count, particle_count, dims: 3, depth }
    }
}

static_assertions::assert_eq_size!(TreeArg, [u64; 4]);
