//! Sorted keys and positions to the nodes of a tree: first the links and the leaf array, then the boxes.

mod cpu;
mod faults;
pub(crate) mod gpu;

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Real, Result, scratch};
use nearkin_sfc::Key;
use nearkin_sfc::encode::cpu::check_finite;

use crate::fold;
use crate::storage::Nodes;

scratch! {
    /// Scratch that is kept between builds.
    #[derive(Debug)]
    pub(crate) struct Linker {
        cpu: cpu::LinkLists = Default::default(),
        pub gpu: gpu::LinkBuffers,
    }
}

impl Linker {
    /// There are as many positions as keys, on the nodes' device, and at most `MAX_PARTICLES`. With `checks`, both are
    /// checked. On a GPU it waits once, and must follow `self.gpu.begin()`.
    pub fn link<T: Real, K: Key, const D: usize>(
        &mut self,
        keys: &Buffer<K>,
        positions: Resident<T>,
        checks: bool,
        nodes: &mut Nodes<T>,
    ) -> Result<()> {
        nodes.shape.particle_count = keys.len();
        if keys.device().is_cpu() {
            if checks {
                cpu::check_keys::<K, D>(keys.as_slice()?)?;
                check_finite(positions)?;
            }
            self.cpu.link::<K, D>(keys.as_slice()?, &mut nodes.shape)?;
        } else {
            self.gpu.link::<K, D>(keys, &mut nodes.shape)?;
        }
        fold::boxes(nodes, positions, checks)
    }
}
