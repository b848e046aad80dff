//! The radii and the force fields of the water rows, in nm, kJ/mol and elementary charges.

use anyhow::Result;
use nearkin_pairlist::{Coulomb, ForceField, LennardJones, Mixing, PairList, Real};

use super::water::Water;

pub const CUTOFF: f64 = 1.0;
pub const INNER: f64 = 1.05;
pub const OUTER: f64 = 1.2;

/// SPC/E's, by [kind](Water::kind).
pub const CHARGES: [f64; 2] = [-0.8476, 0.4238];
/// Between oxygens. Hydrogens have no Lennard-Jones term.
pub const SIGMA: f64 = 0.316_557;
pub const EPSILON: f64 = 0.650_194;
pub const COULOMB: f64 = 138.935_457_644_381_98;
/// The reaction field's `k` and `c`, with a conductor beyond the cutoff.
pub const FIELD_K: f64 = 0.5 / (CUTOFF * CUTOFF * CUTOFF);
pub const FIELD_C: f64 = 1.5 / CUTOFF;
/// Leaves 1e-5 of the potential at the cutoff.
pub const EWALD_BETA: f64 = 3.123_41;

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// Lennard-Jones by a mixing rule, and a reaction field.
    Mixed,
    /// The same, with Lennard-Jones from a table of types.
    Table,
    /// Lennard-Jones by a mixing rule, and the real-space part of an Ewald sum.
    Ewald,
}

impl Field {
    pub fn set<T: Real>(self, water: &Water, list: &mut PairList<T>) -> Result<()> {
        let types: Vec<u32> = (0..water.sites.len()).map(|atom| water.kind(atom) as u32).collect();
        let by_atom = |values: [f64; 2]| types.iter().map(|&kind| values[kind as usize]).collect::<Vec<_>>();
        let [charges, sigmas, epsilons] = [CHARGES, [SIGMA, 0.0], [EPSILON, 0.0]].map(by_atom);
        let lennard_jones = match self {
            Self::Table => LennardJones::by_type(&types, &[[SIGMA, EPSILON], [0.0; 2], [0.0; 2], [0.0; 2]]),
            Self::Mixed | Self::Ewald => LennardJones::mixed(Mixing::LorentzBerthelot, &sigmas, &epsilons),
        };
        let coulomb = match self {
            Self::Ewald => Coulomb::ewald(&charges, COULOMB, EWALD_BETA),
            Self::Mixed | Self::Table => Coulomb::reaction_field(&charges, COULOMB, f64::INFINITY),
        };
        Ok(list.set_force_field(&ForceField::new().lennard_jones(lennard_jones).coulomb(coulomb))?)
    }
}
