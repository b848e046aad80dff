//! Counts a list's tiles, and counts or writes its exact pairs within the cutoff.

mod cpu;
mod gpu;
pub(crate) mod pairs;

use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Device, Real, Result};

use self::pairs::{PairCounts, Pairs};
use crate::state::ListState;

#[derive(Debug)]
pub(crate) struct ExportScratch {
    on_cpu: Vec<PairCounts>,
    on_gpu: gpu::ExportRows,
}

impl ExportScratch {
    pub fn new(device: &Device) -> Self {
        Self { on_cpu: Vec::new(), on_gpu: gpu::ExportRows::new(device) }
    }
}

precompiled! {
    /// With `out`, it also sizes that and writes the pairs there.
    pub(crate) fn find_pairs<T>(
        state: &ListState<T>,
        scratch: &mut ExportScratch,
        out: Option<&mut Pairs>,
    ) -> Result<PairCounts> {
        if state.atoms.count == 0 {
            Ok(PairCounts::default())
        } else if state.device.is_cpu() {
            cpu::find_pairs(state, &mut scratch.on_cpu, out)
        } else {
            scratch.on_gpu.find_pairs(state, out)
        }
    }
}

/// The tiles of `built`, `outer` and `inner`.
pub(crate) fn count_tiles<T: Real>(state: &ListState<T>, scratch: &mut ExportScratch) -> Result<[u64; 3]> {
    if state.atoms.count == 0 {
        Ok([0; 3])
    } else if state.device.is_cpu() {
        state.tiles.items.as_slice().map(cpu::count_tiles)
    } else {
        scratch.on_gpu.count_tiles(&state.tiles.items)
    }
}
