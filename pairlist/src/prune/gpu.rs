//! The launch of `prune.cu`.

use nearkin_kernels::progress::Watch;
use nearkin_kernels::{Arg, Grid, Program, Real, Result, WARP_SIZE, Zeroable, program};

use crate::state::ListState;
use crate::state::gpu::{LIST_HEADER, PairListArgs};
use crate::state::layout::Prune;

static PRUNE: Program = program!("prune/prune.cu", LIST_HEADER);

/// A prune of this many items takes tens of milliseconds. If the device is watched, it is waited for, to be stoppable.
const LONG_PRUNE_ITEMS: usize = 1 << 27;

/// A prune that may have nothing to do starts only a block for this many entries, unless that leaves the GPU idle.
const ENTRIES_PER_BLOCK: usize = 8;
const LEAST_BLOCKS: usize = 4096;

/// Follows a [conditional](PairListArgs::conditional) build.
pub(crate) fn prune_if_due<T: Real>(state: &ListState<T>) -> Result<()> {
    let room = state.tiles.entries.capacity();
    let grid = Grid::new(room.min(LEAST_BLOCKS).max(room / ENTRIES_PER_BLOCK), WARP_SIZE as u32).starting_early();
    // SAFETY: the list is built, and has an `at_prune`.
    unsafe {
        state.device.launch(&PRUNE, &format!("prune_if_due<{}>", T::CUDA_NAME), grid, &[&PairListArgs::of(state)])
    }
}

pub(super) fn prune<T: Real>(state: &ListState<T>, prune: Prune) -> Result<()> {
    let entry = format!("prune<{}, {}>", T::CUDA_NAME, prune.is_fresh);
    let grid = Grid::new(prune.len(state.tiles.entries.len()).max(1), WARP_SIZE as u32);
    let task = state.device.task(1);
    let is_long = state.tiles.items.len() / prune.parts >= LONG_PRUNE_ITEMS;
    let watch = if is_long { task.watch()? } else { Watch::zeroed() };
    let known = if state.is_ahead { 0 } else { state.tiles.entries.len() as u64 };
    let args: &[&dyn Arg] =
        &[&PairListArgs::of(state).watched(watch), &(prune.part as u64), &(prune.parts as u64), &known];
    // SAFETY: the list is built.
    unsafe { state.device.launch(&PRUNE, &entry, grid, args)? };
    if watch.is_active() { state.device.synchronize() } else { Ok(()) }
}
