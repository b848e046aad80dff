//! Sums of a user's pair function over the list, on either device.

use nearkin_kernels::{Buffer, Real, Result};
use nearkin_nbr_search::function::check_sizes;
use nearkin_nbr_search::{PairData, PairFunction};

use crate::{PairList, cpu, gpu};

impl<T: Real> PairList<T> {
    /// Sums `function` over each atom's pairs within the cutoff. Row k of `out` belongs to atom k. It does not wait,
    /// except to compile the function on its first use on a GPU.
    ///
    /// The function sees exactly the pairs of [`PairList::export`], from both sides, and the excluded ones with
    /// `is_excluded`. With a [parity](PairFunction::PARITY), one evaluation serves both sides. In a periodic cell a
    /// pair's vector may be off by a few roundings of the cell's size. The last bits may differ between runs.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Compile`](crate::ErrorKind::Compile) with the compiler's message, if the function's CUDA has a
    /// mistake, and an error if an array of `data` does not fit. After an error `out` is empty.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        self.try_sum(function, data, out).inspect_err(|_| out.truncate(0))
    }

    fn try_sum<F: PairFunction<T>>(
        &mut self,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        const { check_sizes::<T, F>() };
        self.steps.expect_built()?;
        let (state, backend) = (&self.steps.state, &mut self.steps.backend);
        state.device.expect_same(out.device(), "the buffer of sums")?;
        state.check_squares::<T>()?;
        let data = self.data.stage(data, size_of::<F::Fields>(), state.atoms.count)?;
        out.resize_for_overwrite(state.atoms.count)?;
        if out.is_empty() {
            return Ok(());
        }
        backend.arrange(state, &data.fields, &mut self.fields)?;
        let inputs = (&self.fields, &data.tables[..]);
        if let Some(gpu) = backend.as_any().downcast_mut::<gpu::Gpu<T>>() {
            gpu.sum(state, function, inputs, out)?;
            return out.inherit_fault(&self.staging).and_then(|()| self.data.pass_faults_to(out));
        }
        let cpu: &mut cpu::Cpu<T> = backend.as_any().downcast_mut().expect("a backend is one of the two");
        cpu.sum(state, function, inputs, out)
    }
}
