//! Sums of a pair function over a search's pairs, on either device.

use nearkin_kernels::internal::{BufferExt, DeviceExt};
use nearkin_kernels::{Buffer, Real, Result};

use super::source::check_sizes;
use super::{PairData, PairFunction};
use crate::prepare::prepare;
use crate::query::Which;
use crate::{Error, ErrorKind, Query, Search, cpu, gpu};

impl<T: Real, const D: usize> Search<T, D> {
    /// Sums `function` over the pairs of each target, with no list. Row k of `out` belongs to target k.
    ///
    /// The function sees exactly the pairs that [`Search::run`] would list for `query`; what that asks to keep is
    /// ignored. Sums are taken in `T`, and their last bits may differ between runs.
    ///
    /// On a GPU the first call compiles the function. Each call waits once, and again to sort targets of its own or if
    /// some rows are very long.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Compile`] with the compiler's message, if the function's CUDA has a mistake. Otherwise as
    /// [`Search::run`], and if an array of `data` does not fit or the query is for the nearest. After an error `out` is
    /// empty.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        self.try_sum(query, function, data, out).inspect_err(|_| out.truncate(0))
    }

    fn try_sum<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        const { check_sizes::<T, F>() };
        self.device.expect_same(out.device(), "the buffer of sums")?;
        if query.form.most.is_some() {
            let message = "a sum is over the pairs within a radius, and the query is for the nearest; take each \
                           target's radius from `kth_distances`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (plan, work) = prepare(self, query, true)?;
        let points = matches!(query.targets.which, Which::Points(_)).then(|| plan.targets().len());
        let data = data.resident(size_of::<F::Fields>(), plan.sources.len(), points, &mut work.data)?;
        out.resize_for_overwrite(plan.targets().len())?;
        if !out.device().is_cpu() {
            return gpu::sums::sum(
                &plan,
                &mut work.source_radii,
                &mut work.gpu,
                function,
                (&data, points.is_some()),
                out,
            );
        }
        cpu::ingest::prepare_radii(&plan, &mut work.source_radii)?;
        cpu::sums::sum(&cpu::job::Job::new(&plan, &work.source_radii)?, function, &data, out.as_mut_slice()?)
    }
}
