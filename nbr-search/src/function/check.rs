//! The check that a pair function's Rust and CUDA agree, and that its parity is as declared.

use nearkin_kernels::{Arg, Cause, Device, Grid, Program, Real, Result};

use super::pair::{Pair, PairFunction, Parity};
use super::source::{FUNCTION_HEADER, Tables, cuda_source, parameters_arg};

const CHECK_THREADS: u32 = 128;

/// The inputs of one call of a pair function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PairInput<T, F> {
    /// i and j.
    pub indices: [u32; 2],
    pub vector: [T; 3],
    pub distance2: T,
    /// Of the target, and of the source.
    pub fields: [F; 2],
}

impl<T: Real, F: Copy> PairInput<T, F> {
    /// The same pair, seen from its other particle.
    pub fn swapped(&self) -> Self {
        let ([i, j], [target, source]) = (self.indices, self.fields);
        Self { indices: [j, i], vector: self.vector.map(|x| -x), distance2: self.distance2, fields: [source, target] }
    }
}

pub(crate) struct FunctionCheck<'a, T, F> {
    pub device: &'a Device,
    pub function: &'a F,
    pub tables: Vec<&'a [T]>,
    pub tolerance: f64,
}

impl<T: Real, F: PairFunction<T>> FunctionCheck<'_, T, F> {
    const OUTPUTS: usize = size_of::<F::Sums>() / size_of::<T>();

    pub fn run(&self, inputs: &[PairInput<T, F::Fields>]) -> Result<()> {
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
    fn agreed_outputs(&self, inputs: &[PairInput<T, F::Fields>], is_excluded: bool) -> Result<Vec<F::Sums>> {
        let (rust, cuda) = (self.in_rust(inputs, is_excluded), self.in_cuda(inputs, is_excluded)?);
        let Some(Miss { pair, output, allowed }) = self.first_miss(&rust, &cuda) else { return Ok(rust) };
        Err(Cause::Inconsistent.error("function", format!(
            "the Rust and the CUDA of {} disagree: for {}, output {output} is {:?} in Rust and {:?} in CUDA, and the \
             tolerance allows a difference of {allowed:.1e}; compare the formulas, and the order and types of the \
             members of `Parameters` and `Fields`",
            std::any::type_name::<F>(),
            describe_pair(&inputs[pair], is_excluded),
            rust[pair].as_ref()[output],
            cuda[pair].as_ref()[output],
        )))
    }

    fn check_parity(&self, inputs: &[PairInput<T, F::Fields>], is_excluded: bool, outputs: &[F::Sums]) -> Result<()> {
        let swapped = self.agreed_outputs(&inputs.iter().map(PairInput::swapped).collect::<Vec<_>>(), is_excluded)?;
        let mut restored = swapped.clone();
        for (value, parity) in restored.iter_mut().flat_map(|sums| sums.as_mut().iter_mut().zip(F::PARITY)) {
            *value = match parity {
                Parity::Even => *value,
                Parity::Odd => -*value,
            };
        }
        let Some(Miss { pair, output, allowed }) = self.first_miss(outputs, &restored) else { return Ok(()) };
        let message = format!(
            "output {output} of {} is declared {:?}, but for {} it is {:?}, and {:?} with the two swapped; the \
             tolerance allows an error of {allowed:.1e}; correct `PARITY`, or leave it out",
            std::any::type_name::<F>(),
            F::PARITY[output],
            describe_pair(&inputs[pair], is_excluded),
            outputs[pair].as_ref()[output],
            swapped[pair].as_ref()[output],
        );
        Err(Cause::Inconsistent.error("function", message))
    }

    /// Agreement on nothing but NaN or zero says nothing about the formulas.
    fn expect_substance(included: &[F::Sums], excluded: &[F::Sums]) -> Result<()> {
        let (name, pairs) = (std::any::type_name::<F>(), included.len());
        let is_never_finite = |&output: &usize| included.iter().all(|sums| !sums.as_ref()[output].is_finite());
        if let Some(output) = (0..Self::OUTPUTS).find(is_never_finite) {
            return Err(Cause::OutOfRange.error("function", format!(
                "output {output} of {name} is NaN or infinite for all {pairs} sampled pairs, which leaves nothing to \
                 compare; look for a missing table, or a field or parameter that is not set"
            )));
        }
        if included.iter().chain(excluded).flat_map(|sums| sums.as_ref()).all(|value| value.is_zero()) {
            return Err(Cause::OutOfRange.error("function", format!(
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

    fn in_rust(&self, inputs: &[PairInput<T, F::Fields>], is_excluded: bool) -> Vec<F::Sums> {
        let evaluate = |input: &PairInput<T, F::Fields>| {
            let PairInput { indices: [i, j], vector, distance2, fields: [ref target, ref source] } = *input;
            self.function.evaluate(&Pair { i, j, vector, distance2, target, source, is_excluded, tables: &self.tables })
        };
        inputs.iter().map(evaluate).collect()
    }

    fn in_cuda(&self, inputs: &[PairInput<T, F::Fields>], is_excluded: bool) -> Result<Vec<F::Sums>> {
        let (device, kernel) = (self.device, include_str!("../../cuda/function/check.cu"));
        let text = format!("{}#line 1 \"function/check.cu\"\n{kernel}", cuda_source::<T, F>());
        let program = Program::from_string("function/check.cu", text, &[FUNCTION_HEADER]);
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
        let args: &[&dyn Arg] =
            &[parameters, &tables_arg, &count, &indices, &geometry, &fields, &is_excluded, &outputs];
        // SAFETY: each array has an entry for each pair, the source asserts the sizes of `Parameters` and `Fields`, and
        // whoever implemented `PairFunction` vouches for the function.
        unsafe { device.launch(&program, &entry, Grid::covering(inputs.len(), CHECK_THREADS), args) }?;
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

fn describe_pair<T: Real, F>(input: &PairInput<T, F>, is_excluded: bool) -> String {
    let ([i, j], excluded) = (input.indices, if is_excluded { "excluded " } else { "" });
    format!("the {excluded}pair i = {i}, j = {j} with the vector {:?}", input.vector)
}
