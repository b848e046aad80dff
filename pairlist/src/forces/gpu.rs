//! Launches for `forces.cu`.

use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, header, program};

use super::model::{ForceModel, ForceTotals, MODEL_HEADER, TOTAL_COPIES};
use crate::state::ListState;
use crate::state::fault::describe;
use crate::state::gpu::PairListArgs;
use crate::state::layout::SUPER_CLUSTER;
use crate::tiles::gpu::{LOOP_HEADER, SlotSums, loop_grid};

const LAWS_HEADER: Header = header!("forces/laws.cuh", MODEL_HEADER);
static FORCES: Program = program!("forces/forces.cu", LAWS_HEADER, LOOP_HEADER);

/// The blocks of `add_forces` on each multiprocessor. Their number limits its registers.
fn force_blocks<T>(with_totals: bool) -> usize {
    match (size_of::<T>(), with_totals) {
        (4, false) => 20,
        (4, true) => 16,
        (_, false) => 12,
        (_, true) => 8,
    }
}

pub(super) fn forces<T: Real>(
    state: &ListState<T>,
    model: &mut ForceModel<T>,
    with_totals: bool,
    sums: &mut SlotSums<T>,
    out: &mut Buffer<[T; 3]>,
) -> Result<ForceTotals> {
    sums.make_room(state, 3)?;
    model.totals.resize_filled(if with_totals { TOTAL_COPIES } else { 0 }, 0)?;
    let blocks = force_blocks::<T>(with_totals);
    let (real, terms) = (T::CUDA_NAME, format!("Electrostatics::{:?}, {with_totals}", model.electrostatics));
    let add = format!("add_forces<{real}, Dispersion::{:?}, {terms}, {blocks}>", model.dispersion);
    let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?);
    let (list, entries) = (PairListArgs::of(state).watched(task.watch()?), state.tiles.entries.len() as u32);
    let both: [&dyn Arg; 6] = [&list, &model.constants, &model.by_slot, &model.totals, &sums.rows, &sums.next_entry];
    let begin_args = [&both[..], &[&fault]].concat();
    let add_args = [&both[..], &[&entries, &model.table]].concat();
    let by_slot = Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32);
    // SAFETY: the list is built, the model is arranged with its types in the table, and the outputs are sized.
    unsafe {
        state.device.launch(&FORCES, &format!("begin_forces<{real}, {terms}>"), by_slot, &begin_args)?;
        state.device.launch(&FORCES, &add, loop_grid(state, blocks), &add_args)?;
        sums.collect(state, true, out, fault)?;
    }
    let copies = if with_totals { model.totals.to_vec()? } else { Vec::new() };
    Ok(std::array::from_fn(|k| copies.iter().map(|copy| copy[k]).sum()))
}
