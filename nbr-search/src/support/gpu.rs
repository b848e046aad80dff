//! Helpers of the launches.

use nearkin_kernels::Grid;

/// The block size of kernels that do not care.
pub(crate) const THREADS: u32 = 256;
pub(crate) const WARP_SIZE: usize = 32;

/// At least one block, since the first thread passes on the faults of earlier kernels.
pub(crate) fn warp_grid(warps: usize, warps_per_block: usize) -> Grid {
    Grid::new(warps.div_ceil(warps_per_block).max(1), (warps_per_block * WARP_SIZE) as u32)
}
