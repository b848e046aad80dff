//! The built-in forces, with their energies and the virial. The crate's front page says where a new law goes.

mod cpu;
pub(crate) mod force_field;
mod gpu;
pub(crate) mod model;

use nearkin_kernels::source::precompiled;
use nearkin_kernels::{Buffer, Cause, Result};
use nearkin_nbr_search::function::FieldArray;

use self::force_field::Energies;
use self::model::{ForceModel, ForceTotals};
use crate::state::ListState;
use crate::tiles::{ListSums, arrange};

precompiled! {
    /// Sizes `out` and writes each atom's force. Only `with_totals` does it wait, and return more than zeros.
    pub(crate) fn compute<T>(
        state: &mut ListState<T>,
        model: &mut ForceModel<T>,
        with_totals: bool,
        sums: &mut ListSums<T>,
        out: &mut Buffer<[T; 3]>,
    ) -> Result<ForceTotals> {
        let (atoms, known) = (state.atoms.count, model.by_atom.len());
        if known != atoms {
            let message = format!("the force field is for {known} atoms, and there are now {atoms}; set it again");
            return Err(Cause::NotReady.error("self", message));
        }
        state.check_squares::<T>()?;
        let (cutoff, longest) = (state.radii.cutoff, model.longest);
        if cutoff > longest && !state.are_all_sizes(|size| size < longest / 4.0)? {
            return Err(Cause::Precision.error("field", format!(
                "even the largest epsilon or charge makes a term that underflows within the cutoff of {cutoff:?}; use \
                 a smaller unit of energy, a larger one of length, or f64"
            )));
        }
        out.resize_for_overwrite(atoms)?;
        if atoms == 0 {
            return Ok(ForceTotals::default());
        }
        if model.arranged_for != Some(state.builds) {
            arrange(&state.atoms.order, &[FieldArray::new((&model.by_atom).into())], &mut model.by_slot)?;
            if state.device.is_cpu() {
                cpu::lay_out(model)?;
            }
            model.arranged_for = Some(state.builds);
        }
        if state.device.is_cpu() {
            cpu::forces(state, model, with_totals, &mut sums.on_cpu, out.as_mut_slice()?)
        } else {
            gpu::forces(state, model, with_totals, &mut sums.on_gpu, out)
        }
    }
}

/// The `totals` as users get them.
pub(crate) fn energies(totals: ForceTotals, coulomb_self: f64) -> Result<Energies> {
    let [lennard_jones, coulomb_pairs, xx, yy, zz, xy, xz, yz, coulomb_excluded] = totals;
    let virial = [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]];
    let energies = Energies { lennard_jones, coulomb_pairs, coulomb_excluded, coulomb_self, virial };
    if (energies.total() + (xx + yy + zz + xy + xz + yz)).is_finite() {
        return Ok(energies);
    }
    Err(Cause::Precision.error("field", format!("the energies overflow: {energies:?}; use other units, or f64")))
}
