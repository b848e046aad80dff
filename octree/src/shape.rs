//! What the keys alone decide: the links between nodes, and the leaf array.

use std::any::Any;
use std::ops::Range;

use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Device, Error, Result, invalid};
use nearkin_sfc::Key;

use crate::layout::Link;

/// The most particles in a tree, and the most nodes. Twice this fits a `u32`, which kernels rely on.
pub const MAX_PARTICLES: usize = (1 << 31) - 1;

/// The codes of faults in keys. Mirrors `link.cu`.
pub(crate) const DESCENDING: u8 = 0;
pub(crate) const OUT_OF_RANGE: u8 = 1;

#[derive(Debug)]
pub(crate) struct Shape {
    pub bucket_size: u32,
    pub links: Buffer<Link>,
    /// The node that is the m-th internal one. Its children start at `1 + (m << D)`.
    pub parent_nodes: Buffer<u32>,
    /// The first node of each level, and then the number of nodes.
    pub level_starts: Vec<usize>,
    /// Absent if nobody will read it.
    pub leaves: Option<LeafArray>,
}

#[derive(Debug)]
pub(crate) struct LeafArray {
    /// A `Buffer` of the type of the last keys.
    pub keys: Box<dyn Any + Send + Sync>,
    pub offsets: Buffer<u32>,
    pub nodes: Buffer<u32>,
}

impl LeafArray {
    pub fn new(device: &Device) -> Self {
        Self { keys: Box::new(Buffer::<u64>::new(device)), offsets: Buffer::new(device), nodes: Buffer::new(device) }
    }

    /// The keys, the offsets and the nodes, sized for `count` leaves.
    pub fn resize<K: Key>(&mut self, count: usize) -> Result<(&mut Buffer<K>, &mut Buffer<u32>, &mut Buffer<u32>)> {
        if !self.keys.is::<Buffer<K>>() {
            self.keys = Box::new(Buffer::<K>::new(self.nodes.device()));
        }
        let keys: &mut Buffer<K> = self.keys.downcast_mut().expect("the type was just checked");
        keys.resize_for_overwrite(count + 1)?;
        self.offsets.resize_for_overwrite(count + 1)?;
        self.nodes.resize_for_overwrite(count)?;
        Ok((keys, &mut self.offsets, &mut self.nodes))
    }
}

impl Shape {
    pub fn new(device: &Device, bucket_size: u32, with_leaves: bool) -> Self {
        Self {
            bucket_size,
            links: Buffer::new(device),
            parent_nodes: Buffer::new(device),
            level_starts: vec![0],
            leaves: with_leaves.then(|| LeafArray::new(device)),
        }
    }

    /// Leaves no node at all, which is what a failed build leaves behind.
    pub fn clear(&mut self) {
        self.links.truncate(0);
        self.parent_nodes.truncate(0);
        self.level_starts.truncate(1);
        if let Some(leaves) = &mut self.leaves {
            *leaves = LeafArray::new(self.links.device());
        }
    }

    /// The deepest level that has nodes.
    pub fn depth(&self) -> usize {
        self.level_starts.len().saturating_sub(2)
    }

    /// The internal nodes of a level above the deepest, by their place in `parent_nodes`.
    pub fn parents_at(&self, level: usize, dims: usize) -> Range<usize> {
        (self.level_starts[level + 1] - 1) >> dims..(self.level_starts[level + 2] - 1) >> dims
    }

    /// Sizes the links for these numbers of internal nodes at each level, and gives the number of leaves.
    pub fn resize(&mut self, parents_by_level: impl Iterator<Item = u64>, dims: usize) -> Result<usize> {
        self.level_starts = vec![0, 1];
        let mut nodes = 1;
        for parents in parents_by_level.take_while(|&parents| parents > 0) {
            nodes += (parents as usize) << dims;
            self.level_starts.push(nodes);
        }
        check_node_count(nodes)?;
        self.links.resize_for_overwrite(nodes)?;
        self.parent_nodes.resize_for_overwrite((nodes - 1) >> dims)?;
        Ok(nodes - self.parent_nodes.len())
    }

    /// Fills a shape that was sized for one node.
    pub fn write_single_leaf<K: Key>(&mut self, count: u32, dims: usize) -> Result<()> {
        self.links.write(&[Link { end: count, ..Link::default() }])?;
        let Some(leaves) = &mut self.leaves else { return Ok(()) };
        let (keys, offsets, nodes) = leaves.resize::<K>(1)?;
        keys.write(&[K::zero(), K::one() << (dims * K::levels(dims) as usize)])?;
        offsets.write(&[0, count])?;
        nodes.write(&[0])
    }
}

pub(crate) fn check_node_count(nodes: usize) -> Result<()> {
    if nodes <= MAX_PARTICLES {
        return Ok(());
    }
    Err(invalid(format!("the tree would have {nodes} nodes or more, and the limit is 2^31 - 1; use a larger bucket")))
}

pub(crate) fn describe_key_fault(fault: Fault) -> Error {
    let index = fault.index;
    invalid(match fault.code {
        DESCENDING => format!("the keys are not sorted: key {index} is below the one before it; sort them first"),
        _ => format!("key {index} is out of range: it has bits above those of its levels; make keys with nearkin-sfc"),
    })
}
