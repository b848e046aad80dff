//! Counts a list's tiles, and counts or writes its exact pairs within the cutoff.

mod cpu;
pub(crate) mod gpu;
pub(crate) mod pairs;

use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Real, Result};

use self::gpu::ExportRows;
use self::pairs::{PairCounts, Pairs};
use crate::state::ListState;

precompiled! {
    /// With `out`, it also sizes that and writes the pairs there.
    pub(crate) fn find_pairs<T>(
        state: &ListState<T>,
        rows: &mut ExportRows,
        out: Option<&mut Pairs>,
    ) -> Result<PairCounts> {
        if state.atoms.count == 0 {
            Ok(PairCounts::default())
        } else if state.device.is_cpu() {
            cpu::find_pairs(state, out)
        } else {
            rows.find_pairs(state, out)
        }
    }
}

/// The tiles of `built`, `outer` and `inner`.
pub(crate) fn count_tiles<T: Real>(state: &ListState<T>, rows: &mut ExportRows) -> Result<[u64; 3]> {
    if state.atoms.count == 0 {
        Ok([0; 3])
    } else if state.device.is_cpu() {
        state.tiles.items.as_slice().map(cpu::count_tiles)
    } else {
        rows.count_tiles(&state.tiles.items)
    }
}
