//! The force and the energies of a vector of pairs. `model/layout.rs` gives the formulas.
//!
//! They are written in `w = 2 / r`, which is cheaper to refine than `1 / r`. To make up for that, every sigma is
//! halved, and the cluster's atom brings an eighth of its charge and a quarter of its epsilon.

use std::f64::consts::FRAC_2_SQRT_PI;

use fearless_simd::prelude::*;

use super::ewald::{erfc_and_gaussian, in_two_chains, single_force};
use super::parameters::{CHARGE, EPSILON, HostModel, SIGMA, TYPE};
use super::table::{look_up, slope_in_table};
use crate::forces::model::layout::*;
use crate::forces::model::types_of;
use crate::state::layout::CLUSTER;
use crate::tiles::cpu::simd::{TileLanes, TileScalar};

/// The parameters of a vector of a cluster's atoms.
#[derive(Clone, Copy)]
pub(super) struct OwnParameters<T, V> {
    pub charge: V,
    pub sigma: V,
    pub epsilon: V,
    /// The bits of each row's types.
    pub types: [T; CLUSTER / 2],
}

pub(super) const CHARGE_SHARE: f64 = 0.125;
pub(super) const EPSILON_SHARE: f64 = 0.25;

pub(super) struct Interaction<V> {
    pub force_over_r: V,
    /// As in [`ForceTotals`].
    pub energies: [V; VIRIAL],
}

/// A model's constants, as vectors.
#[derive(Clone, Copy)]
pub(super) struct ForceLaws<'a, T: TileScalar, L: TileLanes<T>> {
    lanes: L,
    model: &'a HostModel<'a, T>,
    four_shift: L::Vector,
    minus_sixteen_k: L::Vector,
    eight_c: L::Vector,
    half_beta: L::Vector,
    beta2: L::Vector,
    eight_beta3: L::Vector,
    gaussian_weight: L::Vector,
    stretch: L::Vector,
}

impl<'a, T: TileScalar, L: TileLanes<T>> ForceLaws<'a, T, L> {
    #[inline(always)]
    pub fn new(lanes: L, model: &'a HostModel<'a, T>) -> Self {
        let constants = &model.constants;
        Self {
            lanes,
            model,
            four_shift: lanes.splat(4.0 * constants.shift),
            minus_sixteen_k: lanes.splat(-16.0 * constants.k),
            eight_c: lanes.splat(8.0 * constants.c),
            half_beta: lanes.splat(0.5 * constants.beta),
            beta2: lanes.splat(constants.beta.powi(2)),
            eight_beta3: lanes.splat(8.0 * constants.beta.powi(3)),
            gaussian_weight: lanes.splat(2.0 * FRAC_2_SQRT_PI * constants.beta),
            stretch: lanes.splat(model.smooth.stretch),
        }
    }

    /// Once it is inlined, whatever the caller does not use is not computed.
    #[inline(always)]
    pub fn between(
        &self,
        terms: Terms,
        (own, other): (&OwnParameters<T, L::Vector>, &QuadParameters<T>),
        (distance2, w): (L::Vector, L::Vector),
    ) -> Interaction<L::Vector> {
        let (lanes, zero, w2) = (self.lanes, self.lanes.splat(0.0), w * w);
        let mut sum = Interaction { force_over_r: zero, energies: [zero; VIRIAL] };
        if terms.electrostatics != Electrostatics::None {
            let charges = own.charge * lanes.repeat(&other[CHARGE]);
            let (force_over_r, energy) = self.coulomb(terms.electrostatics, distance2, w, w2);
            (sum.force_over_r, sum.energies[COULOMB]) = (charges * force_over_r, charges * energy);
        }
        if terms.dispersion != Dispersion::None {
            let (force, energy) = self.lennard_jones(terms, (own, other), (distance2, w));
            (sum.force_over_r, sum.energies[LENNARD_JONES]) = (force.mul_add(w2, sum.force_over_r), energy);
        }
        if terms.steps != Steps::None {
            let half_w = w * lanes.splat(0.5);
            let (slope, energy) =
                slope_in_table(lanes, self.model, (&own.types, &other[TYPE]), (distance2, distance2 * half_w));
            (sum.force_over_r, sum.energies[TABLE]) = (sum.force_over_r - slope * half_w, energy);
        }
        sum
    }

    /// Eight times the force over r and the energy of unit charges.
    #[inline(always)]
    fn coulomb(
        &self,
        kind: Electrostatics,
        distance2: L::Vector,
        w: L::Vector,
        w2: L::Vector,
    ) -> (L::Vector, L::Vector) {
        let (lanes, four_w) = (self.lanes, w * self.lanes.splat(4.0));
        if kind == Electrostatics::ReactionField {
            let energy = (self.minus_sixteen_k * lanes.splat(-0.5)).mul_add(distance2, four_w - self.eight_c);
            return (w.mul_add(w2, self.minus_sixteen_k), energy);
        }
        if kind == Electrostatics::Pme {
            let (t, smooth) = (distance2.mul_sub(self.stretch, lanes.splat(1.0)), self.model.smooth);
            let (slope, value) = (self.polynomial(&smooth.slopes, t), self.polynomial(&smooth.values, t));
            return (slope.mul_add(lanes.splat(8.0), w * w2), value.mul_add(lanes.splat(-8.0), four_w));
        }
        let (erfc, gaussian) = erfc_and_gaussian(lanes, self.half_beta * distance2 * w);
        let force_over_r = match size_of::<T>() {
            4 => single_force(lanes, self.beta2 * distance2, [w * w2, self.eight_beta3]),
            _ => erfc.mul_add(w, self.gaussian_weight * gaussian) * w2,
        };
        (force_over_r, erfc.mul_sub(four_w, self.eight_c))
    }

