//! The k nearest. Each target guesses a radius from the tree's densities, and searches it with its group.

mod cpu;
mod gpu;
pub(crate) mod output;

use nearkin_kernels::{Real, Result};

use self::output::NearestOutput;
use crate::candidates::SearchScratch;
use crate::plan::{Outcome, Plan};

/// `k` is at least 1, and below 2^32 - 1. The outcome has the pairs and the longest row.
pub(crate) fn find<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    k: usize,
    output: NearestOutput<T, D>,
) -> Result<Outcome> {
    if plan.device().is_cpu() {
        cpu::find(&scratch.on_cpu(plan, false)?, k, output)
    } else {
        gpu::find(plan, scratch, k, output)
    }
}
