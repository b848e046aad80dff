//! Launches for `function.cuh` around a user's function.

use std::any::TypeId;
use std::collections::HashMap;

use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, Values, header};
use nearkin_nbr_search::function::{FUNCTION_HEADER, Tables, cuda_source, parameters_arg};
use nearkin_nbr_search::{PairFunction, Parity};

use crate::state::ListState;
use crate::state::fault::describe;
use crate::state::gpu::PairListArgs;
use crate::tiles::gpu::{LOOP_HEADER, SlotSums, loop_grid};

const HEADER: Header = header!("sums/function.cuh", LOOP_HEADER, FUNCTION_HEADER);

/// The program of each function so far.
pub(super) type FunctionPrograms = HashMap<TypeId, Program>;

/// The blocks on each multiprocessor, whose number limits the registers: by the bytes of the sums and the fields.
fn function_blocks<T: Real, F: PairFunction<T>>() -> usize {
    match (size_of::<F::Sums>(), size_of::<F::Fields>()) {
        (4, ..=8) => 24,
        (..=16, ..=32) => 16,
        _ => 8,
    }
}

pub(super) fn sum<T: Real, F: PairFunction<T>>(
    state: &ListState<T>,
    function: &F,
    (fields, tables): (&Buffer<u32>, &[Values<T>]),
    (programs, sums): (&mut FunctionPrograms, &mut SlotSums<T>),
    out: &mut Buffer<F::Sums>,
) -> Result<()> {
    sums.make_room(state, size_of::<F::Sums>() / size_of::<T>())?;
    let program = programs.entry(TypeId::of::<F>()).or_insert_with(|| {
        let text = format!("#include \"{}\"\n{}", HEADER.name(), cuda_source::<T, F>());
        Program::from_string("function.cu", text, &[HEADER])
    });
    let blocks = function_blocks::<T, F>();
    let odd: u64 = F::PARITY.iter().enumerate().map(|(k, parity)| u64::from(*parity == Parity::Odd) << k).sum();
    let (types, has_parity) = (format!("{}, user::Function", T::CUDA_NAME), !F::PARITY.is_empty());
    let begin = format!("nearkin::begin_function<{types}>");
    let add = format!("nearkin::add_function<{types}, {has_parity}, {odd}ull, {blocks}, {}>", state.is_ahead);
    let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?);
    let (list, tables, slots) =
        (PairListArgs::of(state).watched(task.watch()?), Tables::new(tables), state.atoms.padded());
    let args: &[&dyn Arg] = &[&list, parameters_arg(function), &tables, fields, &sums.rows, &sums.next_entry];
    for (entry, grid) in [(begin, Grid::per_item(slots)), (add, loop_grid(state, blocks))] {
        // SAFETY: the list is built, the fields are arranged, the sums are sized, the source checks the sizes of
        // the user's types, and the function's implementer vouches for the rest.
        unsafe { state.device.launch(program, &entry, grid, args)? };
    }
    // SAFETY: those two wrote every row, and the caller sized `out`.
    unsafe { sums.collect(state, None, out, fault) }
}
