//! What a run should conserve.

use nearkin_kernels::{Cause, Result};

/// Kinetic energy, potential energy, momentum and angular momentum.
pub(super) type Sums = [f64; 8];

pub(super) fn add(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|k| a[k] + b[k])
}

/// Sums over all particles at one time, taken in float64 and in a fixed order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    kinetic_energy: f64,
    potential_energy: f64,
    momentum: [f64; 3],
    angular_momentum: [f64; 3],
}

impl Totals {
    pub(super) fn from_parts(parts: Vec<Sums>) -> Result<Self> {
        let sums = parts.into_iter().fold([0.0; 8], add);
        if !sums.iter().all(|sum| sum.is_finite()) {
            let message = "the total energy or momentum is too large for float64; use other units";
            return Err(Cause::Precision.error("self", message));
        }
        let [kinetic_energy, potential_energy, px, py, pz, lx, ly, lz] = sums;
        Ok(Self { kinetic_energy, potential_energy, momentum: [px, py, pz], angular_momentum: [lx, ly, lz] })
    }

    /// Half the sum of mass times speed squared.
    pub fn kinetic_energy(&self) -> f64 {
        self.kinetic_energy
    }

    /// Half the sum of mass times potential. It is as accurate as the potentials are.
    pub fn potential_energy(&self) -> f64 {
        self.potential_energy
    }

    /// Kinetic plus potential energy.
    pub fn energy(&self) -> f64 {
        self.kinetic_energy + self.potential_energy
    }

    /// The sum of mass times velocity.
    pub fn momentum(&self) -> [f64; 3] {
        self.momentum
    }

    /// The angular momentum about the origin.
    pub fn angular_momentum(&self) -> [f64; 3] {
        self.angular_momentum
    }
}
