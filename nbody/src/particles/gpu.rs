//! The launches of `particles/particles.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, StridedPositions};
use nearkin_kernels::source::ConstPtr;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result, Zeroable};

use super::arrays::{Members, PARTICLES_HEADER, ParticleArrays};
use crate::input::gpu::{INPUT_HEADER, InputArgs};
use crate::input::units::UNITS_HEADER;

shared! {
    header DECLARED = "nearkin-nbody/particles/gpu.rs", [POSITIONS_HEADER];

    /// The most classes of softening.
    pub(crate) const MOST_CLASSES: usize = 64;

    /// The edges between classes. They ascend, and end in at least one infinity.
    struct ClassEdges {
        values: [f64; MOST_CLASSES],
    }

    /// [`Members`]. What they lack is null or empty.
    struct MemberArgs<T> {
        count: u64,
        are_points: u64,
        selection: ConstPtr<u32>,
        order: ConstPtr<u32>,
        ordered: StridedPositions<T>,
    }
}

static PARTICLES: Program = program!("particles/particles.cu", DECLARED, PARTICLES_HEADER, INPUT_HEADER, UNITS_HEADER);

pub(super) fn copy_scaled<T: Real>(members: &Members<T>, out: &mut ParticleArrays<T>) -> Result<()> {
    let ParticleArrays { bodies, softenings, ids } = out;
    let member_args = MemberArgs {
        count: members.count as u64,
        are_points: members.are_points.into(),
        selection: members.selection.map_or(ConstPtr::NULL, |selection| selection.const_ptr()),
        order: members.order.map_or(ConstPtr::NULL, Buffer::const_ptr),
        ordered: members.ordered.map_or(Zeroable::zeroed(), |ordered| ordered.raw()),
    };
    let (entry, grid) = (format!("copy_scaled<{}>", T::CUDA_NAME), Grid::per_item(members.count));
    let args: &[&dyn Arg] =
        &[&InputArgs::new(members.input), members.units, &member_args, bodies, &softenings.ptr_or_null(), ids];
    // SAFETY: every index was found in range, an order is a permutation of the members, and the arrays are sized.
    unsafe { bodies.device().launch(&PARTICLES, &entry, grid, args) }
}

pub(super) fn classify<T: Real>(softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()> {
    assert_eq!(softenings.len(), out.len());
    let mut padded = ClassEdges { values: [f64::INFINITY; MOST_CLASSES] };
    padded.values[..edges.len()].copy_from_slice(edges);
    let (entry, grid) = (format!("classify<{}>", T::CUDA_NAME), Grid::per_item(out.len()));
    // SAFETY: there is a class for each softening.
    unsafe { softenings.device().launch(&PARTICLES, &entry, grid, &[softenings, &(out.len() as u64), &padded, out]) }
}
