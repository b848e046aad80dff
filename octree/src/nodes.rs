//! The nodes of a tree: its shape and its boxes, and the views of them that a walk takes.

use nearkin_kernels::{Buffer, Real, Result};

use crate::layout::{NodeBox, Tree};
use crate::shape::Shape;
use crate::walk::cpu::HostTree;

#[derive(Debug)]
pub(crate) struct Nodes<T> {
    pub shape: Shape,
    pub boxes: Buffer<NodeBox<T>>,
}

impl<T: Real> Nodes<T> {
    pub fn kernel_arg(&self) -> Tree<T> {
        Tree {
            boxes: self.boxes.const_ptr(),
            links: self.shape.links.const_ptr(),
            node_count: self.boxes.len() as u32,
            particle_count: self.shape.particle_count as u32,
            dims: self.shape.dims as u32,
            depth: self.shape.depth() as u32,
        }
    }

    pub fn on_host(&self) -> Result<HostTree<'_, T>> {
        Ok(HostTree { boxes: self.boxes.as_slice()?, links: self.shape.links.as_slice()?, dims: self.shape.dims })
    }
}
