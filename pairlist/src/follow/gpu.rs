//! Launches for `positions.cu` and `partners.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, Resident};
use nearkin_kernels::source::shared;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result, program};
use nearkin_octree::layout::Point;
use nearkin_warp_prims::BLOCK_HEADER;

use super::strain::{STRAIN_HEADER, Strain};
use crate::state::ListState;
use crate::state::gpu::{LIST_HEADER, PairListArgs};

shared! {
    header LAUNCH_HEADER = "nearkin-pairlist/follow/gpu.rs", [STRAIN_HEADER];

    const FOLLOW_THREADS: u32 = 256;
    /// The blocks on each multiprocessor. Each ends with atomics on the status, so there are no more than fit at once.
    const FOLLOW_BLOCKS: usize = 4;
}

static POSITIONS: Program = program!("follow/positions.cu", LAUNCH_HEADER, LIST_HEADER, BLOCK_HEADER, POSITIONS_HEADER);
static PARTNERS: Program = program!("follow/partners.cu", LAUNCH_HEADER, LIST_HEADER, BLOCK_HEADER, POSITIONS_HEADER);

pub(super) fn wrap<T: Real>(state: &ListState<T>, positions: Resident<T>, out: &mut Buffer<Point<T>>) -> Result<()> {
    let grid = state.device.strided_grid(state.atoms.count, FOLLOW_THREADS, FOLLOW_BLOCKS);
    let args: &[&dyn Arg] = &[&PairListArgs::of(state), &positions.raw(), out];
    // SAFETY: there is a position, and room in `out`, for each atom.
    unsafe { state.device.launch(&POSITIONS, &format!("wrap<{}>", T::CUDA_NAME), grid, args) }
}

pub(super) fn follow<T: Real>(state: &ListState<T>, positions: Resident<T>, strains: &[Strain; 2]) -> Result<()> {
    let slots = state.atoms.padded();
    let grid = state.device.strided_grid(slots, FOLLOW_THREADS, FOLLOW_BLOCKS);
    let args: &[&dyn Arg] = &[&PairListArgs::of(state), &positions.raw(), &strains[0], &strains[1], &(slots as u32)];
    // SAFETY: the slots are clustered, and there is a position for each of their atoms.
    unsafe { state.device.launch(&POSITIONS, &format!("follow<{}>", T::CUDA_NAME), grid, args) }
}

pub(super) fn find_partners<T: Real>(state: &mut ListState<T>) -> Result<()> {
    let slots = state.atoms.padded();
    state.exclusions.partner_rows.resize_for_overwrite(slots)?;
    state.exclusions.claimed.resize_filled(1, 0)?;
    let (entry, grid) = (format!("find_partners<{}>", T::CUDA_NAME), Grid::per_item(slots));
    let args: &[&dyn Arg] = &[&PairListArgs::of(state), &(slots as u32), &state.exclusions.claimed];
    // SAFETY: every excluded atom was checked to exist and has a slot with a point, and the outputs are sized.
    unsafe { state.device.launch(&PARTNERS, &entry, grid, args) }
}

pub(super) fn check_partners<T: Real>(state: &ListState<T>) -> Result<()> {
    let (entry, grid) = (format!("check_partners<{}>", T::CUDA_NAME), Grid::per_item(state.atoms.count));
    // SAFETY: the list is built.
    unsafe { state.device.launch(&PARTNERS, &entry, grid, &[&PairListArgs::of(state)]) }
}
