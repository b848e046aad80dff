//! Launches for `forces.cu` and `atom_terms.cu`.

use nearkin_kernels::source::{ConstPtr, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, header, program};

use super::force_field::AtomTerms;
use super::model::ForceModel;
use super::model::layout::*;
use crate::state::ListState;
use crate::state::fault::describe;
use crate::state::gpu::{LIST_HEADER, PairListArgs};
use crate::state::layout::SUPER_CLUSTER;
use crate::tiles::gpu::{LOOP_HEADER, SlotSums, loop_grid};

shared! {
    header ARGS_HEADER = "nearkin-pairlist/forces/gpu.rs", [MODEL_HEADER, header!("forces/type_entry.cuh", MODEL_HEADER)];

    /// It points into a [`ForceModel`].
    struct ModelArgs<T> {
        constants: ForceConstants,
        by_type: ConstPtr<TypeEntry<T>>,
        ends: ConstPtr<EndEntry<T>>,
        segments: ConstPtr<Segment<T>>,
        distances: ConstPtr<T>,
        table: TableShape<T>,
        smooth: Smooth<T>,
    }
}

const LAWS_HEADER: Header = header!("forces/laws.cuh", ARGS_HEADER, LIST_HEADER);
static FORCES: Program = program!("forces/forces.cu", LAWS_HEADER, LOOP_HEADER);
static ATOM_TERMS_PROGRAM: Program = program!("forces/atom_terms.cu", LAWS_HEADER, LOOP_HEADER);

/// The blocks of `add_atom_terms` on each multiprocessor. Their number limits its registers.
const ATOM_TERMS_BLOCKS: usize = 8;

/// The same for `add_forces`.
fn force_blocks<T>(terms: Terms, with_totals: bool, atoms: usize) -> usize {
    /// From this many on, more warps gain more than their fewer registers cost.
    const MANY_ATOMS: usize = 1 << 19;

    let is_plain = terms.is_plain();
    if size_of::<T>() == 8 {
        return if is_plain && !with_totals { 12 } else { 8 };
    }
    let is_short = is_plain && matches!(terms.electrostatics, Electrostatics::None | Electrostatics::ReactionField);
    match with_totals {
        false if is_short && atoms >= MANY_ATOMS => 24,
        true if is_short => 20,
        _ => [20, 16, 12][usize::from(with_totals) + usize::from(!is_plain)],
    }
}

impl<T: Real> ModelArgs<T> {
    fn of(model: &ForceModel<T>) -> Self {
        Self {
            constants: model.constants,
            by_type: model.by_type.const_ptr(),
            ends: model.ends.const_ptr(),
            segments: model.segments.const_ptr(),
            distances: model.distances.const_ptr(),
            table: model.table,
            smooth: model.smooth,
        }
    }
}

/// The type in `laws.cuh`. Only a kernel that `is_hot` is compiled for the degree of PME's polynomials, and only
/// one that is `with_energies` for the shift of Lennard-Jones.
fn laws_type<T: Real>(model: &ForceModel<T>, is_hot: bool, with_energies: bool) -> String {
    let Terms { dispersion, ending, electrostatics, steps } = model.terms;
    let (real, degree) = (T::CUDA_NAME, if is_hot && !model.is_trial { model.smooth.degree } else { 0 });
    let may_shift = with_energies && model.constants.shift != 0.0;
    format!(
        "ForceLaws<{real}, Dispersion::{dispersion:?}, Ending::{ending:?}, {may_shift}, \
         Electrostatics::{electrostatics:?}, {degree}, Steps::{steps:?}>"
    )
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
    let blocks = force_blocks::<T>(model.terms, with_totals, state.atoms.count);
    let electrostatics = model.terms.electrostatics;
    let begin = format!("begin_forces<{}, Electrostatics::{electrostatics:?}, {with_totals}>", T::CUDA_NAME);
    let add = format!("add_forces<{}, {with_totals}, {blocks}>", laws_type(model, true, with_totals));
    let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?);
    let list = PairListArgs::of(state).watched(task.watch()?);
    let both: [&dyn Arg; 6] =
        [&list, &ModelArgs::of(model), &model.by_slot, &model.totals, &sums.rows, &sums.next_entry];
    let by_slot = Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32);
    // SAFETY: the list is built, the model is arranged with its types in their tables, and the outputs are sized.
    unsafe {
        state.device.launch(&FORCES, &begin, by_slot.starting_early(), &[&both[..], &[&fault]].concat())?;
        state.device.launch(&FORCES, &add, loop_grid(state, blocks).starting_early(), &both)?;
        sums.collect(state, Some(model.terms.bad_force()), out, fault)?;
    }
    let copies = if with_totals { model.totals.to_vec()? } else { Vec::new() };
    Ok(std::array::from_fn(|k| copies.iter().map(|copy| copy[k]).sum()))
}

pub(super) fn atom_terms<T: Real>(
    state: &ListState<T>,
    model: &ForceModel<T>,
    own: &OwnTerms,
    sums: &mut SlotSums<T>,
    out: &mut Buffer<AtomTerms<T>>,
) -> Result<()> {
    sums.make_room(state, ATOM_TERMS)?;
    let begin = format!("begin_atom_terms<{}, Electrostatics::{:?}>", T::CUDA_NAME, model.terms.electrostatics);
    let add = format!("add_atom_terms<{}, {ATOM_TERMS_BLOCKS}>", laws_type(model, false, true));
    let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?);
    let list = PairListArgs::of(state).watched(task.watch()?);
    let tails = model.tail.as_ref().map_or(ConstPtr::NULL, |tail| tail.by_atom.const_ptr());
    let both: [&dyn Arg; 5] = [&list, &ModelArgs::of(model), &model.by_slot, &sums.rows, &sums.next_entry];
    let (by_slot, by_entry) =
        (Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32), loop_grid(state, ATOM_TERMS_BLOCKS));
    // SAFETY: as in `forces`, and a tail has an entry for each atom.
    unsafe {
        state.device.launch(&ATOM_TERMS_PROGRAM, &begin, by_slot, &[&both[..], &[own, &tails]].concat())?;
        state.device.launch(&ATOM_TERMS_PROGRAM, &add, by_entry, &both)?;
        sums.collect(state, None, out, fault)
    }
}
