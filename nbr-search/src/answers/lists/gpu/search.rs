//! Launches for `by_groups.cu` and `by_targets.cu`.

use nearkin_kernels::source::{Ptr, shared};
use nearkin_kernels::{Grid, Header, Program, Real, Result, WARP_SIZE, Zeroable, header, program};

use crate::answers::lists::storage::ListStorage;
use crate::candidates::SearchScratch;
use crate::candidates::brute_force::BRUTE_FORCE_HEADER;
use crate::candidates::gpu::{
    DEFERRED_UNITS, GROUP_UNITS, METHODS_HEADER, Purpose, group_count, most_deferred, parts_for, variant, warp_grid,
};
use crate::plan::method::Method;
use crate::plan::{Outcome, Plan};

pub(crate) const ROWS_HEADER: Header = header!("answers/lists/rows.cuh", METHODS_HEADER, ROWS_ARGS);

static BY_GROUPS: Program = program!("answers/lists/by_groups.cu", ROWS_HEADER);
static BY_TARGETS: Program = program!("answers/lists/by_targets.cu", ROWS_HEADER, BRUTE_FORCE_HEADER);

/// The tiles of 32 candidates whose hits a warp keeps in shared memory.
const TILES: usize = 28;

shared! {
    header ROWS_ARGS = "nearkin-nbr-search/answers/lists/gpu/search.rs", [];

    /// The warps in a block, where each takes a group and where each takes a target.
    const GROUP_WARPS: usize = 2;
    const TARGET_WARPS: usize = 4;

    /// The list that a search writes.
    pub(crate) fields RowsArgs {
        starts: Ptr<u64>,
        counts: Ptr<u32>,
        indices: Ptr<u32>,
        /// Null unless they are wanted.
        shifts: Ptr<i32>,
        /// Rows that end past it are only counted.
        capacity: u64,
        /// A search that has seen more pairs gives up.
        limit: u64,
        /// For each lane of each part of each deferred group.
        part_counts: Ptr<u32>,
        dims: u32,
        unused: u32,
    }
}

impl RowsArgs {
    /// `list` was begun for `plan`.
    pub fn new<T: Real, const D: usize>(plan: &Plan<T, D>, list: &ListStorage<T, D>) -> Self {
        Self {
            starts: list.starts.ptr(),
            counts: list.counts.ptr(),
            indices: list.arrays.indices.ptr(),
            shifts: if plan.stores_shifts() { list.arrays.shifts.ptr().cast() } else { Ptr::NULL },
            capacity: list.capacity(),
            dims: D as u32,
            ..Self::zeroed()
        }
    }
}

/// One attempt at filling `list`, which was begun for `plan`.
pub(crate) fn search<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut SearchScratch<T>,
    list: &mut ListStorage<T, D>,
    limit: u64,
) -> Result<Outcome> {
    let (mut args, mut rows) = (scratch.on_gpu(plan)?, RowsArgs { limit, ..RowsArgs::new(plan, list) });
    let (device, is_list) = (plan.device(), !plan.form.counts_only);
    let task = device.task(GROUP_UNITS + DEFERRED_UNITS);
    if plan.method == Method::BruteForce {
        args.watch = task.watch()?;
        let entry = format!("search_targets<{}, {}>", T::CUDA_NAME, plan.sources.order().is_none());
        // SAFETY: the plan's arrays are whole, the list has a row for each target, and no slot past `capacity` is written.
        unsafe { device.launch(&BY_TARGETS, &entry, warp_grid(list.counts.len(), TARGET_WARPS), &[&args, &rows])? };
        return Ok(scratch.wait(plan)?.0);
    }

    let takes_nodes = !is_list && scratch.prepare_nodes(plan, &mut args)?;
    let entry = |kernel: &str, is_list: bool, takes_nodes: bool| {
        let (shifts, tiles) = (is_list && plan.stores_shifts(), if is_list { TILES } else { 1 });
        format!("{kernel}<{}>", variant(plan, shifts, tiles, Purpose::List, takes_nodes))
    };
    scratch.allow_deferring(most_deferred(plan), &mut args)?;
    let (outcome, deferred) = task.part(GROUP_UNITS, || {
        args.watch = task.watch()?;
        let grid = warp_grid(group_count(plan), GROUP_WARPS);
        // SAFETY: as above, and there is room to defer every group.
        unsafe { device.launch(&BY_GROUPS, &entry("search_groups", is_list, takes_nodes), grid, &[&args, &rows])? };
        scratch.wait(plan)
    })?;
    if deferred == 0 || outcome.long_row.is_some() {
        return Ok(outcome);
    }

    let parts = parts_for(device, deferred);
    scratch.words.resize_for_overwrite(deferred * parts * WARP_SIZE / 2)?;
    (args.parts, rows.part_counts, args.watch) = (parts as u32, scratch.words.ptr().cast(), task.watch()?);
    let (part_grid, count) = (warp_grid(deferred * parts, GROUP_WARPS), deferred as u32);
    let (claim_parts, claim_grid) = (format!("claim_parts<{}>", T::CUDA_NAME), Grid::per_item(deferred * WARP_SIZE));
    // SAFETY: as above, and there is a count for each lane of each part.
    unsafe {
        device.launch(&BY_GROUPS, &entry("search_parts", false, !is_list), part_grid, &[&args, &rows, &count])?;
        device.launch(&BY_GROUPS, &claim_parts, claim_grid, &[&args, &rows, &count])?;
    }
    let (outcome, _) = scratch.wait(plan)?;
    if is_list && outcome.long_row.is_none() && outcome.seen <= rows.limit && outcome.slots <= rows.capacity {
        // SAFETY: every part was counted, and the list has room for every row.
        unsafe { device.launch(&BY_GROUPS, &entry("search_parts", true, false), part_grid, &[&args, &rows, &count])? };
        // The rows are not whole if this is stopped.
        device.synchronize()?;
    }
    Ok(outcome)
}
