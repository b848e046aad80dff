//! Launches for `force.cu`, for `function.cuh` around a user's function, and for `collect.cu` after either.

use std::any::TypeId;
use std::collections::HashMap;

use nearkin_kernels::{Arg, Buffer, Device, Grid, Pod, Program, Real, Result, Values};
use nearkin_nbr_search::function::{Tables, cuda_source, parameters_arg};
use nearkin_nbr_search::{PairFunction, Parity};

use super::scene::Scene;
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::fault::describe;
use crate::layout::SUPER_CLUSTER;
use crate::model::{Model, Totals};
use crate::state::State;

static FORCE: Program = Program::new("force.cu", include_str!("../../cuda/force.cu"), HEADERS);
static COLLECT: Program = Program::new("collect.cu", include_str!("../../cuda/collect.cu"), HEADERS);

/// Mirrors `force.cu`.
const TOTAL_COPIES: usize = 32;

/// The blocks of a sweep of forces on each multiprocessor. Their number limits its registers.
fn force_blocks<T>(with_totals: bool) -> usize {
    match (size_of::<T>(), with_totals) {
        (4, false) => 20,
        (4, true) => 16,
        (_, false) => 12,
        (_, true) => 8,
    }
}

/// The same for a user's function, by the bytes of its sums and its fields.
fn function_blocks<T: Real, F: PairFunction<T>>() -> usize {
    match (size_of::<F::Sums>(), size_of::<F::Fields>()) {
        (4, ..=8) => 24,
        (..=16, ..=32) => 16,
        _ => 8,
    }
}

fn sweep_grid<T: Real>(state: &State<T>, blocks: usize) -> Grid {
    state.device.strided_grid(state.tiles.entries.len() * WARP_SIZE as usize, WARP_SIZE, blocks)
}

#[derive(Debug)]
pub(super) struct Sweeper<T> {
    /// A `SumRow` of `sums.cuh` for each slot.
    sums: Buffer<T>,
    tickets: Buffer<u32>,
    totals: Buffer<[f64; 9]>,
    /// The program of each function so far.
    programs: HashMap<TypeId, Program>,
}

impl<T: Real> Sweeper<T> {
    pub fn new(device: &Device) -> Self {
        let (sums, tickets, totals) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self { sums, tickets, totals, programs: HashMap::new() }
    }

    fn make_room(&mut self, state: &State<T>, outputs: usize) -> Result<()> {
        self.tickets.resize_for_overwrite(1)?;
        self.sums.resize_for_overwrite(state.atoms.padded() * if outputs == 3 { 4 } else { outputs })
    }

    /// # Safety
    /// A sweep has left rows of the size of `R` in the sums, and `out` has one for each atom and the slot `fault`.
    unsafe fn collect<R: Pod>(&self, state: &State<T>, is_force: bool, out: &mut Buffer<R>, fault: u64) -> Result<()> {
        let entry = format!("collect<{}, {}, {is_force}>", T::CUDA_NAME, size_of::<R>() / size_of::<T>());
        let (atoms, entries) = (&state.atoms, state.tiles.entries.len() as u32);
        let args: &[&dyn Arg] =
            &[&atoms.slots, &(atoms.count as u32), &self.sums, out, &state.status, &fault, &self.tickets, &entries];
        // SAFETY: the caller's promise.
        unsafe { state.device.launch(&COLLECT, &entry, Grid::covering(atoms.count, THREADS), args) }
    }

    pub fn forces(
        &mut self,
        state: &State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()> {
        self.make_room(state, 3)?;
        self.totals.resize_filled(if totals.is_some() { TOTAL_COPIES } else { 0 }, 0)?;
        let blocks = force_blocks::<T>(totals.is_some());
        let (real, terms) = (T::CUDA_NAME, format!("Electrostatics::{:?}, {}", model.electrostatics, totals.is_some()));
        let sweep = format!("sweep_forces<{real}, Dispersion::{:?}, {terms}, {blocks}>", model.dispersion);
        let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?.address());
        let (scene, entries) = (Scene::of(state).watched(task.watch()?), state.tiles.entries.len() as u32);
        let both: [&dyn Arg; 6] = [&scene, &model.constants, &model.by_slot, &self.totals, &self.sums, &self.tickets];
        let begin_args = [&both[..], &[&fault]].concat();
        let sweep_args = [&both[..], &[&entries, &model.table]].concat();
        let by_slot = Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32);
        // SAFETY: the list is built, the model is arranged with its types in the table, and the outputs are sized.
        unsafe {
            state.device.launch(&FORCE, &format!("begin_forces<{real}, {terms}>"), by_slot, &begin_args)?;
            state.device.launch(&FORCE, &sweep, sweep_grid(state, blocks), &sweep_args)?;
            self.collect(state, true, out, fault)?;
        }
        if let Some(totals) = totals {
            let copies = self.totals.to_vec()?;
            *totals = bytemuck::cast::<[f64; 9], _>(std::array::from_fn(|k| copies.iter().map(|copy| copy[k]).sum()));
        }
        Ok(())
    }

    pub fn sum<F: PairFunction<T>>(
        &mut self,
        state: &State<T>,
        function: &F,
        (fields, tables): (&Buffer<u32>, &[Values<T>]),
        out: &mut Buffer<F::Sums>,
    ) -> Result<()> {
        self.make_room(state, size_of::<F::Sums>() / size_of::<T>())?;
        let program = self.programs.entry(TypeId::of::<F>()).or_insert_with(|| {
            let text = format!("#include \"nearkin/pair_function.cuh\"\n{}", cuda_source::<T, F>());
            Program::from_string("function.cu", text, HEADERS)
        });
        let blocks = function_blocks::<T, F>();
        let odd: u64 = F::PARITY.iter().enumerate().map(|(k, parity)| u64::from(*parity == Parity::Odd) << k).sum();
        let (types, has_parity) = (format!("{}, user::Function", T::CUDA_NAME), !F::PARITY.is_empty());
        let begin = format!("nearkin::begin_function<{types}>");
        let sweep = format!("nearkin::sweep_function<{types}, {has_parity}, {odd}ull, {blocks}>");
        let (task, fault) = (state.device.task(1), out.arm_fault_slot(describe)?.address());
        let (scene, tables, slots) =
            (Scene::of(state).watched(task.watch()?), Tables::new(tables), state.atoms.padded());
        for (entry, grid, count) in [
            (begin, Grid::covering(slots, THREADS), slots),
            (sweep, sweep_grid(state, blocks), state.tiles.entries.len()),
        ] {
            let args: &[&dyn Arg] =
                &[&scene, parameters_arg(function), &tables, fields, &self.sums, &self.tickets, &(count as u32)];
            // SAFETY: the list is built, the fields are arranged, the sums are sized, the source checks the sizes of
            // the user's types, and the function's implementer vouches for the rest.
            unsafe { state.device.launch(program, &entry, grid, args)? };
        }
        // SAFETY: those two wrote every row, and the caller sized `out`.
        unsafe { self.collect(state, false, out, fault) }
    }
}
