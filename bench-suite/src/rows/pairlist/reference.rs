//! Forces and energies of water in float64, over the neighbors that the search's oracle finds.

use std::f64::consts::FRAC_2_SQRT_PI;

use anyhow::{Result, ensure};
use nearkin_nbr_search::oracle::Neighbor;
use nearkin_pairlist::{Energies, Real};
use rayon::prelude::*;

use super::physics::{CHARGES, COULOMB, CUTOFF, EPSILON, EWALD_BETA, FIELD_C, FIELD_K, Field, SIGMA};
use super::water::Water;
use crate::inputs::sample;
use crate::rows::search::expected::Expected;
use crate::rows::search::input::SearchInput;

const SAMPLE: usize = 256;
/// A pair's force may be off by this many times the precision's epsilon, relative to its size.
const ROUNDINGS: f64 = 32.0;
/// A total may be off by this much, relative to the sum of its terms' sizes. It covers the rounding of positions to
/// float32, which differs between the copies of a cube.
const TOTAL_ERROR: f64 = 1e-5;

pub struct Reference<'a, T> {
    water: &'a Water,
    field: Field,
    input: SearchInput<T>,
    /// How far rounding may move a pair's vector.
    blur: f64,
}

/// What one pair does.
struct Term {
    is_excluded: bool,
    lennard_jones: f64,
    coulomb: f64,
    /// The force that parts the atoms.
    push: f64,
    /// The sum of the sizes of its parts.
    size: f64,
    /// A bound on how fast the force changes with the pair's vector.
    slope: f64,
}

impl<'a, T: Real> Reference<'a, T> {
    pub fn new(water: &'a Water, field: Field, positions: Vec<[T; 3]>) -> Self {
        let extent = positions.as_flattened().iter().fold(CUTOFF, |most, &x| most.max(x.into().abs()));
        let blur = 2.0 * T::epsilon().into() * extent;
        Self { water, field, input: SearchInput::new(positions, water.domain, CUTOFF + blur), blur }
    }

    fn term(&self, atom: usize, pair: &Neighbor<3>) -> Term {
        let (atoms, r) = ([atom, pair.index as usize], pair.distance);
        let (kinds, is_excluded) = (atoms.map(|atom| self.water.kind(atom)), self.water.excludes(atoms, r));
        let sixth = if kinds == [0, 0] { (SIGMA / r).powi(6) } else { 0.0 };
        let [repulsion, attraction] = [48.0 * sixth * sixth, 24.0 * sixth].map(|part| EPSILON * part / r);

        // Each law is 1 / r plus a smooth part, which is all that an excluded pair has.
        let (smooth, smooth_push) = if self.field == Field::Ewald {
            let (x, erf) = (EWALD_BETA * r, libm::erf(EWALD_BETA * r));
            (-erf / r, (FRAC_2_SQRT_PI * x * (-x * x).exp() - erf) / (r * r))
        } else {
            (FIELD_K * r * r - FIELD_C, -2.0 * FIELD_K * r)
        };
        let bare = if is_excluded { 0.0 } else { 1.0 / r };
        let charges = COULOMB * CHARGES[kinds[0]] * CHARGES[kinds[1]];
        let coulomb_size = charges.abs() * (bare / r + smooth_push.abs());
        Term {
            is_excluded,
            lennard_jones: 4.0 * EPSILON * (sixth * sixth - sixth),
            coulomb: charges * (bare + smooth),
            push: repulsion - attraction + charges * (bare / r + smooth_push),
            size: repulsion + attraction + coulomb_size,
            slope: (13.0 * repulsion + 7.0 * attraction + 2.0 * coulomb_size) / r,
        }
    }

    /// Fails unless a sample of `forces` is right, to within what rounding can do.
    pub fn check_forces(&self, forces: &[[T; 3]]) -> Result<()> {
        let atoms = self.input.points.len();
        ensure!(forces.len() == atoms, "there are {} forces for {atoms} atoms", forces.len());
        let oracle = Expected::new(&self.input);
        sample(atoms, SAMPLE).into_par_iter().with_max_len(1).try_for_each(|atom| {
            let (mut expected, mut allowed) = ([0.0; 3], 0.0);
            for pair in oracle.neighbors(atom) {
                let term = self.term(atom, &pair);
                if pair.distance < CUTOFF {
                    (0..3).for_each(|k| expected[k] -= term.push * pair.vector[k] / pair.distance);
                }
                let at_cutoff = if pair.distance > CUTOFF - self.blur { term.push.abs() } else { 0.0 };
                allowed += ROUNDINGS * T::epsilon().into() * term.size + self.blur * term.slope + at_cutoff;
            }
            let found: [f64; 3] = forces[atom].map(Into::into);
            ensure!(
                (0..3).all(|k| (found[k] - expected[k]).abs() <= allowed),
                "the force on atom {atom} is {found:?} where the reference has {expected:?}, give or take {allowed:.1e}"
            );
            Ok(())
        })
    }

    /// Fails unless the pairs' energies and the virial are right. Molecules have not moved, so one cube stands for all.
    pub fn check_energies(&self, found: &Energies) -> Result<()> {
        let (water, copies) = self.water.cube();
        let cube = Reference::<T>::new(&water, self.field, water.positions());
        let oracle = Expected::new(&cube.input);
        // Each total, in the order of `named`, with the sum of its terms' sizes.
        let totals_of = |atom: usize| {
            let mut totals = [[0.0; 2]; 12];
            for pair in oracle.neighbors(atom).iter().filter(|pair| pair.distance < CUTOFF) {
                let term = cube.term(atom, pair);
                let coulomb = if term.is_excluded { [0.0, term.coulomb] } else { [term.coulomb, 0.0] };
                let virial = (0..9).map(|k| term.push * pair.vector[k / 3] * pair.vector[k % 3] / pair.distance);
                for ([sum, size], value) in
                    totals.iter_mut().zip([term.lennard_jones].into_iter().chain(coulomb).chain(virial))
                {
                    (*sum, *size) = (*sum + value, *size + value.abs());
                }
            }
            totals
        };
        let by_atom: Vec<_> = (0..water.sites.len()).into_par_iter().map(totals_of).collect();
        let energies = [
            ("the Lennard-Jones energy", found.lennard_jones),
            ("the Coulomb energy", found.coulomb_pairs),
            ("the energy of excluded pairs", found.coulomb_excluded),
        ];
        let named =
            energies.into_iter().chain(found.virial.as_flattened().iter().map(|&x| ("a part of the virial", x)));
        for (index, (name, found)) in named.enumerate() {
            // Each pair is met from both sides.
            let [expected, size] =
                [0, 1].map(|k| 0.5 * copies as f64 * by_atom.iter().map(|totals| totals[index][k]).sum::<f64>());
            ensure!(
                (found - expected).abs() <= TOTAL_ERROR * size,
                "{name} is {found} where the reference has {expected}"
            );
        }
        Ok(())
    }
}
