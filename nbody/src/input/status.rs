//! What one pass over the input finds.

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::source::{Vec3, shared};
use nearkin_sfc::space::VECTOR_HEADER;

shared! {
    pub(crate) header STATUS_HEADER = "nearkin/nbody/input/status.rs", [VECTOR_HEADER];

    /// A kernel reduces it in the type of the input, and hands it to the host in float64.
    pub(crate) struct InputStatus<T> {
        /// The box around the particles and any separate points.
        pub lo: Vec3<T>,
        pub hi: Vec3<T>,
        pub largest_mass: T,
        /// Of the softenings for each particle.
        pub largest_softening: T,
        pub least_softening: T,
        /// The least mass, softening and absolute coordinate that are not zero.
        pub finest_mass: T,
        pub finest_softening: T,
        pub finest_coordinate: T,
        /// The particles whose mass is not zero.
        pub sources: u64,
        pub particle_fault: FaultSlot,
        pub target_fault: FaultSlot,
    }
}

impl InputStatus<f64> {
    pub const EMPTY: Self = Self {
        lo: [f64::INFINITY; 3],
        hi: [f64::NEG_INFINITY; 3],
        largest_mass: 0.0,
        largest_softening: 0.0,
        least_softening: f64::INFINITY,
        finest_mass: f64::INFINITY,
        finest_softening: f64::INFINITY,
        finest_coordinate: f64::INFINITY,
        sources: 0,
        particle_fault: FaultSlot::EMPTY,
        target_fault: FaultSlot::EMPTY,
    };

    /// The longest edge of the box, or the largest softening if that is more. `softening` is the length for all.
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
            finest_mass: self.finest_mass.min(other.finest_mass),
            finest_softening: self.finest_softening.min(other.finest_softening),
            finest_coordinate: self.finest_coordinate.min(other.finest_coordinate),
            sources: self.sources + other.sources,
            particle_fault: self.particle_fault.min(other.particle_fault),
            target_fault: self.target_fault.min(other.target_fault),
        }
    }
}
