//! A model, with its parameters laid out by quad.

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Real, Result};

use crate::forces::model::{
    AtomParameters, Dispersion, Electrostatics, ForceConstants, ForceModel, QuadParameters, TableEntry,
};
use crate::state::layout::QUAD;
use crate::tiles::cpu::tasks::for_slots;

/// The rows of [`QuadParameters`].
pub(super) const CHARGE: usize = 0;
pub(super) const SIGMA: usize = 1;
pub(super) const EPSILON: usize = 2;
pub(super) const TYPE: usize = 3;

#[inline(always)]
pub(super) fn type_of<T: Real>(bits: T) -> usize {
    pod_read_unaligned::<u32>(&bytes_of(&bits)[..4]) as usize
}

/// What a loop computes.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub dispersion: Dispersion,
    pub electrostatics: Electrostatics,
    pub with_totals: bool,
}

pub(super) struct HostModel<'a, T> {
    pub terms: Terms,
    pub constants: ForceConstants,
    pub table: &'a [TableEntry<T>],
    pub quads: &'a [QuadParameters<T>],
}

impl<'a, T: Real> HostModel<'a, T> {
    pub fn new(model: &'a ForceModel<T>, with_totals: bool) -> Result<Self> {
        let terms = Terms { dispersion: model.dispersion, electrostatics: model.electrostatics, with_totals };
        Ok(Self { terms, constants: model.constants, table: model.table.as_slice()?, quads: model.by_quad.as_slice()? })
    }

    #[inline(always)]
    pub fn charge(&self, slot: usize) -> f64 {
        self.quads[slot / QUAD][CHARGE][slot % QUAD].into()
    }
}

/// Writes the model's `by_quad` from its `by_slot`.
pub(crate) fn lay_out<T: Real>(model: &mut ForceModel<T>) -> Result<()> {
    let by_slot: &[AtomParameters<T>] = cast_slice(model.by_slot.as_slice()?);
    model.by_quad.resize_for_overwrite(by_slot.len() / QUAD)?;
    let (quads, disperses) = (DisjointSlice::new(model.by_quad.as_mut_slice()?), &model.disperses);
    for_slots(by_slot.len(), &|slots| {
        // SAFETY: the tasks' ranges are whole quads, and do not overlap.
        let quads = unsafe { quads.part(slots.start / QUAD..slots.end / QUAD) };
        for (k, &AtomParameters { charge, sigma, epsilon, type_bits }) in by_slot[slots].iter().enumerate() {
            let epsilon = disperses.get(type_of(type_bits)).map_or(epsilon, |&has| T::from_f64(has.into()));
            for (row, value) in quads[k / QUAD].iter_mut().zip([charge, sigma * T::from_f64(0.5), epsilon, type_bits]) {
                row[k % QUAD] = value;
            }
        }
    });
    Ok(())
}
