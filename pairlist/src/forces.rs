//! The built-in forces, energies and virial, on either device.

use nearkin_kernels::{Buffer, Real, Result, invalid};
use nearkin_nbr_search::function::FieldArray;

use crate::model::{Model, Totals};
use crate::{ForceField, PairList};

/// The energies and the virial of a [`ForceField`], summed in float64.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Energies {
    /// That of the Lennard-Jones term.
    pub lennard_jones: f64,
    /// The Coulomb energy of the pairs that are not excluded.
    pub coulomb_pairs: f64,
    /// That of the excluded pairs.
    pub coulomb_excluded: f64,
    /// That of each atom with itself: half of an excluded pair's at no distance.
    pub coulomb_self: f64,
    /// The sum over all pairs of the outer product of `r[i] - r[j]` and the force on i. GROMACS reports -1/2 of it.
    pub virial: [[f64; 3]; 3],
}

impl Energies {
    /// The sum of the four energies.
    pub fn total(&self) -> f64 {
        self.lennard_jones + self.coulomb_pairs + self.coulomb_excluded + self.coulomb_self
    }
}

impl<T: Real> PairList<T> {
    /// Copies the force field that [`PairList::forces`] computes. Set it again if the number of atoms changes.
    ///
    /// # Errors
    ///
    /// If an array does not have an entry for each atom, a value is not finite, a sigma or epsilon is negative, a type is
    /// not in the table, or the table is not square and symmetric. Then the list keeps the force field that it had.
    pub fn set_force_field(&mut self, field: &ForceField) -> Result<()> {
        self.steps.expect_built()?;
        let state = &self.steps.state;
        self.model = Some(Model::new(&state.device, field, state.atoms.count, state.radii.cutoff)?);
        Ok(())
    }

    /// Overwrites `out` with the force on each atom, and computes nothing else. It does not wait.
    ///
    /// In `f32`, a pair within rounding of the cutoff may count either way. The last bits may differ between runs.
    ///
    /// # Errors
    ///
    /// If there is no force field for these atoms, or a force is not finite. On a GPU that last error comes from `out`
    /// when it is downloaded or checked, and from the list's next call that waits.
    pub fn forces(&mut self, out: &mut Buffer<[T; 3]>) -> Result<()> {
        self.compute(out, None).and_then(|()| self.steps.check_on_cpu()).inspect_err(|_| out.truncate(0))
    }

    /// As [`PairList::forces`], with the energies and the virial. It waits.
    pub fn forces_and_energies(&mut self, out: &mut Buffer<[T; 3]>) -> Result<Energies> {
        let mut totals = Totals::default();
        self.compute(out, Some(&mut totals)).and_then(|()| self.check()).inspect_err(|_| out.truncate(0))?;
        let [xx, yy, zz, xy, xz, yz] = totals.virial;
        let energies = Energies {
            lennard_jones: totals.lennard_jones,
            coulomb_pairs: totals.coulomb,
            coulomb_excluded: totals.excluded,
            coulomb_self: self.model.as_ref().map_or(0.0, |model| model.self_energy),
            virial: [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]],
        };
        if (energies.total() + totals.virial.iter().sum::<f64>()).is_finite() {
            return Ok(energies);
        }
        Err(invalid(format!("the energies overflow: {energies:?}; use other units, or f64")))
    }

    fn compute(&mut self, out: &mut Buffer<[T; 3]>, totals: Option<&mut Totals>) -> Result<()> {
        let steps = &mut self.steps;
        steps.expect_built()?;
        steps.state.device.expect_same(out.device(), "the buffer of forces")?;
        let model =
            self.model.as_mut().ok_or_else(|| invalid("the list has no force field; call `set_force_field`"))?;
        let (atoms, known) = (steps.state.atoms.count, model.by_atom.len());
        if known != atoms {
            return Err(invalid(format!(
                "the force field is for {known} atoms, and there are now {atoms}; set it again"
            )));
        }
        steps.state.check_squares::<T>()?;
        out.resize_for_overwrite(atoms)?;
        if atoms == 0 {
            return Ok(());
        }
        if model.arranged_for != Some(steps.builds) {
            steps.backend.arrange(&steps.state, &[FieldArray::new((&model.by_atom).into())], &mut model.by_slot)?;
            model.arranged_for = Some(steps.builds);
        }
        steps.backend.forces(&mut steps.state, model, out, totals)?;
        out.inherit_fault(&self.staging)
    }
}
