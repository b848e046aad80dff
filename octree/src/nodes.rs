//! The nodes of a tree, and how they are made from sorted keys and positions on either device.

use nearkin_kernels::data::{Resident, describe_non_finite};
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_sfc::Key;

use crate::layout::{NodeBox, Tree};
use crate::shape::Shape;
use crate::walk::cpu::HostTree;
use crate::{cpu, gpu};

#[derive(Debug)]
pub(crate) struct Nodes<T, const D: usize> {
    pub device: Device,
    pub particle_count: usize,
    pub shape: Shape,
    pub boxes: Buffer<NodeBox<T>>,
    pub gpu: gpu::link::Linker,
    cpu: cpu::link::Linker,
}

impl<T: Real, const D: usize> Nodes<T, D> {
    pub fn new(device: &Device, bucket_size: u32, with_leaves: bool) -> Self {
        Self {
            device: device.clone(),
            particle_count: 0,
            shape: Shape::new(device, bucket_size, with_leaves),
            boxes: Buffer::new(device),
            gpu: gpu::link::Linker::new(device),
            cpu: cpu::link::Linker::default(),
        }
    }

    pub fn clear(&mut self) {
        self.particle_count = 0;
        self.shape.clear();
        // Unlike truncating, this forgets an earlier fault. It cannot fail.
        let _ = self.boxes.resize_for_overwrite(0);
    }

    /// Builds the nodes, and returns whether a leaf is over the bucket size. On a GPU it waits once, and must follow
    /// `self.gpu.begin()`. There are as many positions as keys, on this device, and at most `MAX_PARTICLES`.
    /// Unless they are `trusted`, both are checked.
    pub fn build<K: Key>(&mut self, keys: &Buffer<K>, positions: Resident<T>, trusted: bool) -> Result<bool> {
        assert_eq!(keys.len(), positions.len());
        self.particle_count = keys.len();
        if self.device.is_cpu() {
            if !trusted {
                cpu::link::check_keys::<K, D>(keys.as_slice()?)?;
                cpu::upward::check_finite(positions)?;
            }
            let is_overfull = self.cpu.link::<K, D>(keys.as_slice()?, &mut self.shape)?;
            self.boxes.resize_for_overwrite(self.shape.links.len())?;
            cpu::upward::boxes(&self.shape, D, positions, self.boxes.as_mut_slice()?)?;
            return Ok(is_overfull);
        }
        let is_overfull = self.gpu.link::<K, D>(keys, &mut self.shape)?;
        self.boxes.resize_for_overwrite(self.shape.links.len() + gpu::upward::spare_values(&self.shape, &self.gpu))?;
        let fault = if trusted { 0 } else { self.boxes.arm_fault_slot(describe_non_finite)?.address() };
        // SAFETY: the lengths were checked and set above.
        unsafe { gpu::upward::boxes(&self.shape, &self.gpu, D, positions, &mut self.boxes, fault)? };
        self.boxes.truncate(self.shape.links.len());
        Ok(is_overfull)
    }

    pub fn arg(&self) -> Tree<T> {
        Tree {
            boxes: self.boxes.const_ptr(),
            links: self.shape.links.const_ptr(),
            node_count: self.boxes.len() as u32,
            particle_count: self.particle_count as u32,
            dims: D as u32,
            depth: self.shape.depth() as u32,
        }
    }

    pub fn on_host(&self) -> Result<HostTree<'_, T>> {
        Ok(HostTree { boxes: self.boxes.as_slice()?, links: self.shape.links.as_slice()?, dims: D })
    }
}
