//! Forces, energies and the virial, pair by pair from the formulas in `forces/force_field.rs`.

use std::f64::consts::PI;

use nearkin_kernels::Real;

use super::pairs::{AtomPair, System, excluded_beyond_cutoff, pairs, row};
use crate::forces::force_field::{Coefficients, Coulomb, CoulombLaw, Energies, ForceField, LennardJones, Mixing};

/// An energy, and its derivative by the distance.
#[derive(Clone, Copy, Default)]
struct Term {
    energy: f64,
    slope: f64,
}

fn lennard_jones(term: &LennardJones, pair: &AtomPair, cutoff: f64) -> Term {
    if pair.is_excluded {
        return Term::default();
    }
    let ([i, j], r) = (pair.atoms.map(|atom| atom as usize), pair.distance);
    let [sigma, epsilon] = match term.coefficients {
        Coefficients::Mixed { rule, sigmas, epsilons } => {
            let sigma = match rule {
                Mixing::LorentzBerthelot => (sigmas[i] + sigmas[j]) / 2.0,
                Mixing::Geometric => (sigmas[i] * sigmas[j]).sqrt(),
            };
            [sigma, (epsilons[i] * epsilons[j]).sqrt()]
        }
        Coefficients::ByType { types, table } => table[types[i] as usize * table.len().isqrt() + types[j] as usize],
    };
    let energy_at = |r: f64| 4.0 * epsilon * ((sigma / r).powi(12) - (sigma / r).powi(6));
    Term {
        energy: energy_at(r) - if term.is_shifted { energy_at(cutoff) } else { 0.0 },
        slope: 4.0 * epsilon * (6.0 * (sigma / r).powi(6) - 12.0 * (sigma / r).powi(12)) / r,
    }
}

/// `law(r)`, or for an excluded pair `law(r) - 1 / r`.
fn law_at(law: CoulombLaw, r: f64, cutoff: f64, is_excluded: bool) -> Term {
    let (energy, slope) = match law {
        CoulombLaw::ReactionField { permittivity: e } => {
            let k = if e.is_finite() { (e - 1.0) / (2.0 * e + 1.0) } else { 0.5 } / cutoff.powi(3);
            let c = 1.0 / cutoff + k * cutoff * cutoff;
            if is_excluded {
                (k * r * r - c, 2.0 * k * r)
            } else {
                (1.0 / r + k * r * r - c, 2.0 * k * r - 1.0 / (r * r))
            }
        }
        // The formula's two terms cancel here, so take the parabola that it tends to.
        CoulombLaw::Ewald { beta } if is_excluded && beta * r < 1e-4 => {
            let at_zero = -2.0 * beta / PI.sqrt();
            (at_zero * (1.0 - (beta * r).powi(2) / 3.0), at_zero * -2.0 * beta * beta * r / 3.0)
        }
        CoulombLaw::Ewald { beta } => {
            let above = if is_excluded { -libm::erf(beta * r) } else { libm::erfc(beta * r) };
            (above / r, -2.0 * beta / PI.sqrt() * (-(beta * r).powi(2)).exp() / r - above / (r * r))
        }
    };
    Term { energy, slope }
}

fn coulomb(term: &Coulomb, pair: &AtomPair, cutoff: f64) -> Term {
    if pair.is_excluded && !term.has_excluded_terms {
        return Term::default();
    }
    let factor = term.constant * term.charges[pair.atoms[0] as usize] * term.charges[pair.atoms[1] as usize];
    let Term { energy, slope } = law_at(term.law, pair.distance, cutoff, pair.is_excluded);
    Term { energy: factor * energy, slope: factor * slope }
}

/// The force on the pair's atom i, and its Lennard-Jones and Coulomb energies.
fn interact(field: &ForceField, pair: &AtomPair, cutoff: f64) -> ([f64; 3], [f64; 2]) {
    let terms = [
        field.lennard_jones.map_or(Term::default(), |term| lennard_jones(&term, pair, cutoff)),
        field.coulomb.map_or(Term::default(), |term| coulomb(&term, pair, cutoff)),
    ];
    let slope = terms[0].slope + terms[1].slope;
    let force = if slope == 0.0 { [0.0; 3] } else { pair.vector.map(|x| slope * x / pair.distance) };
    (force, terms.map(|term| term.energy))
}

/// The pairs beyond the cutoff that have a term all the same.
fn beyond_cutoff<T: Real>(system: &System<T>, field: &ForceField) -> Vec<AtomPair> {
    let is_ewald = field.coulomb.is_some_and(|term| matches!(term.law, CoulombLaw::Ewald { .. }));
    if is_ewald { excluded_beyond_cutoff(system) } else { Vec::new() }
}

/// The force on one atom. It costs one [`row`], so it suits a sample of a large system.
pub fn force_on<T: Real>(system: &System<T>, field: &ForceField, atom: usize) -> [f64; 3] {
    let own: Vec<_> = system.exclusions.iter().copied().filter(|pair| pair.contains(&(atom as u32))).collect();
    let pairs = row(system, atom).into_iter().chain(beyond_cutoff(&System { exclusions: &own, ..*system }, field));
    let sign = |pair: &AtomPair| if pair.atoms[0] as usize == atom { 1.0 } else { -1.0 };
    let forces: Vec<_> = pairs.map(|pair| interact(field, &pair, system.cutoff).0.map(|x| x * sign(&pair))).collect();
    [0, 1, 2].map(|axis| forces.iter().map(|force| force[axis]).sum())
}

/// The force on each atom, the energies and the virial.
pub fn forces<T: Real>(system: &System<T>, field: &ForceField) -> (Vec<[f64; 3]>, Energies) {
    let (mut forces, mut energies) = (vec![[0.0; 3]; system.positions.len()], Energies::default());
    for pair in pairs(system).into_iter().chain(beyond_cutoff(system, field)) {
        let (force, [lennard_jones, coulomb]) = interact(field, &pair, system.cutoff);
        energies.lennard_jones += lennard_jones;
        *if pair.is_excluded { &mut energies.coulomb_excluded } else { &mut energies.coulomb_pairs } += coulomb;
        for a in 0..3 {
            forces[pair.atoms[0] as usize][a] += force[a];
            forces[pair.atoms[1] as usize][a] -= force[a];
            (0..3).for_each(|b| energies.virial[a][b] -= pair.vector[a] * force[b]);
        }
    }
    if let Some(term) = field.coulomb.filter(|term| term.has_excluded_terms) {
        let at_zero = law_at(term.law, 0.0, system.cutoff, true).energy;
        energies.coulomb_self = term.charges.iter().map(|q| term.constant * q * q * at_zero / 2.0).sum();
    }
    (forces, energies)
}
