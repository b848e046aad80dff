//! The long range of PME, from the crate `mesh`. The mesh has its lengths in cutoffs, and its weights in RMS charges.

mod cpu;
mod gpu;
pub(super) mod plan;

use nearkin_kernels::data::Resident;
use nearkin_kernels::host::collect;
use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_mesh::{Cell, Entries, Mesh, Part, Points, Totals, VIRIAL_AXES};
use nearkin_warp_prims::gather;

use self::plan::Plan;
use super::force_field::AtomTerms;
use super::model::{Charges, ForceModel};
use crate::build::gpu::Carried;
use crate::state::ListState;

#[derive(Debug)]
pub(crate) struct LongRange<T> {
    pub plan: Plan,
    /// The RMS charge, times the root of the constant.
    unit: f64,
    /// Each atom's charge in that unit, and each slot's as of the build with this number.
    by_atom: Buffer<T>,
    by_slot: Buffer<T>,
    arranged_for: Option<u64>,
    points: Points<T>,
    mesh: Mesh<T>,
    /// The gradient and the value at each point.
    fields: Buffer<[T; 4]>,
}

impl<T: Real> LongRange<T> {
    pub fn new(device: &Device, model: &ForceModel<T>, plan: Plan) -> Result<Self> {
        let Charges { sum_of_squares, count, .. } = model.charges;
        let unit = if count > 0 { (sum_of_squares / count as f64).sqrt() } else { 1.0 };
        let weights = collect(model.by_atom.to_vec()?.iter().map(|atom| T::from_f64(atom.charge.into() / unit)))?;
        Ok(Self {
            plan,
            unit,
            by_atom: device.upload(&weights)?,
            by_slot: Buffer::new(device),
            arranged_for: None,
            points: Points::new(device),
            mesh: Mesh::new(device),
            fields: Buffer::new(device),
        })
    }

    /// Takes the latest positions. It does not wait.
    pub fn sort(&mut self, state: &ListState<T>, cell: &Cell) -> Result<()> {
        if self.arranged_for != Some(state.builds) {
            gather(&self.by_atom, &state.atoms.order, &mut self.by_slot)?;
            self.by_slot.truncate(state.atoms.count);
            self.arranged_for = Some(state.builds);
        }
        let positions = Resident::from_rows(&state.atoms.given, 3).take(state.atoms.count);
        self.points.arrange(
            cell,
            self.plan.shape,
            Entries::resident(positions).weights(&self.by_slot, 1.0),
            self.plan.order,
        )
    }

    /// The charges, if they are in the order of the slots.
    pub fn carried(&self, state: &ListState<T>) -> Option<Carried> {
        // SAFETY: they were gathered for these atoms, into every slot.
        (self.arranged_for == Some(state.builds)).then(|| unsafe { Carried::new(&self.by_atom, &self.by_slot) })
    }

    fn solve(&mut self, part: Part) -> Result<()> {
        let device = self.fields.device().clone();
        let task = device.task(3);
        task.part(2, || match part {
            // Those follow the forces.
            Part::Virial(_) => self.mesh.solve_again(part, &mut self.points, &self.plan.split),
            _ => self.mesh.solve_for(part, &mut self.points, &self.plan.split, self.plan.order),
        })?;
        task.part(1, || self.mesh.gather(&self.points, None, &mut self.fields))
    }

    /// From the mesh's energies to the caller's.
    fn energy_unit(&self) -> f64 {
        self.unit * self.unit * self.points.cell().scale
    }

    /// Adds the forces to `out`, after a `sort`. Only `with_totals` does it wait, and return more than zeros.
    pub fn add_forces(&mut self, state: &ListState<T>, with_totals: bool, out: &mut Buffer<[T; 3]>) -> Result<Totals> {
        self.solve(if with_totals { Part::SumAndTotals } else { Part::Sum })?;
        self.add_fields(state, (0..3, 0), -self.energy_unit() * self.points.cell().scale, out)?;
        Ok(if with_totals { self.mesh.totals()?.map(|total| total * self.energy_unit()) } else { Totals::default() })
    }

    /// Adds each atom's share of the totals to `out`, after `add_forces`.
    pub fn add_atom_terms(&mut self, state: &ListState<T>, out: &mut Buffer<AtomTerms<T>>) -> Result<()> {
        let (factor, task) = (0.5 * self.energy_unit(), state.device.task(VIRIAL_AXES.len()));
        self.add_fields(state, (3..4, 0), factor, out)?;
        (0..VIRIAL_AXES.len()).try_for_each(|entry| {
            task.part(1, || self.solve(Part::Virial(entry)))?;
            self.add_fields(state, (3..4, 1 + entry), factor, out)
        })
    }

    /// Adds some columns of each point's field, times its weight and `factor`, to those of its atom from one on.
    fn add_fields<const WIDTH: usize>(
        &self,
        state: &ListState<T>,
        columns: (std::ops::Range<usize>, usize),
        factor: f64,
        out: &mut Buffer<[T; WIDTH]>,
    ) -> Result<()>
    where
        [T; WIDTH]: nearkin_kernels::Pod,
    {
        assert!(out.len() == self.fields.len() && columns.0.end <= 4 && columns.1 + columns.0.len() <= WIDTH);
        let add = if state.device.is_cpu() { cpu::add_fields } else { gpu::add_fields };
        add((&self.points, &self.fields), &state.atoms.order, columns, T::from_f64(factor), out)
    }

    /// The energy of the background, times the volume, over the square of the net charge.
    pub fn background(&self, cutoff: f64) -> f64 {
        -0.5 * self.plan.split.rest_integral() * cutoff * cutoff
    }
}
