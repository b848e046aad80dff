//! Sums of a pair function over the pairs of each target.

mod cpu;
pub(crate) mod gpu;

use nearkin_kernels::{Buffer, Real, Result};

use self::gpu::SumScratch;
use crate::candidates::SearchScratch;
use crate::function::data::ResidentData;
use crate::function::pair::PairFunction;
use crate::plan::{Outcome, Plan};

/// `out` has a row for each target. On a GPU it waits.
pub(crate) fn sum<T: Real, const D: usize, F: PairFunction<T>>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    own: &mut SumScratch<T>,
    function: &F,
    data: &ResidentData<T>,
    out: &mut Buffer<F::Sums>,
) -> Result<Outcome> {
    if plan.device().is_cpu() {
        cpu::sum(&scratch.on_cpu(plan, false)?, function, data, out.as_mut_slice()?)
    } else {
        gpu::sum(plan, scratch, own, function, data, out)
    }
}
