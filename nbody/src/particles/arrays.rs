//! The arrays that sums read, in scaled units, and which of the input's entries fill them.

use nearkin_kernels::data::Resident;
use nearkin_kernels::source::{ConstPtr, Vec3};
use nearkin_kernels::{Buffer, Header, Real, Result, Values};
use nearkin_sfc::space::VECTOR_HEADER;

use crate::input::arrays::Input;
use crate::input::units::Units;
use crate::law::LAW_HEADER;

shared! {
    header DECLARED = "nearkin-nbody/particles/arrays.rs", [VECTOR_HEADER];

    /// The id of a target that is no particle.
    pub(crate) const NO_ID: u32 = u32::MAX;

    #[repr(align(16))]
    pub(crate) struct Body<T> {
        pub position: Vec3<T>,
        /// A separate point has none.
        pub mass: T,
    }

    /// [`ParticleArrays`], with null for one that is empty.
    pub(crate) struct ParticleArgs<T> {
        bodies: ConstPtr<Body<T>>,
        softenings: ConstPtr<T>,
        ids: ConstPtr<u32>,
        pub count: u64,
    }
}

pub(crate) const PARTICLES_HEADER: Header = header!("particles/particles.cuh", DECLARED, LAW_HEADER);

scratch! {
    /// Some particles or separate points, ready for summing.
    #[derive(Debug)]
    pub(crate) struct ParticleArrays<T> {
        pub bodies: Buffer<Body<T>>,
        /// Each softening as its law stores it, and zero for a separate point. Empty where one Plummer length serves.
        pub softenings: Buffer<T>,
        /// Each one's index in the input, or [`NO_ID`]. A source does not act on a target with its own id.
        pub ids: Buffer<u32>,
    }
}

/// The same in host memory.
#[derive(Clone, Copy)]
pub(crate) struct ParticleSlices<'a, T> {
    pub bodies: &'a [Body<T>],
    pub softenings: &'a [T],
    pub ids: &'a [u32],
}

impl<T: Real> ParticleArrays<T> {
    pub fn slices(&self) -> Result<ParticleSlices<'_, T>> {
        let Self { bodies, softenings, ids } = self;
        Ok(ParticleSlices { bodies: bodies.as_slice()?, softenings: softenings.as_slice()?, ids: ids.as_slice()? })
    }

    pub fn args(&self) -> ParticleArgs<T> {
        let (bodies, softenings) = (self.bodies.const_ptr(), self.softenings.ptr_or_null().into());
        ParticleArgs { bodies, softenings, ids: self.ids.const_ptr(), count: self.ids.len() as u64 }
    }
}

/// Which particles or points fill some [`ParticleArrays`]. Index `k` there holds member `order[k]`, and member `m` is
/// entry `selection[m]` of the input; without either, the two are the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Members<'a, T> {
    pub input: &'a Input<'a, T>,
    pub units: &'a Units,
    pub count: usize,
    pub are_points: bool,
    pub selection: Option<Values<'a, u32>>,
    pub order: Option<&'a Buffer<u32>>,
    /// The positions in that order, where they are at hand. Otherwise they are gathered from the input.
    pub ordered: Option<Resident<'a, T>>,
}

impl<'a, T: Real> Members<'a, T> {
    /// The array of the input that they are entries of.
    pub fn positions(&self) -> Resident<'a, T> {
        self.input.points.filter(|_| self.are_points).unwrap_or(self.input.positions)
    }
}
