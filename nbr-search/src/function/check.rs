//! The check that a pair function's Rust and CUDA agree, and that its parity is as declared.

use nearkin_kernels::{Device, Grid, Program, Real, Result, invalid};

use super::sample::{Input, sample};
use super::source::{FUNCTION_HEADER, check_sizes, cuda_source, parameters_arg};
use super::{Pair, PairData, PairFunction, Parity, Tables};
use crate::{Error, ErrorKind, Query, Search};

const THREADS: u32 = 128;

impl<T: Real, const D: usize> Search<T, D> {
    /// Checks that the Rust and the CUDA of `function` agree on a sample of the pairs that [`Search::sum`] would give
    /// it, and that any [parity](PairFunction::PARITY) holds.
    ///
    /// Both get identical inputs: up to 4,096 pairs, once as they are and once as excluded. Two values of an output
    /// agree if they differ by at most `tolerance` times its size for that pair or its typical size, whichever is
    /// larger. The typical size is the median of those that are not zero. NaN agrees only with NaN, and an infinity
    /// with itself. A `tolerance` of 1e-4 suits most functions in `f32`, and 1e-12 in `f64`.
    ///
    /// It counts all pairs but lists only a few rows, so the whole list need not fit. It allocates, compiles and waits
    /// many times: call it in a test or at the start of a run.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] names the first pair and output that fail, with both values. It is also the error
    /// where there is nothing to compare: the query has no pairs, an output is never finite, or all are always zero.
    /// [`ErrorKind::Unavailable`] on the CPU, which cannot run the CUDA. Otherwise as [`Search::sum`].
    pub fn check_function<F: PairFunction<T>>(
        &mut self,
        query: &Query<T, D>,
        function: &F,
        data: &PairData<T>,
        tolerance: f64,
    ) -> Result<()> {
        const { check_sizes::<T, F>() };
        let name = std::any::type_name::<F>();
        if !(0.0..1.0).contains(&tolerance) {
            return Err(invalid(format!(
                "the tolerance is {tolerance:?}; it must be at least 0 and below 1, such as 1e-4"
            )));
        }
        if query.form.most.is_some() {
            return Err(invalid(
                "a pair function runs over the pairs within a radius, and the query is for the nearest; take each \
                 target's radius from `kth_distances`",
            ));
        }
        if self.device.is_cpu() {
            let message = format!("the CUDA of {name} cannot run on the CPU; check it with a search on a CUDA device");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        let sample = sample::<T, D, F::Fields>(self, query, data)?;
        if sample.inputs.is_empty() {
            return Err(invalid(format!(
                "the query has no pairs to check {name} on; use a larger radius, or particles that are closer"
            )));
        }
        let tables = sample.tables.iter().map(Vec::as_slice).collect();
        Check { device: &self.device, function, tables, tolerance }.run(&sample.inputs)
    }
}

struct Check<'a, T, F> {
    device: &'a Device,
    function: &'a F,
    tables: Vec<&'a [T]>,
    tolerance: f64,
}

