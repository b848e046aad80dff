//! Sums of a user's pair function over the list.

mod cpu;
mod gpu;

use nearkin_kernels::{Buffer, Real, Result, scratch};
use nearkin_nbr_search::function::{Staging, check_sizes};
use nearkin_nbr_search::{PairData, PairFunction};

use crate::state::ListState;
use crate::tiles::{ListSums, arrange};

scratch! {
    #[derive(Debug)]
    pub(crate) struct FunctionScratch<T> {
        /// Where host arrays are copied.
        staging: Staging<T>,
        /// The words of each slot's fields.
        fields: Buffer<u32>,
        programs: gpu::FunctionPrograms = Default::default(),
    }
}

/// Sizes `out` and writes each atom's row. It inherits the faults of `positions`, and then those of `data`.
pub(crate) fn sum<T: Real, F: PairFunction<T>>(
    (state, positions): (&ListState<T>, &Buffer<u8>),
    (function, data): (&F, &PairData<T>),
    (scratch, sums): (&mut FunctionScratch<T>, &mut ListSums<T>),
    out: &mut Buffer<F::Sums>,
) -> Result<()> {
    const { check_sizes::<T, F>() };
    state.expect_built()?;
    state.device.expect_same(out.device(), "out")?;
    state.check_squares::<T>()?;
    let data = scratch.staging.stage(data, size_of::<F::Fields>(), state.atoms.count, None)?;
    out.resize_for_overwrite(state.atoms.count)?;
    if out.is_empty() {
        return Ok(());
    }
    arrange(&state.atoms.order, &data.fields, &mut scratch.fields)?;
    let inputs = (&scratch.fields, &data.tables[..]);
    if state.device.is_cpu() {
        cpu::sum(state, function, inputs, &mut sums.on_cpu, out.as_mut_slice()?)
    } else {
        gpu::sum(state, function, inputs, (&mut scratch.programs, &mut sums.on_gpu), out)?;
        out.inherit_fault(positions).and_then(|()| scratch.staging.pass_faults_to(out))
    }
}
