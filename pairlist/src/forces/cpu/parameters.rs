//! A model, with its parameters laid out by quad.

use bytemuck::cast_slice;
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Real, Result};

use super::ewald;
use crate::forces::model::layout::*;
use crate::forces::model::{ForceModel, types_of};
use crate::state::layout::QUAD;
use crate::tiles::cpu::tasks::for_slots;

/// The rows of [`QuadParameters`].
pub(super) const CHARGE: usize = 0;
pub(super) const SIGMA: usize = 1;
pub(super) const EPSILON: usize = 2;
pub(super) const TYPE: usize = 3;

pub(super) struct HostModel<'a, T> {
    pub terms: Terms,
    pub with_totals: bool,
    pub constants: ForceConstants,
    pub by_type: &'a [TypeEntry<T>],
    pub ends: &'a [EndEntry<T>],
    pub smooth: &'a Smooth<T>,
    pub table: TableShape<T>,
    pub segments: &'a [Segment<T>],
    pub distances: &'a [T],
    pub quads: &'a [QuadParameters<T>],
}

impl<'a, T: Real> HostModel<'a, T> {
    pub fn new(model: &'a ForceModel<T>, with_totals: bool) -> Result<Self> {
        Ok(Self {
            terms: model.terms,
            with_totals,
            constants: model.constants,
            by_type: model.by_type.as_slice()?,
            ends: model.ends.as_slice()?,
            smooth: &model.smooth,
            table: model.table,
            segments: model.segments.as_slice()?,
            distances: model.distances.as_slice()?,
            quads: model.by_quad.as_slice()?,
        })
    }

    /// The force over r of an excluded pair of unit charges, and its energy if totals are asked for. The reaction field
    /// has none out of range.
    #[inline(always)]
    pub fn excluded_term(&self, distance2: f64, is_in_range: bool) -> Option<(f64, f64)> {
        let ForceConstants { k, c, beta, .. } = self.constants;
        let t = distance2 * self.smooth.stretch - 1.0;
        let polynomial = |terms: &[T]| {
            terms[..=self.smooth.degree as usize].iter().rev().fold(0.0, |sum, &term| sum * t + term.into())
        };
        match self.terms.electrostatics {
            Electrostatics::Ewald if size_of::<T>() == 4 && !self.with_totals => {
                Some((ewald::single_excluded_force(beta, distance2), 0.0))
            }
            Electrostatics::Ewald => Some(ewald::excluded_term(beta, distance2)),
            Electrostatics::Pme if t < 1.0 => Some((polynomial(&self.smooth.slopes), -polynomial(&self.smooth.values))),
            Electrostatics::Pme => Some((-1.0 / distance2.sqrt() / distance2, -1.0 / distance2.sqrt())),
            _ => is_in_range.then_some((-2.0 * k, k * distance2 - c)),
        }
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
            let epsilon = disperses.get(types_of(type_bits)[0]).map_or(epsilon, |&has| T::from_f64(has.into()));
            for (row, value) in quads[k / QUAD].iter_mut().zip([charge, sigma * T::from_f64(0.5), epsilon, type_bits]) {
                row[k % QUAD] = value;
            }
        }
    });
    Ok(())
}
