//! Launches for `force.cu`, and for `function.cuh` around a user's function.

use std::any::TypeId;
use std::collections::HashMap;

use nearkin_kernels::internal::BufferExt;
use nearkin_kernels::{Arg, Buffer, Device, Grid, Program, Real, Result, Values};
use nearkin_nbr_search::internal::{TablesArg, cuda_source, parameters_arg};
use nearkin_nbr_search::{PairFunction, Parity};

use super::scene::Scene;
use super::{HEADERS, WARP_SIZE};
use crate::fault::describe;
use crate::layout::SUPER_CLUSTER;
use crate::model::{Model, Totals};
use crate::state::State;

static FORCE: Program = Program::new("force.cu", include_str!("../../cuda/force.cu"), HEADERS);

/// Mirrors `force.cu`.
const TOTAL_COPIES: usize = 32;

#[derive(Debug)]
pub(super) struct Sweeper<T> {
    /// The sums by slot. A finishing kernel leaves zeros in them, so only a failed call makes the next one clear them.
    sums: Buffer<T>,
    are_sums_zero: bool,
    totals: Buffer<[f64; 9]>,
    /// The program of each function so far.
    programs: HashMap<TypeId, Program>,
}

/// A block for each entry, and a thread for each slot.
fn grids<T: Real>(state: &State<T>) -> (Grid, Grid) {
    (Grid::new(state.tiles.entries.len(), WARP_SIZE), Grid::new(state.atoms.super_clusters(), SUPER_CLUSTER as u32))
}

impl<T: Real> Sweeper<T> {
    pub fn new(device: &Device) -> Self {
        Self { sums: Buffer::new(device), are_sums_zero: false, totals: Buffer::new(device), programs: HashMap::new() }
    }

    fn begin(&mut self, state: &State<T>, outputs: usize) -> Result<()> {
        // Mirrors `SUM_STRIDE` in `sweep.cuh`.
        let len = state.atoms.padded() * if outputs == 3 { 4 } else { outputs };
        if !std::mem::take(&mut self.are_sums_zero) || len > self.sums.len() {
            self.sums.resize_filled(len, 0)?;
        }
        Ok(())
    }

    pub fn forces(
        &mut self,
        state: &State<T>,
        model: &Model<T>,
        out: &mut Buffer<[T; 3]>,
        totals: Option<&mut Totals>,
    ) -> Result<()> {
        self.begin(state, 3)?;
        self.totals.resize_filled(if totals.is_some() { TOTAL_COPIES } else { 0 }, 0)?;
        let (fault, copies) = (out.arm_fault_slot(describe)?, self.totals.address_or_null());
        let (scene, (by_entry, by_slot), real) = (Scene::of(state), grids(state), T::CUDA_NAME);
        let (dispersion, electrostatics, with_totals) = (model.dispersion, model.electrostatics, totals.is_some());
        let sweep = format!(
            "sweep_forces<{real}, Dispersion::{dispersion:?}, Electrostatics::{electrostatics:?}, {with_totals}>"
        );
        let sweep_args: &[&dyn Arg] = &[&scene, &model.constants, &model.by_slot, &model.table, &self.sums, &copies];
        let finish_args: &[&dyn Arg] = &[&scene, &model.constants, &model.by_slot, &self.sums, out, &fault, &copies];
        // SAFETY: the list is built, the model is arranged with its types in the table, and the outputs are sized.
        unsafe {
            state.device.launch(&FORCE, &sweep, by_entry, sweep_args)?;
            state.device.launch(&FORCE, &format!("finish_forces<{real}>"), by_slot, finish_args)?;
        }
        self.are_sums_zero = true;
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
        self.begin(state, size_of::<F::Sums>() / size_of::<T>())?;
        let fault = out.arm_fault_slot(describe)?;
        let program = self.programs.entry(TypeId::of::<F>()).or_insert_with(|| {
            let text = format!("#include \"nearkin/pair_function.cuh\"\n{}", cuda_source::<T, F>());
            Program::from_string("function.cu", text, HEADERS)
        });
        let odd: u64 = F::PARITY.iter().enumerate().map(|(k, parity)| u64::from(*parity == Parity::Odd) << k).sum();
        let (types, has_parity) = (format!("{}, user::Function", T::CUDA_NAME), !F::PARITY.is_empty());
        let (scene, (by_entry, by_slot), tables) = (Scene::of(state), grids(state), TablesArg::new(tables));
        let args: &[&dyn Arg] = &[&scene, parameters_arg(function), &tables, fields, &self.sums, out, &fault];
        let sweep = format!("nearkin::sweep_function<{types}, {has_parity}, {odd}ull>");
        // SAFETY: the list is built, the fields are arranged, the outputs are sized, the source checks the sizes of the
        // user's types, and the function's implementer vouches for the rest.
        unsafe {
            state.device.launch(program, &sweep, by_entry, &args[..5])?;
            state.device.launch(program, &format!("nearkin::finish_function<{types}>"), by_slot, args)?;
        }
        self.are_sums_zero = true;
        Ok(())
    }
}
