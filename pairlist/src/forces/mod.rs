//! The built-in forces, with their energies and the virial. The crate's front page says where a new law goes.
//!
//! This file keeps PME's plan good, and adds the terms that go by the volume. `engine.rs` runs the rest.

mod audit;
mod cpu;
mod engine;
pub(crate) mod force_field;
mod gpu;
mod model;
mod pme;

use nearkin_kernels::host::collect;
use nearkin_kernels::{Buffer, Cause, Real, Result};
use nearkin_mesh::Cell;
use nearkin_sfc::Domain;

use self::audit::Audit;
use self::engine::Engine;
use self::force_field::{AtomTerms, Coulomb, CoulombLaw, Energies, ForceField};
use self::model::ForceModel;
use self::model::layout::OwnTerms;
use crate::build::gpu::Carried;
use crate::state::ListState;
use crate::tiles::ListSums;

/// What a call works on.
pub(crate) struct Atoms<'a, T> {
    pub state: &'a mut ListState<T>,
    pub domain: &'a Domain<3>,
    pub sums: &'a mut ListSums<T>,
}

/// A force field on a list's device.
#[derive(Debug)]
pub(crate) struct Forces<T> {
    engine: Engine<T>,
    /// Under PME.
    audit: Option<Audit>,
}

impl<T: Real> Forces<T> {
    /// Under PME it waits.
    pub fn new(field: &ForceField, atoms: &mut Atoms<T>) -> Result<Self> {
        let state = &atoms.state;
        let model = ForceModel::of(&state.device, field, state.atoms.count, state.radii.cutoff)?;
        let audit = match field.coulomb.map(|term| term.law) {
            Some(CoulombLaw::Pme { tolerance }) => Some(Audit::new(tolerance, state.all_builds())),
            _ => None,
        };
        let mut forces = Self { engine: Engine { model, long_range: None }, audit };
        forces.prepare(atoms).map(|_| forces)
    }

    /// Those of its arrays that are in the order of the slots, which a build that the host does not see must keep so.
    pub fn carried(&self, state: &ListState<T>) -> [Carried; 2] {
        let (Engine { model, long_range }, build) = (&self.engine, Some(state.builds));
        // SAFETY: they were arranged for these atoms.
        let parameters = (model.arranged_for == build).then(|| unsafe { Carried::new(&model.by_atom, &model.by_slot) });
        [parameters, long_range.as_ref().and_then(|long_range| long_range.carried(state))]
            .map(Option::unwrap_or_default)
    }

    /// Checks that it fits the atoms and their domain, and renews PME's plan if that is due. Under PME it gives the cell.
    fn prepare(&mut self, Atoms { state, domain, sums }: &mut Atoms<T>) -> Result<Option<Cell>> {
        let (model, cutoff) = (&self.engine.model, state.radii.cutoff);
        let (count, known) = (state.atoms.count, model.by_atom.len());
        if known != count {
            let message = format!("the force field is for {known} atoms, and there are now {count}; set it again");
            return Err(Cause::NotReady.error("self", message));
        }
        if (model.tail.is_some() || self.audit.is_some()) && domain.periodic_axes() != [true; 3] {
            let (what, way_out) = match self.audit {
                Some(_) => ("PME", "use the reaction field"),
                None => ("the tail", "leave it out"),
            };
            let message = format!("{what} needs a cell that is periodic on all three axes; give one, or {way_out}");
            return Err(Cause::Conflict.error("cell", message));
        }
        let Some(audit) = &mut self.audit else { return Ok(None) };
        let cell = Cell::new(domain, cutoff.recip())?;
        let present = self.engine.long_range.as_ref().map(|long_range| long_range.plan);
        if present.is_none_or(|plan| audit.is_due(state.all_builds(), &cell, &plan)) {
            let charges = collect(model.by_atom.to_vec()?.iter().map(|atom| atom.charge.into()))?;
            let field = ForceField::new().coulomb(Coulomb::pme(&charges, 1.0, audit.tolerance));
            let model = ForceModel { is_trial: true, ..ForceModel::of(&state.device, &field, count, cutoff)? };
            let mut trial = Engine { model, long_range: None };
            let plan = audit::choose((state, sums), &mut trial, (&cell, audit.tolerance), present)?;
            self.engine.set_plan(plan, state)?;
            audit.passed(state.all_builds(), &cell, &plan);
        }
        Ok(Some(cell))
    }

    /// Sizes `out` and writes each atom's force. It waits only to check PME's plan.
    pub fn forces(&mut self, atoms: &mut Atoms<T>, out: &mut Buffer<[T; 3]>) -> Result<()> {
        let cell = self.prepare(atoms)?;
        self.engine.forces((atoms.state, atoms.sums), cell.as_ref(), false, out).map(drop)
    }

    /// The same with the energies, which may not be finite. It waits.
    pub fn forces_and_energies(&mut self, atoms: &mut Atoms<T>, out: &mut Buffer<[T; 3]>) -> Result<Energies> {
        let cell = self.prepare(atoms)?;
        let (of_pairs, [of_mesh, mesh_virial @ ..]) =
            self.engine.forces((atoms.state, atoms.sums), cell.as_ref(), true, out)?;
        let [lennard_jones, coulomb_pairs, table, pair_virial @ .., coulomb_excluded] = of_pairs;
        let (model, own) = (&self.engine.model, self.own_terms(atoms));
        let [tail, tail_virial] =
            model.tail.as_ref().map_or([0.0; 2], |tail| tail.total.map(|part| part * own.of_tail));
        let background = own.of_charge * model.charges.sum;

        let [xx, yy, zz, xy, xz, yz] = std::array::from_fn(|k| pair_virial[k] + mesh_virial[k]);
        let [xx, yy, zz] = [xx, yy, zz].map(|entry| entry + tail_virial + background);
        Ok(Energies {
            lennard_jones,
            tail,
            table,
            coulomb_pairs,
            coulomb_excluded,
            coulomb_self: own.of_square * model.charges.sum_of_squares,
            coulomb_mesh: of_mesh + background,
            virial: [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]],
        })
    }

    /// Sizes `out` and writes each atom's terms, right after the forces.
    pub fn atom_terms(&mut self, atoms: &mut Atoms<T>, out: &mut Buffer<AtomTerms<T>>) -> Result<()> {
        let own = self.own_terms(atoms);
        self.engine.atom_terms((atoms.state, atoms.sums), &own, out)
    }

    fn own_terms(&self, Atoms { state, domain, .. }: &Atoms<T>) -> OwnTerms {
        let (Engine { model, long_range }, volume) = (&self.engine, domain.volume_in(1.0));
        let background = |long_range: &pme::LongRange<T>| long_range.background(state.radii.cutoff) / volume;
        OwnTerms {
            of_square: 0.5 * model.at_zero,
            of_charge: long_range.as_ref().map_or(0.0, background) * model.charges.sum,
            of_tail: if model.tail.is_some() { volume.recip() } else { 0.0 },
        }
    }
}

pub(crate) fn expect_finite(energies: Energies) -> Result<Energies> {
    if (energies.total() + energies.virial.as_flattened().iter().sum::<f64>()).is_finite() {
        return Ok(energies);
    }
    Err(Cause::Precision.error("field", format!("the energies overflow: {energies:?}; use other units, or f64")))
}
