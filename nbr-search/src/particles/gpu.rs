//! Launches for `ingest.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, StridedPositions};
use nearkin_kernels::source::{ConstPtr, Ptr, Vec3, shared};
use nearkin_kernels::{Arg, Buffer, Grid, Header, Program, Real, Result, Zeroable, header, program};
use nearkin_octree::WALK_HEADER;
use nearkin_octree::layout::Point;
use nearkin_sfc::space::{Lattice, REDUCE_HEADER};
use nearkin_warp_prims::headers::GRID_HEADER;

use super::cells::{CELLS, CellArgs};
use super::fault::FAULT_CODES;
use super::points::{Fractions, IngestInput, POINTS, PointSet, PointSetStatus, Span, Update};
use super::range::RANGE;
use super::space::Space;

pub(crate) const POINTS_HEADER: Header =
    header!("particles/points.cuh", WALK_HEADER, CELLS, FAULT_CODES, POINTS, RANGE);

static INGEST: Program = program!("particles/ingest.cu", INGEST_ARGS, header!("particles/cells.cuh", REDUCE_HEADER));

/// With more blocks, counting those that have finished would cost more than another launch.
const MOST_ARRIVING_BLOCKS: usize = 1024;
/// With more, each would not make its own lattice of a cell, since they would not all run at once.
const MOST_BLOCKS_WITH_CELL: usize = 256;
/// The work on a cell is long and serial, so the threads are spread over many multiprocessors.
const CELL_THREADS: u32 = 32;

shared! {
    header INGEST_ARGS = "nearkin-nbr-search/particles/gpu.rs", [POSITIONS_HEADER, POINTS_HEADER, GRID_HEADER];

    /// An [`IngestInput`], and the [`PointSet`] that it goes to. What is absent is null.
    struct IngestArgs<T> {
        positions: StridedPositions<T>,
        given_systems: ConstPtr<u32>,
        picks: ConstPtr<u32>,
        order: ConstPtr<u32>,
        lattices: ConstPtr<Lattice>,
        cells: CellArgs,
        given: Ptr<Point<T>>,
        derived: Ptr<Point<T>>,
        wraps: Ptr<Vec3<i32>>,
        systems: Ptr<u32>,
        fractions: Ptr<Fractions>,
        packed: Ptr<u32>,
        spans: Ptr<Span>,
        open_spans: Ptr<Span>,
        status: Ptr<PointSetStatus>,
        open_status: Ptr<PointSetStatus>,
        arrivals: Ptr<u32>,
        search_status: Ptr<u64>,
        search_status_words: u32,
        packed_len: u32,
        count: u32,
        first_pick: u32,
        system_count: u32,
        are_particles: u32,
    }
}

fn output_args<T: Real, const D: usize>(set: &PointSet<T, D>, space: &Space) -> IngestArgs<T> {
    IngestArgs {
        lattices: space.lattices.ptr_or_null().into(),
        given: set.given.ptr(),
        derived: set.derived.ptr(),
        wraps: set.wraps.ptr(),
        systems: set.systems.ptr_or_null(),
        fractions: set.fractions.ptr_or_null(),
        packed: set.packed.ptr(),
        packed_len: set.packed.len() as u32,
        count: set.len() as u32,
        system_count: space.batch.unwrap_or(1).min(u32::MAX as usize) as u32,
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
/// The point set's arrays are sized for `input` and `space`, and the words of `update` are valid. Unless there is nothing to take,
/// there is a position and a system, and the input has systems for all positions if the space is a batch.
pub(crate) unsafe fn ingest<T: Real, const D: usize>(
    set: &mut PointSet<T, D>,
    input: &IngestInput<T>,
    space: &Space,
    update: Option<Update>,
) -> Result<()> {
    let spans = update.as_ref().and(space.batch).unwrap_or(0);
    set.spans.resize_for_overwrite(spans)?;
    if set.open_spans.len() < spans {
        set.open_spans.resize_filled(spans.next_power_of_two(), 0xff)?;
    }
    if set.arrivals.is_empty() {
        set.arrivals.resize_filled(1, 0)?;
    }
    let cells = update.as_ref().and_then(|update| update.cells).unwrap_or(Zeroable::zeroed());
    let (search_status, search_status_words) = update.map_or((Ptr::NULL, 0), |update| update.search_status);
    let grid = Grid::per_item(set.len().max(1));
    let closes_itself = grid.blocks() <= MOST_ARRIVING_BLOCKS;
    let args = IngestArgs {
        positions: input.positions.raw(),
        given_systems: input.systems.map_or(ConstPtr::NULL, |systems| systems.const_ptr()),
        picks: input.picks.map_or(ConstPtr::NULL, |picks| picks.const_ptr()),
        order: input.order.map_or(ConstPtr::NULL, Buffer::const_ptr),
        cells,
        spans: set.spans.ptr_or_null(),
        open_spans: set.open_spans.ptr(),
        status: set.status.prepare()?,
        open_status: set.open_status.prepare()?,
        arrivals: if closes_itself { set.arrivals.ptr() } else { Ptr::NULL },
        search_status,
        search_status_words,
        first_pick: input.first_pick as u32,
        are_particles: input.are_particles.into(),
        ..output_args(set, space)
    };
    let (device, real) = (set.given.device(), T::CUDA_NAME);
    let with_cell = cells.count == 1 && grid.blocks() <= MOST_BLOCKS_WITH_CELL;
    // SAFETY: the caller's promise; the kernel checks each pick and system before it uses it.
    unsafe {
        if cells.count > 0 && !with_cell {
            let grid = Grid::covering(cells.count as usize, CELL_THREADS);
            device.launch(&INGEST, &format!("make_lattices<{real}>"), grid, &[&cells])?;
        }
        device.launch(&INGEST, &format!("ingest<{real}, {with_cell}>"), grid, &[&args])?;
        if closes_itself {
            Ok(())
        } else {
            device.launch(&INGEST, &format!("close_ingest<{real}>"), Grid::per_item(1), &[&args])
        }
    }
}

/// # Safety
/// The points were ingested on a GPU in `space`, which is periodic, and have room for their fractions.
pub(crate) unsafe fn find_fractions<T: Real, const D: usize>(set: &mut PointSet<T, D>, space: &Space) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(set, "find_fractions", &[&output_args(set, space)]) }
}

/// # Safety
/// `order` has an index of each point, and the points have systems.
pub(crate) unsafe fn find_system_starts<T: Real, const D: usize>(
    set: &PointSet<T, D>,
    order: &Buffer<u32>,
    starts: &mut Buffer<u64>,
) -> Result<()> {
    let args: &[&dyn Arg] = &[&set.systems, order, &(set.len() as u32), starts, &(starts.len() as u64)];
    // SAFETY: the caller's promise.
    unsafe { set.given.device().launch(&INGEST, "find_system_starts", Grid::per_item(starts.len()), args) }
}

/// # Safety
/// The points have a tree, and there is a mark for each.
pub(crate) unsafe fn mark_mixed<T: Real, const D: usize>(set: &PointSet<T, D>, marks: &mut Buffer<T>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(set, "mark_mixed", &[&set.args(), marks]) }
}