    /// One of the smooth part's.
    #[inline(always)]
    fn polynomial(&self, terms: &[T], t: L::Vector) -> L::Vector {
        let terms = terms[..=self.model.smooth.degree as usize].iter().rev();
        in_two_chains(self.lanes, terms.map(|&term| term.into()), t)
    }

    /// A quarter of the force times r, and the energy.
    #[inline(always)]
    fn lennard_jones(
        &self,
        terms: Terms,
        (own, other): (&OwnParameters<T, L::Vector>, &QuadParameters<T>),
        (distance2, w): (L::Vector, L::Vector),
    ) -> (L::Vector, L::Vector) {
        let (lanes, model) = (self.lanes, self.model);
        let entry = |row: usize, j: usize| {
            types_of(own.types[row])[0] * model.constants.types as usize + types_of(other[TYPE][j])[0]
        };
        // A quarter of the pair's squared sigma, and of its epsilon.
        let [sigma2, epsilon] = if terms.dispersion == Dispersion::ByType {
            let [sigma2, epsilon] = look_up(lanes, |row, j| bytemuck::cast::<_, [T; 2]>(model.by_type[entry(row, j)]));
            [sigma2 * lanes.splat(0.25), epsilon * lanes.splat(0.25)]
        } else {
            let (sigma, epsilon) = (lanes.repeat(&other[SIGMA]), own.epsilon * lanes.repeat(&other[EPSILON]));
            let sum = own.sigma + sigma;
            [if terms.dispersion == Dispersion::Arithmetic { sum * sum } else { own.sigma * sigma }, epsilon]
        };
        let (s2, two, third) = (sigma2 * (w * w), lanes.splat(2.0), lanes.splat(1.0 / 3.0));
        let s = s2 * s2 * s2;
        let scaled = epsilon * s;
        let force = scaled.mul_sub(s, scaled);
        if terms.ending == Ending::WithList {
            let end2 = sigma2 * self.four_shift;
            let end = end2 * end2 * end2;
            return (force, (scaled * (s - two) - epsilon * end * (end - two)) * third);
        }
        let ends = if terms.dispersion == Dispersion::ByType {
            look_up(lanes, |row, j| bytemuck::cast::<_, [T; 4]>(model.ends[entry(row, j)]))
        } else {
            look_up(lanes, |_, _| bytemuck::cast::<_, [T; 4]>(model.ends[0]))
        };
        let z = distance2 * w * lanes.splat(0.5) * ends[1];
        let (force, energy) =
            self.end_early((terms.ending, ends), [sigma2, epsilon, z], force, scaled * (s - two) * third);
        let (is_beyond, zero) = (distance2.simd_ge(ends[0]), lanes.splat(0.0));
        (is_beyond.select(zero, force), is_beyond.select(zero, energy))
    }

    /// Shifts or switches those two. `z` is r over the cutoff.
    #[inline(always)]
    fn end_early(
        &self,
        (ending, [_, per_cutoff, width, per_width]): (Ending, [L::Vector; 4]),
        [sigma2, epsilon, z]: [L::Vector; 3],
        force: L::Vector,
        energy: L::Vector,
    ) -> (L::Vector, L::Vector) {
        let (lanes, one) = (self.lanes, self.lanes.splat(1.0));
        let (end2, x) = (
            sigma2 * per_cutoff * per_cutoff * lanes.splat(4.0),
            (z - one).mul_add(per_width, one).max(lanes.splat(0.0)),
        );
        let (end, x2) = (end2 * end2 * end2, x * x);
        let at_end = epsilon * end * (end - lanes.splat(2.0)) * lanes.splat(1.0 / 3.0);
        match ending {
            Ending::PotentialSwitch => {
                let kept = one - x2 * x * x.mul_add(x.mul_sub(lanes.splat(6.0), lanes.splat(15.0)), lanes.splat(10.0));
                let fall = x2 * (one - x) * (one - x) * lanes.splat(30.0 / 4.0);
                (force.mul_add(kept, energy * fall * z * per_width), energy * kept)
            }
            Ending::ForceSwitch => {
                let scaled = width * epsilon * end;
                let (m, n) = (scaled * (end - one), width * scaled * end.mul_sub(lanes.splat(13.0), lanes.splat(7.0)));
                let (a, b) = (m.mul_sub(lanes.splat(-3.0), n), m.mul_add(lanes.splat(2.0), n));
                let added = a * (one - x2 * x) * lanes.splat(4.0 / 3.0) + b * (one - x2 * x2);
                (force + b.mul_add(x, a) * x2 * z * per_width, energy + added - at_end)
            }
            _ => (force, if self.model.constants.shift > 0.0 { energy - at_end } else { energy }),
        }
    }
}
