//! The force and the energies of a vector of pairs. `model.rs` gives the formulas.
//!
//! They are written in `w = 2 / r`, which is cheaper to refine than `1 / r`. To make up for that, every sigma is
//! halved, and the cluster's atom brings an eighth of its charge and a quarter of its epsilon.

use std::f64::consts::FRAC_2_SQRT_PI;

use fearless_simd::prelude::*;

use super::ewald::erfc_and_gaussian;
use super::parameters::{CHARGE, EPSILON, HostModel, SIGMA, TYPE, Terms, type_of};
use crate::forces::model::{Dispersion, Electrostatics, QuadParameters, TableEntry};
use crate::state::layout::{CLUSTER, QUAD};
use crate::tiles::cpu::simd::{TileLanes, TileScalar};

/// The parameters of a vector of a cluster's atoms.
#[derive(Clone, Copy)]
pub(super) struct OwnParameters<V> {
    pub charge: V,
    pub sigma: V,
    pub epsilon: V,
    /// Where each row's type starts in the table.
    pub table_rows: [usize; CLUSTER / 2],
}

pub(super) const CHARGE_SHARE: f64 = 0.125;
pub(super) const EPSILON_SHARE: f64 = 0.25;

pub(super) struct Interaction<V> {
    pub force_over_r: V,
    pub lennard_jones: V,
    pub coulomb: V,
}

/// A model's constants, as vectors.
#[derive(Clone, Copy)]
pub(super) struct ForceLaws<'a, T: TileScalar, L: TileLanes<T>> {
    lanes: L,
    table: &'a [TableEntry<T>],
    four_shift: L::Vector,
    minus_sixteen_k: L::Vector,
    eight_c: L::Vector,
    half_beta: L::Vector,
    gaussian_weight: L::Vector,
}

impl<'a, T: TileScalar, L: TileLanes<T>> ForceLaws<'a, T, L> {
    #[inline(always)]
    pub fn new(lanes: L, model: &HostModel<'a, T>) -> Self {
        let constants = &model.constants;
        Self {
            lanes,
            table: model.table,
            four_shift: lanes.splat(4.0 * constants.shift),
            minus_sixteen_k: lanes.splat(-16.0 * constants.k),
            eight_c: lanes.splat(8.0 * constants.c),
            half_beta: lanes.splat(0.5 * constants.beta),
            gaussian_weight: lanes.splat(2.0 * FRAC_2_SQRT_PI * constants.beta),
        }
    }

    /// Once it is inlined, whatever the caller does not use is not computed.
    #[inline(always)]
    pub fn between(
        &self,
        terms: Terms,
        (own, other): (&OwnParameters<L::Vector>, &QuadParameters<T>),
        (distance2, w): (L::Vector, L::Vector),
    ) -> Interaction<L::Vector> {
        let (zero, w2) = (self.lanes.splat(0.0), w * w);
        let mut sum = Interaction { force_over_r: zero, lennard_jones: zero, coulomb: zero };
        if terms.electrostatics != Electrostatics::None {
            let charges = own.charge * self.lanes.repeat(&other[CHARGE]);
            let (force_over_r, energy) = self.coulomb(terms.electrostatics, distance2, w, w2);
            (sum.force_over_r, sum.coulomb) = (charges * force_over_r, charges * energy);
        }
        if terms.dispersion != Dispersion::None {
            let (sigma2, epsilon) = self.mix(terms.dispersion, own, other);
            let (s2, end2) = (sigma2 * w2, sigma2 * self.four_shift);
            let (s, end, two) = (s2 * s2 * s2, end2 * end2 * end2, self.lanes.splat(2.0));
            let scaled = epsilon * s;
            sum.force_over_r = scaled.mul_sub(s, scaled).mul_add(w2, sum.force_over_r);
            sum.lennard_jones = (scaled * (s - two) - epsilon * end * (end - two)) * self.lanes.splat(1.0 / 3.0);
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
        let four_w = w * self.lanes.splat(4.0);
        if kind == Electrostatics::ReactionField {
            let energy = (self.minus_sixteen_k * self.lanes.splat(-0.5)).mul_add(distance2, four_w - self.eight_c);
            return (w.mul_add(w2, self.minus_sixteen_k), energy);
        }
        let (erfc, gaussian) = erfc_and_gaussian(self.lanes, self.half_beta * distance2 * w);
        (erfc.mul_add(w, self.gaussian_weight * gaussian) * w2, erfc * four_w)
    }

    /// A quarter of the pair's squared sigma, and of its epsilon.
    #[inline(always)]
    fn mix(
        &self,
        kind: Dispersion,
        own: &OwnParameters<L::Vector>,
        other: &QuadParameters<T>,
    ) -> (L::Vector, L::Vector) {
        let lanes = self.lanes;
        if kind == Dispersion::Table {
            let (mut sigmas2, mut epsilons) = ([[T::zero(); QUAD]; CLUSTER / 2], [[T::zero(); QUAD]; CLUSTER / 2]);
            for row in 0..L::ROWS {
                for j in 0..QUAD {
                    let entry = self.table[own.table_rows[row] + type_of(other[TYPE][j])];
                    (sigmas2[row][j], epsilons[row][j]) = (entry.sigma2, entry.epsilon);
                }
            }
            return (lanes.load(&sigmas2, 0) * lanes.splat(0.25), lanes.load(&epsilons, 0) * lanes.splat(0.25));
        }
        let (sigma, epsilon) = (lanes.repeat(&other[SIGMA]), own.epsilon * lanes.repeat(&other[EPSILON]));
        let sum = own.sigma + sigma;
        (if kind == Dispersion::Arithmetic { sum * sum } else { own.sigma * sigma }, epsilon)
    }
}
