//! Moving water: rigid molecules that fly and spin at 300 K, through each other if need be. Times are in ps.

use std::array::from_fn;

use nearkin_testkit::Rng;
use rayon::prelude::*;

use super::molecule::{MASS, MOMENTS, Molecule, Vector, cross, dot, unit};
use super::water::{Water, rounded_sites};

const TIME_STEP: f64 = 0.002;
/// Boltzmann's constant times 300 K, in kJ/mol.
const THERMAL_ENERGY: f64 = 0.008_314_462_618 * 300.0;
const REDRAW_EVERY: usize = 50;

/// A molecule, and what one step does to it.
struct Flight {
    molecule: Molecule,
    stride: Vector,
    axis: Vector,
    sin_cos: (f64, f64),
}

impl Flight {
    fn draw(molecule: Molecule, rng: &mut Rng) -> Self {
        let mut per_step = |inertia: f64| rng.normal() * (THERMAL_ENERGY / inertia).sqrt() * TIME_STEP;
        let (stride, angles, axes) = (from_fn(|_| per_step(MASS)), MOMENTS.map(per_step), molecule.axes());
        let turn = from_fn(|k| dot(angles, axes.map(|axis| axis[k])));
        Self { molecule, stride, axis: unit(turn), sin_cos: libm::sincos(dot(turn, turn).sqrt()) }
    }

    fn advance(&mut self) {
        let Self { molecule, stride, axis, sin_cos: (sin, cos) } = *self;
        let turn = |vector: Vector| {
            let (sideways, along) = (cross(axis, vector), dot(axis, vector) * (1.0 - cos));
            from_fn(|k| vector[k] * cos + sideways[k] * sin + axis[k] * along)
        };
        let center = from_fn(|k| molecule.center[k] + stride[k]);
        self.molecule = Molecule { center, directions: molecule.directions.map(turn) };
    }
}

pub struct Motion<'a> {
    water: &'a Water,
    flights: Vec<Flight>,
    steps: usize,
    by_molecule: Vec<[[f32; 3]; 3]>,
    positions: Vec<[f32; 3]>,
}

impl<'a> Motion<'a> {
    pub fn new(water: &'a Water) -> Self {
        let at_rest = |&molecule| Flight { molecule, stride: [0.0; 3], axis: [0.0; 3], sin_cos: (0.0, 1.0) };
        let flights = water.molecules.par_iter().map(at_rest).collect();
        Self { water, flights, steps: 0, by_molecule: Vec::new(), positions: Vec::new() }
    }

    /// The positions after `steps` more steps. They are never wrapped.
    pub fn advance(&mut self, steps: usize) -> &[[f32; 3]] {
        let range = self.steps..self.steps + steps;
        let fly = |(index, flight): (usize, &mut Flight)| {
            for step in range.clone() {
                if step.is_multiple_of(REDRAW_EVERY) {
                    let seed = Rng::new((step as u64) << 32 | index as u64).next_u64();
                    *flight = Flight::draw(flight.molecule, &mut Rng::new(seed));
                }
                flight.advance();
            }
            rounded_sites(&flight.molecule)
        };
        self.flights.par_iter_mut().enumerate().map(fly).collect_into_vec(&mut self.by_molecule);
        self.water.scatter(&self.by_molecule, &mut self.positions);
        self.steps = range.end;
        &self.positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Inputs;
    use crate::rows::pairlist::water;

    #[test]
    fn molecules_stay_rigid_and_have_the_kinetic_energy_of_300_kelvin() {
        let water = water::bulk(&mut Inputs::default(), 1500);
        let mut motion = Motion::new(&water);
        let (before, after) = (motion.advance(70).to_vec(), motion.advance(1));
        let distance = |a, b| water.domain.distance::<f32>(a, b, [0; 3]);
        for &[oxygen, hydrogen, _] in &water.atoms {
            assert!((distance(after[oxygen as usize], after[hydrogen as usize]) - 0.1).abs() < 1e-6);
        }
        let speed = |atom: usize| distance(before[atom], after[atom]) / TIME_STEP;
        let energy: f64 = (0..1500).map(|atom| 0.5 * [15.9994, 1.008][water.kind(atom)] * speed(atom).powi(2)).sum();
        // Six degrees of freedom for each molecule.
        let kelvin = energy / (3.0 * 500.0 * 0.008_314);
        assert!((275.0..325.0).contains(&kelvin), "{kelvin}");
    }
}
