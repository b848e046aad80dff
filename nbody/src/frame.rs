//! The units that sums are done in, so that any units of the caller work.
//!
//! Lengths and masses are scaled by powers of two, and the origin moves only where that is exact, so nothing is
//! rounded. The particles then span under 2^[`SPAN`] and weigh at most 1 together, which keeps the high powers of a
//! series inside the range of float32.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::NO_FAULT;

pub(crate) const SPAN: i32 = 18;

/// What one pass over the input finds. Mirrors `scene.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Survey {
    /// The box around the particles and any separate points.
    pub lo: [f64; 3],
    pub hi: [f64; 3],
    pub largest_mass: f64,
    /// Of the softenings for each particle.
    pub largest_softening: f64,
    pub least_softening: f64,
    /// The least mass, softening and absolute coordinate that are not zero.
    pub finest: [f64; 3],
    /// The particles whose mass is not zero.
    pub sources: u64,
    /// Fault slots.
    pub particle_fault: u64,
    pub target_fault: u64,
}

impl Survey {
    pub const EMPTY: Self = Self {
        lo: [f64::INFINITY; 3],
        hi: [f64::NEG_INFINITY; 3],
        largest_mass: 0.0,
        largest_softening: 0.0,
        least_softening: f64::INFINITY,
        finest: [f64::INFINITY; 3],
        sources: 0,
        particle_fault: NO_FAULT,
        target_fault: NO_FAULT,
    };

    /// The longest side of the box, or the largest softening if that is more. `softening` is the length for all.
    pub fn size(&self, softening: f64) -> f64 {
        (0..3).map(|axis| self.hi[axis] - self.lo[axis]).fold(softening.max(self.largest_softening), f64::max)
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            lo: std::array::from_fn(|axis| self.lo[axis].min(other.lo[axis])),
            hi: std::array::from_fn(|axis| self.hi[axis].max(other.hi[axis])),
            largest_mass: self.largest_mass.max(other.largest_mass),
            largest_softening: self.largest_softening.max(other.largest_softening),
            least_softening: self.least_softening.min(other.least_softening),
            finest: std::array::from_fn(|k| self.finest[k].min(other.finest[k])),
            sources: self.sources + other.sources,
            particle_fault: self.particle_fault.min(other.particle_fault),
            target_fault: self.target_fault.min(other.target_fault),
        }
    }
}

/// From the caller's units to ours and back. Mirrors `scene.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Frame {
    /// A position becomes `(position - origin) * length_scale`.
    pub origin: [f64; 3],
    pub length_scale: f64,
    pub mass_scale: f64,
    /// The square of the softening for all, in our units.
    pub softening2: f64,
    /// A sum times these two, in turn, is in the caller's units. One factor alone might overflow.
    pub to_acceleration: [f64; 2],
    pub to_potential: [f64; 2],
}

/// Two to a power, which is clamped so that both it and its inverse are normal.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1022) + 1023) as u64) << 52)
}

/// The least `e` with `value < 2^e`, but at least -1000. Infinity counts as the sum of two finite values.
fn exponent_above(value: f64) -> i32 {
    ((value.to_bits() >> 52 & 0x7ff) as i32 - 1022).max(-1000)
}

impl Frame {
    /// The frame for a survey that found sources and no fault.
    pub fn new(survey: &Survey, softening: f64, constant: f64) -> Self {
        let Survey { lo, hi, .. } = *survey;
        // The difference of two numbers within a factor of two is exact (Sterbenz).
        let origin = std::array::from_fn(|axis| match (lo[axis], hi[axis]) {
            (lo, hi) if lo > 0.0 && hi <= 2.0 * lo => lo,
            (lo, hi) if hi < 0.0 && lo >= 2.0 * hi => hi,
            _ => 0.0,
        });
        let length = SPAN - exponent_above(survey.size(softening));
        let mass = (-exponent_above(survey.largest_mass) - exponent_above(survey.sources as f64)).max(-1022);
        let constant_exponent = exponent_above(constant).min(1020);
        let factors = |exponent: i32| {
            let half = (exponent + constant_exponent) / 2;
            let mantissa = constant * power_of_two(-constant_exponent);
            [mantissa * power_of_two(half), power_of_two(exponent + constant_exponent - half)]
        };
        Self {
            origin,
            length_scale: power_of_two(length),
            mass_scale: power_of_two(mass),
            softening2: (softening * power_of_two(length)).powi(2),
            to_acceleration: factors(2 * length - mass),
            to_potential: factors(length - mass),
        }
    }
}
