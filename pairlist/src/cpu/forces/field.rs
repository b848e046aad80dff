//! A model, with its parameters laid out for the sweep.

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use nearkin_kernels::host::{DisjointSlice, reserve};
use nearkin_kernels::{Buffer, Device, Real, Result};

use crate::cpu::simd::Row;
use crate::cpu::tasks::for_slots;
use crate::layout::QUAD;
use crate::model::{self, Constants, Dispersion, Electrostatics, Model};

/// The rows of a quad's parameters: the charges, *half* of the model's sigmas, the epsilons, and the types' bits.
/// With a table, an atom's epsilon is one, or zero if it is zero with every type.
pub(super) type QuadParameters<T> = [Row<T>; 4];
pub(super) const CHARGE: usize = 0;
pub(super) const SIGMA: usize = 1;
pub(super) const EPSILON: usize = 2;
pub(super) const TYPE: usize = 3;

#[inline(always)]
pub(super) fn type_of<T: Real>(bits: T) -> usize {
    pod_read_unaligned::<u32>(&bytes_of(&bits)[..4]) as usize
}

/// What a sweep computes.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub dispersion: Dispersion,
    pub electrostatics: Electrostatics,
    pub with_totals: bool,
}

pub(in crate::cpu) struct Field<'a, T> {
    pub(super) terms: Terms,
    pub(super) constants: Constants,
    pub(super) table: &'a [[T; 2]],
    pub(super) quads: &'a [QuadParameters<T>],
}

impl<T: Real> Field<'_, T> {
    #[inline(always)]
    pub(super) fn charge(&self, slot: usize) -> f64 {
        self.quads[slot / QUAD][CHARGE][slot % QUAD].into()
    }
}

/// The parameters of the model that was arranged last, or none.
#[derive(Debug)]
pub(in crate::cpu) struct Parameters<T> {
    quads: Buffer<QuadParameters<T>>,
    /// Whether each type of a table has an epsilon that is not zero.
    disperses: Vec<bool>,
}

impl<T: Real> Parameters<T> {
    pub fn new(device: &Device) -> Self {
        Self { quads: Buffer::new(device), disperses: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.quads.truncate(0);
    }

    pub fn field<'a>(&'a mut self, model: &'a Model<T>, with_totals: bool) -> Result<Field<'a, T>> {
        if self.quads.is_empty() {
            self.lay_out(model)?;
        }
        let terms = Terms { dispersion: model.dispersion, electrostatics: model.electrostatics, with_totals };
        Ok(Field { terms, constants: model.constants, table: model.table.as_slice()?, quads: self.quads.as_slice()? })
    }

    fn lay_out(&mut self, model: &Model<T>) -> Result<()> {
        let (types, disperses) = (model.constants.types as usize, &mut self.disperses);
        let rows = model.table.as_slice()?.chunks(types.max(1));
        disperses.clear();
        reserve(disperses, types)?;
        disperses.extend(rows.map(|row| row.iter().any(|[_, epsilon]| !epsilon.is_zero())));

        let by_slot: &[model::Parameters<T>] = cast_slice(model.by_slot.as_slice()?);
        self.quads.resize_for_overwrite(by_slot.len() / QUAD)?;
        let quads = DisjointSlice::new(self.quads.as_mut_slice()?);
        for_slots(by_slot.len(), &|slots| {
            // SAFETY: the tasks' ranges are whole quads, and do not overlap.
            let quads = unsafe { quads.part(slots.start / QUAD..slots.end / QUAD) };
            for (k, atom) in by_slot[slots].iter().enumerate() {
                let [charge, sigma, epsilon, kind]: [T; 4] = bytemuck::cast(*atom);
                let epsilon = disperses.get(atom.tag() as usize).map_or(epsilon, |&has| T::from_f64(has.into()));
                for (row, value) in quads[k / QUAD].iter_mut().zip([charge, sigma * T::from_f64(0.5), epsilon, kind]) {
                    row[k % QUAD] = value;
                }
            }
        });
        Ok(())
    }
}
