//! The built-in forces: a sweep over the live pairs, then each atom's sum with its excluded pairs. Mirrors `force.cu`.

mod ewald;
mod field;
mod law;
mod masked;
mod pass;
mod sweep;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use nearkin_kernels::Result;
use nearkin_kernels::data::Fault;
use nearkin_kernels::host::DisjointSlice;

use self::field::Field;
pub(super) use self::field::Parameters;
use self::sweep::Sweep;
use super::batch::QUADS;
use super::follow::widen;
use super::scene::{Excluded, List, Scene};
use super::simd::{Scalar, prefetch};
use super::sums::Sums;
use super::tasks::{Shared, for_slots};
use crate::fault::{FORCE_NOT_FINITE, excluded_beyond_cutoff};
use crate::layout::{QUAD, SUPER_CLUSTER};
use crate::model::Electrostatics;

/// The places of the members of `Totals`.
const LENNARD_JONES: usize = 0;
const COULOMB: usize = 1;
const VIRIAL: usize = 2;
const EXCLUDED: usize = 8;
/// The axes of each entry of the virial.
const VIRIAL_AXES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub totals: [f64; EXCLUDED + 1],
    /// That of the lowest atom.
    pub fault: Option<Fault>,
}

impl Outcome {
    fn join(&mut self, other: Self) {
        self.totals.iter_mut().zip(other.totals).for_each(|(total, part)| *total += part);
        self.fault = self.fault.into_iter().chain(other.fault).min();
    }
}

pub(super) fn forces<T: Scalar>(
    (scene, list): (&Scene<T>, List),
    field: &Field<T>,
    sums: &mut Sums<T>,
    out: &mut [[T; 3]],
) -> Result<Outcome> {
    let outcome = Shared::new(Outcome::default());
    sums.sweep((scene, list), 3 * SUPER_CLUSTER, &|list, blocks| {
        let totals = T::dispatch(scene.level, Sweep { scene, field, list, blocks })?;
        outcome.lock().join(Outcome { totals, fault: None });
        Ok(())
    })?;
    let out = DisjointSlice::new(out);
    for_slots(scene.count, &|slots| {
        // SAFETY: the tasks' ranges do not overlap.
        let part = unsafe { finish(scene, field, sums, slots, out) };
        outcome.lock().join(part);
    });
    Ok(outcome.into_inner())
}

/// Writes the forces on the atoms in `slots`.
///
/// # Safety
/// No other thread has any of these slots.
unsafe fn finish<T: Scalar>(
    scene: &Scene<T>,
    field: &Field<T>,
    sums: &Sums<T>,
    slots: Range<usize>,
    out: DisjointSlice<[T; 3]>,
) -> Outcome {
    let (mut outcome, mut swept) = (Outcome::default(), [[[T::zero(); QUAD]; 3]; QUADS]);
    for first in slots.clone().step_by(SUPER_CLUSTER) {
        // Partners are mostly in their atom's own super-cluster, which nothing else here reads in order.
        for slot in (first + SUPER_CLUSTER..first + 2 * SUPER_CLUSTER).step_by(QUAD) {
            prefetch(scene.points, slot);
            prefetch(field.quads, slot / QUAD);
        }
        sums.add_up(first / SUPER_CLUSTER, cast_slice_mut(&mut swept));
        let (slots, mut forces) = (first..slots.end.min(first + SUPER_CLUSTER), [[T::zero(); 3]; SUPER_CLUSTER]);
        for (slot, force) in slots.clone().zip(&mut forces) {
            let [xs, ys, zs] = &swept[slot / QUAD % QUADS];
            *force = [xs[slot % QUAD], ys[slot % QUAD], zs[slot % QUAD]];
            if field.constants.has_excluded_terms != 0 {
                add_excluded(scene, field, slot, force, &mut outcome);
            }
        }
        // In a loop of their own, the scattered writes wait for memory together.
        for (point, [x, y, z]) in scene.points[slots].iter().zip(forces) {
            // SAFETY: each atom has one slot, which is the caller's.
            unsafe { out.set(point.tag() as usize, [x, y, z]) };
            if !(x.is_finite() & y.is_finite() & z.is_finite()) {
                let fault = Fault { index: point.tag().into(), code: FORCE_NOT_FINITE };
                outcome.join(Outcome { fault: Some(fault), ..Outcome::default() });
            }
        }
    }
    outcome
}

/// Each of a pair's atoms adds half of its energy and virial.
#[inline(always)]
fn add_excluded<T: Scalar>(scene: &Scene<T>, field: &Field<T>, slot: usize, force: &mut [T; 3], outcome: &mut Outcome) {
    let constants = &field.constants;
    scene.for_each_excluded(slot, |Excluded { slot: other, vector, distance2, is_in_range, .. }| {
        let (distance2, charges): (f64, _) = (distance2.into(), field.charge(slot) * field.charge(other));
        let (force_over_r, energy) = if field.terms.electrostatics == Electrostatics::Ewald {
            ewald::excluded_term(constants.beta, distance2)
        } else if is_in_range {
            (-2.0 * constants.k, constants.k * distance2 - constants.c)
        } else {
            let fault =
                (charges != 0.0).then(|| excluded_beyond_cutoff(scene.points[slot].tag(), scene.points[other].tag()));
            return outcome.join(Outcome { fault, ..Outcome::default() });
        };
        for axis in 0..3 {
            force[axis] -= vector[axis] * T::from_f64(charges * force_over_r);
        }
        if field.terms.with_totals {
            let (vector, totals) = (widen(vector), &mut outcome.totals);
            totals[EXCLUDED] += 0.5 * charges * energy;
            for (total, [a, b]) in totals[VIRIAL..].iter_mut().zip(VIRIAL_AXES) {
                *total += 0.5 * charges * force_over_r * vector[a] * vector[b];
            }
        }
    });
}
