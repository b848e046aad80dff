//! Launches for `positions.cu` and `partners.cu`.

use nearkin_kernels::data::{POSITIONS_HEADER, Resident};
use nearkin_kernels::source::shared;
use nearkin_kernels::{Arg, Grid, Header, Program, Real, Result, header, program};
use nearkin_warp_prims::headers::GRID_HEADER;

use super::strain::{STRAIN_HEADER, Strain};
use crate::state::ListState;
use crate::state::gpu::{LIST_HEADER, PairListArgs};

shared! {
    header LAUNCH_HEADER = "nearkin-pairlist/follow/gpu.rs", [STRAIN_HEADER];

    const FOLLOW_THREADS: u32 = 256;
    /// The blocks on each multiprocessor. Each ends with atomics on the status, so there are no more than fit at once.
    const FOLLOW_BLOCKS: usize = 3;
}

pub(crate) const IMAGES_HEADER: Header = header!("follow/images.cuh", LIST_HEADER, GRID_HEADER, POSITIONS_HEADER);
static POSITIONS: Program = program!("follow/positions.cu", header!("follow/upkeep.cuh", LAUNCH_HEADER, IMAGES_HEADER));
static PARTNERS: Program = program!("follow/partners.cu", LIST_HEADER, GRID_HEADER);

/// `list` is that of `state`. If it is conditional, the device finds the strains, and decides on the upkeep.
pub(crate) fn follow<T: Real>(
    state: &ListState<T>,
    list: &PairListArgs<T>,
    positions: Resident<T>,
    strains: &[Strain; 2],
) -> Result<()> {
    let slots = state.atoms.padded();
    let grid = state.device.strided_grid(slots, FOLLOW_THREADS, FOLLOW_BLOCKS).starting_early();
    let args: &[&dyn Arg] = &[list, &positions.raw(), &strains[0], &strains[1], &(slots as u32)];
    // SAFETY: the slots are clustered, and there is a position for each of their atoms.
    unsafe { state.device.launch(&POSITIONS, &format!("follow<{}>", T::CUDA_NAME), grid, args) }
}

/// Writes the exclusions' `partners`. `list` is that of `state`.
pub(crate) fn find_partners<T: Real>(state: &ListState<T>, list: &PairListArgs<T>) -> Result<()> {
    let (entry, slots) = (format!("find_partners<{}>", T::CUDA_NAME), state.exclusions.partner_rows.len());
    // SAFETY: every excluded atom was checked to exist and has a slot with a point, and the outputs are sized.
    unsafe { state.device.launch(&PARTNERS, &entry, Grid::per_item(slots).starting_early(), &[list, &(slots as u32)]) }
}

pub(super) fn check_partners<T: Real>(state: &ListState<T>) -> Result<()> {
    let (entry, grid) = (format!("check_partners<{}>", T::CUDA_NAME), Grid::per_item(state.atoms.count));
    // SAFETY: the list is built.
    unsafe { state.device.launch(&PARTNERS, &entry, grid, &[&PairListArgs::of(state)]) }
}
