//! A look at what the GPU decided in a sort. Every way gives the same result, so tests need this to tell them apart.

use std::collections::HashSet;

use nearkin_kernels::{Device, Result};

use super::sort::survey_grid;
use crate::Sorter;

/// The way that a sort took.
#[derive(Clone, Copy, Debug)]
pub struct SortReport {
    /// The digits that were swept before the finish.
    pub sweeps: u32,
    /// One if the pairs were then copied to the other array.
    pub copies: u32,
    /// The leading digits that were sorted before the finish, or zero if there was none.
    pub finish_depth: u32,
    /// Whether the finish met runs that count against its budget.
    pub long_runs: bool,
    /// Whether they exceeded it, so that all digits were swept after all.
    pub gave_up: bool,
}

/// Reports on the last sort of more than a few thousand keys on a GPU. It waits.
pub fn sort_report(sorter: &Sorter) -> Result<SortReport> {
    let control = sorter.gpu.control.read_one(0)?;
    let sweeps = control.planned_digits.count_ones();
    Ok(SortReport {
        sweeps,
        copies: control.planned_stages - sweeps,
        finish_depth: control.finish_depth,
        long_runs: control.finish_work > 0,
        gave_up: control.progress[1][0] > 0,
    })
}

/// The keys that the first round of the survey samples among `count`. Mirrors `sampled_index` of the kernel.
pub fn sampled_indices(device: &Device, count: u32) -> HashSet<u32> {
    let grid = survey_grid(device, count as usize);
    let index = |draw: u64| {
        let mixed = (draw + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (((mixed >> 32) * u64::from(count)) >> 32) as u32
    };
    (0..grid.blocks() as u64 * u64::from(grid.threads())).map(index).collect()
}
