//! Counts of pairs by distance.

pub(crate) mod bins;
mod cpu;
mod gpu;

use nearkin_kernels::{Real, Result};

use self::bins::Bins;
use crate::candidates::SearchScratch;
use crate::plan::{Outcome, Plan};

/// Adds each pair this many `times`. The plan's radius is the last edge. On a GPU it waits once.
pub(crate) fn count<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    bins: &mut Bins,
    times: u64,
) -> Result<Outcome> {
    if plan.device().is_cpu() {
        cpu::count(&scratch.on_cpu(plan, true)?, bins, times)
    } else {
        gpu::count(plan, scratch, bins, times)
    }
}
