//! Launches for `ingest.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, StridedPositions};
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, Zeroable, header, program};
use nearkin_octree::WALK_HEADER;
use nearkin_octree::layout::Point;
use nearkin_sfc::space::Lattice;

use super::fault::FAULT_CODES;
use super::points::{IngestInput, POINTS, PointSet, PointSetStatus};
use super::range::RANGE;
use super::space::Space;

pub(crate) const POINTS_HEADER: Header = header!("particles/points.cuh", WALK_HEADER, FAULT_CODES, POINTS, RANGE);

static INGEST: Program = program!("particles/ingest.cu", INGEST_ARGS);

shared! {
    header INGEST_ARGS = "nearkin-nbr-search/particles/gpu.rs", [POSITIONS_HEADER, POINTS_HEADER];

    /// The flags of [`IngestArgs`].
    const ARE_PARTICLES: u32 = 1;
    const QUANTIZE: u32 = 2;

    /// An [`IngestInput`], and the [`PointSet`] that it goes to. What is absent is null.
    struct IngestArgs<T> {
        positions: StridedPositions<T>,
        given_systems: ConstPtr<u32>,
        picks: ConstPtr<u32>,
        order: ConstPtr<u32>,
        lattices: ConstPtr<Lattice>,
        given: Ptr<Point<T>>,
        derived: Ptr<Point<T>>,
        wraps: Ptr<Vec3<i32>>,
        systems: Ptr<u32>,
        /// They start as zeros.
        system_sizes: Ptr<u32>,
        status: Ptr<PointSetStatus>,
        count: u32,
        first_pick: u32,
        system_count: u32,
        flags: u32,
    }
}

fn output_args<T: Real, const D: usize>(set: &PointSet<T, D>, space: &Space) -> IngestArgs<T> {
    IngestArgs {
        lattices: space.lattices.ptr_or_null().into(),
        given: set.given.ptr(),
        derived: set.derived.ptr(),
        wraps: set.wraps.ptr(),
        systems: set.systems.ptr_or_null(),
        status: set.status.ptr(),
        count: set.len() as u32,
        system_count: space.batch.unwrap_or(1).min(u32::MAX as usize) as u32,
        flags: QUANTIZE * u32::from(set.is_quantized),
        ..Zeroable::zeroed()
    }
}

/// # Safety
/// The kernel of this name takes these arguments, and may run a thread for each point.
unsafe fn launch<T: Real, const D: usize>(set: &PointSet<T, D>, kernel: &str, args: &[&dyn Arg]) -> Result<()> {
    let (entry, grid) = (format!("{kernel}<{}>", T::CUDA_NAME), Grid::per_item(set.len()));
    // SAFETY: the caller's promise.
    unsafe { set.given.device().launch(&INGEST, &entry, grid, args) }
}

/// # Safety
/// The point set's arrays and `system_sizes` are sized for `input` and `space`. Unless there is nothing to take,
/// there is a position and a system, and the input has systems for all positions if the space is a batch.
pub(crate) unsafe fn ingest<T: Real, const D: usize>(
    set: &mut PointSet<T, D>,
    input: &IngestInput<T>,
    space: &Space,
    system_sizes: Option<&mut Buffer<u32>>,
) -> Result<()> {
    set.status.reset()?;
    let outputs = output_args(set, space);
    let args = IngestArgs {
        positions: input.positions.raw(),
        given_systems: input.systems.map_or(ConstPtr::NULL, |systems| systems.const_ptr()),
        picks: input.picks.map_or(ConstPtr::NULL, |picks| picks.const_ptr()),
        order: input.order.map_or(ConstPtr::NULL, Buffer::const_ptr),
        system_sizes: system_sizes.map_or(Ptr::NULL, |sizes| sizes.ptr()),
        first_pick: input.first_pick as u32,
        flags: outputs.flags | (ARE_PARTICLES * u32::from(input.are_particles)),
        ..outputs
    };
    // SAFETY: the caller's promise; the kernel checks each pick and system before it uses it.
    unsafe { launch(set, "ingest", &[&args]) }
}

/// # Safety
/// The points were ingested on a GPU in `space`, and have room for what is derived.
pub(crate) unsafe fn derive_again<T: Real, const D: usize>(set: &mut PointSet<T, D>, space: &Space) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(set, "derive_again", &[&output_args(set, space)]) }
}

/// # Safety
/// The points have a tree, and there is a mark for each.
pub(crate) unsafe fn mark_mixed<T: Real, const D: usize>(set: &PointSet<T, D>, marks: &mut Buffer<T>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(set, "mark_mixed", &[&set.args(), marks]) }
}