impl<T: Real, F: PairFunction<T>> Check<'_, T, F> {
    const OUTPUTS: usize = size_of::<F::Sums>() / size_of::<T>();

    fn run(&self, inputs: &[Input<T, F::Fields>]) -> Result<()> {
        let mut seen = Vec::new();
        for is_excluded in [false, true] {
            let outputs = self.agreed_outputs(inputs, is_excluded)?;
            if !F::PARITY.is_empty() {
                self.check_parity(inputs, is_excluded, &outputs)?;
            }
            seen.push(outputs);
        }
        Self::expect_substance(&seen[0], &seen[1])
    }

    /// The outputs of the Rust, if those of the CUDA agree with them.
    fn agreed_outputs(&self, inputs: &[Input<T, F::Fields>], is_excluded: bool) -> Result<Vec<F::Sums>> {
        let (rust, cuda) = (self.in_rust(inputs, is_excluded), self.in_cuda(inputs, is_excluded)?);
        let Some(Miss { pair, output, allowed }) = self.first_miss(&rust, &cuda) else { return Ok(rust) };
        Err(invalid(format!(
            "the Rust and the CUDA of {} disagree: for {}, output {output} is {:?} in Rust and {:?} in CUDA, and the \
             tolerance allows a difference of {allowed:.1e}; compare the formulas, and the order and types of the \
             members of `Parameters` and `Fields`",
            std::any::type_name::<F>(),
            describe(&inputs[pair], is_excluded),
            rust[pair].as_ref()[output],
            cuda[pair].as_ref()[output],
        )))
    }

    fn check_parity(&self, inputs: &[Input<T, F::Fields>], is_excluded: bool, outputs: &[F::Sums]) -> Result<()> {
        let swapped = self.agreed_outputs(&inputs.iter().map(Input::swapped).collect::<Vec<_>>(), is_excluded)?;
        let mut restored = swapped.clone();
        for (value, parity) in restored.iter_mut().flat_map(|sums| sums.as_mut().iter_mut().zip(F::PARITY)) {
            *value = match parity {
                Parity::Even => *value,
                Parity::Odd => -*value,
            };
        }
        let Some(Miss { pair, output, allowed }) = self.first_miss(outputs, &restored) else { return Ok(()) };
        Err(invalid(format!(
            "output {output} of {} is declared {:?}, but for {} it is {:?}, and {:?} with the two swapped; the \
             tolerance allows an error of {allowed:.1e}; correct `PARITY`, or leave it out",
            std::any::type_name::<F>(),
            F::PARITY[output],
            describe(&inputs[pair], is_excluded),
            outputs[pair].as_ref()[output],
            swapped[pair].as_ref()[output],
        )))
    }

    /// Agreement on nothing but NaN or zero says nothing about the formulas.
    fn expect_substance(included: &[F::Sums], excluded: &[F::Sums]) -> Result<()> {
        let (name, pairs) = (std::any::type_name::<F>(), included.len());
        let is_never_finite = |&output: &usize| included.iter().all(|sums| !sums.as_ref()[output].is_finite());
        if let Some(output) = (0..Self::OUTPUTS).find(is_never_finite) {
            return Err(invalid(format!(
                "output {output} of {name} is NaN or infinite for all {pairs} sampled pairs, which leaves nothing to \
                 compare; look for a missing table, or a field or parameter that is not set"
            )));
        }
        if included.iter().chain(excluded).flat_map(|sums| sums.as_ref()).all(|value| value.is_zero()) {
            return Err(invalid(format!(
                "every output of {name} is zero for all {pairs} sampled pairs, which leaves nothing to compare; give \
                 it fields and parameters like those of a real run"
            )));
        }
        Ok(())
    }

    fn first_miss(&self, expected: &[F::Sums], found: &[F::Sums]) -> Option<Miss> {
        (0..Self::OUTPUTS).find_map(|output| {
            let value = |sums: &F::Sums| -> f64 { sums.as_ref()[output].into() };
            let typical = typical_size(expected.iter().map(value));
            expected.iter().map(value).zip(found.iter().map(value)).enumerate().find_map(|(pair, (a, b))| {
                let allowed = self.tolerance * if a.is_finite() { typical.max(a.abs()) } else { typical };
                let agree = a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= allowed;
                (!agree).then_some(Miss { pair, output, allowed })
            })
        })
    }

    fn in_rust(&self, inputs: &[Input<T, F::Fields>], is_excluded: bool) -> Vec<F::Sums> {
        let evaluate = |input: &Input<T, F::Fields>| {
            let Input { indices: [i, j], vector, distance2, fields: [ref target, ref source] } = *input;
            self.function.evaluate(&Pair { i, j, vector, distance2, target, source, is_excluded, tables: &self.tables })
        };
        inputs.iter().map(evaluate).collect()
    }

    fn in_cuda(&self, inputs: &[Input<T, F::Fields>], is_excluded: bool) -> Result<Vec<F::Sums>> {
        let (device, kernel) = (self.device, include_str!("../../cuda/function_check.cu"));
        let text = format!("{}#line 1 \"function_check.cu\"\n{kernel}", cuda_source::<T, F>());
        let program = Program::from_string("function_check.cu", text, &[FUNCTION_HEADER]);
        let entry = format!("evaluate_pairs<{}, user::Function>", T::CUDA_NAME);

        let tables = self.tables.iter().map(|table| device.upload(table)).collect::<Result<Vec<_>>>()?;
        let tables_arg = Tables::new(&tables.iter().map(Into::into).collect::<Vec<_>>());
        let indices: Vec<[u32; 2]> = inputs.iter().map(|input| input.indices).collect();
        let geometry: Vec<T> =
            inputs.iter().flat_map(|input| input.vector.into_iter().chain([input.distance2])).collect();
        let fields: Vec<u8> = inputs.iter().flat_map(|input| bytemuck::bytes_of(&input.fields)).copied().collect();
        let (indices, geometry, fields) =
            (device.upload(&indices)?, device.upload(&geometry)?, device.upload(&fields)?);
        let outputs = device.zeros::<F::Sums>(inputs.len())?;

        let (parameters, count, is_excluded) =
            (parameters_arg(self.function), inputs.len() as u32, u32::from(is_excluded));
        // SAFETY: each array has an entry for each pair, the source asserts the sizes of `Parameters` and `Fields`, and
        // whoever implemented `PairFunction` vouches for the function.
        unsafe {
            device.launch(
                &program,
                &entry,
                Grid::covering(inputs.len(), THREADS),
                &[parameters, &tables_arg, &count, &indices, &geometry, &fields, &is_excluded, &outputs],
            )?;
        }
        outputs.to_vec()
    }
}

/// Where two values differ by more than is `allowed`.
struct Miss {
    pair: usize,
    output: usize,
    allowed: f64,
}

/// The median size of the values that are finite and not zero. A mean would let one close pair excuse all the others.
fn typical_size(values: impl Iterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = values.map(f64::abs).filter(|&size| size.is_finite() && size > 0.0).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
}

fn describe<T: Real, F>(input: &Input<T, F>, is_excluded: bool) -> String {
    let ([i, j], excluded) = (input.indices, if is_excluded { "excluded " } else { "" });
    format!("the {excluded}pair i = {i}, j = {j} with the vector {:?}", input.vector)
}
