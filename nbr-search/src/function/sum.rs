//! Sums of a pair function over a search's pairs, on either device.

use nearkin_kernels::{Buffer, Real, Result};
use nearkin_sfc::space::longest_length;

use super::source::check_sizes;
use super::{PairData, PairFunction};
use crate::plan::Outcome;
use crate::prepare::{PREPARING, WHOLE_QUERY, prepare};
use crate::query::{Radius, Which};
use crate::range::Squares;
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
    /// [`Search::run`], and if an array of `data` does not fit, the query is for the nearest, or a pair's squared
    /// distance overflows or underflows in `T`. After an error `out` is empty.
    pub fn sum<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        let squares = if matches!(query.radius, Radius::ForAll(0.0)) { Squares::Unused } else { Squares::InOwnType };
        self.answer(query, squares, |search| search.try_sum(query, function, data, out))
            .inspect_err(|_| out.truncate(0))
    }

    fn try_sum<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        out: &mut Buffer<F::Sums>,
    ) -> Result<Outcome> {
        const { check_sizes::<T, F>() };
        self.device.expect_same(out.device(), "the buffer of sums")?;
        if query.form.most.is_some() {
            let message = "a sum is over the pairs within a radius, and the query is for the nearest; take each \
                           target's radius from `kth_distances`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let device = self.device.clone();
        let task = device.task(WHOLE_QUERY);
        let (mut plan, work) = task.part(PREPARING, || prepare(self, query, true))?;
        plan.longest = longest_length::<T>();
        let points = matches!(query.targets.which, Which::Points(_)).then(|| plan.targets().len());
        let data = data.resident(size_of::<F::Fields>(), plan.sources.len(), points, &mut work.data)?;
        out.resize_for_overwrite(plan.targets().len())?;
        let outcome = task.part(WHOLE_QUERY - PREPARING, || {
            if !device.is_cpu() {
                let data = (&data, points.is_some());
                return gpu::sums::sum(&plan, &mut work.source_radii, &mut work.gpu, function, data, out);
            }
            cpu::ingest::prepare_radii(&plan, &mut work.source_radii)?;
            let job = cpu::job::Job::without_piles(&plan, &work.source_radii)?;
            cpu::sums::sum(&job, function, &data, out.as_mut_slice()?)
        })?;
        Ok(Outcome { longest_row: u64::MAX, ..outcome })
    }
}
