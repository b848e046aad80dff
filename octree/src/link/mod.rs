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
    /// There are at most `MAX_PARTICLES` keys, on the nodes' device. With `checks`, they and the positions are the
    /// caller's, and are checked. Otherwise a GPU made them after `self.gpu.begin()`. On a GPU it waits once.
    pub fn link<T: Real, K: Key, const D: usize>(
        &mut self,
        keys: &Buffer<K>,
        positions: Resident<T>,
        checks: bool,
        Nodes { shape, boxes }: &mut Nodes<T>,
    ) -> Result<()> {
        assert_eq!(positions.len(), keys.len());
        shape.particle_count = keys.len();
        if keys.device().is_cpu() {
            if checks {
                cpu::check_keys::<K, D>(keys.as_slice()?)?;
                check_finite(positions)?;
            }
            self.cpu.link::<K, D>(keys.as_slice()?, shape)?;
            return fold::cpu::boxes(shape, positions, boxes);
        }
        if checks {
            self.gpu.begin()?;
        }
        self.gpu.link::<K, D>(keys, shape)?;
        fold::gpu::boxes(shape, positions, checks, boxes)
    }
}
