//! Launches for `tree_search.cu` and `brute_force.cu`.

use nearkin_kernels::internal::BufferExt;
use nearkin_kernels::{Grid, Program, Real, Result};

use super::job::Job;
use super::schedule::{group_count, parts_for, variant, warp_grid};
use super::{HEADERS, Scratch, THREADS, WARP_SIZE};
use crate::plan::{Outcome, Plan, SourceRadii};
use crate::{Method, NeighborList};

static TREE_SEARCH: Program = Program::new("tree_search.cu", include_str!("../../cuda/tree_search.cu"), HEADERS);
static BRUTE_FORCE: Program = Program::new("brute_force.cu", include_str!("../../cuda/brute_force.cu"), HEADERS);

/// The warps in a block. Mirrors the two programs.
const TREE_WARPS: usize = 2;
const BRUTE_FORCE_WARPS: usize = 4;
/// The tiles of 32 candidates whose hits a warp keeps in shared memory.
const TILES: usize = 28;

/// One attempt at filling `list`, which was begun for `plan`.
pub(crate) fn search<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    radii: &mut SourceRadii<T>,
    scratch: &mut Scratch<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
) -> Result<Outcome> {
    let mut job = scratch.schedule.begin(plan, radii)?;
    job.write_to(plan, list);
    job.limit = limit;
    if plan.method == Method::Tree {
        // SAFETY: the job is complete but for the fields of deferred groups.
        return unsafe { search_tree(plan, scratch, job) };
    }
    let in_order = plan.sources.order().is_none();
    let (entry, grid) =
        (format!("search_targets<{}, {in_order}>", T::CUDA_NAME), warp_grid(list.rows(), BRUTE_FORCE_WARPS));
    // SAFETY: the plan's arrays are whole, the list has a row for each target, and no slot past `capacity` is written.
    unsafe { list.device().launch(&BRUTE_FORCE, &entry, grid, &[&job])? };
    Ok(scratch.schedule.wait(plan)?.0)
}

/// # Safety
/// `job` has the inputs of `plan`, a fresh tally, and a list with a row for each target.
unsafe fn search_tree<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut Scratch<T>,
    mut job: Job,
) -> Result<Outcome> {
    let device = plan.sources.given.device();
    let (real, groups, is_list) = (T::CUDA_NAME, group_count(plan), !plan.form.counts_only);
    let variant = |is_list: bool| {
        format!("<{}>", variant(plan, is_list && plan.stores_shifts(), if is_list { TILES } else { 1 }, "FOR_LIST"))
    };
    scratch.schedule.allow_deferring(plan, &mut job)?;
    // SAFETY: the caller's promise, there is room to defer every group, and no slot past `capacity` is written.
    unsafe {
        device.launch(
            &TREE_SEARCH,
            &format!("search_groups{}", variant(is_list)),
            warp_grid(groups, TREE_WARPS),
            &[&job],
        )?
    };
    let (outcome, deferred) = scratch.schedule.wait(plan)?;
    if deferred == 0 {
        return Ok(outcome);
    }

    let parts = parts_for(device, deferred);
    scratch.part_counts.resize_for_overwrite(deferred * parts * WARP_SIZE)?;
    (job.parts, job.part_counts) = (parts as u32, scratch.part_counts.address());
    let (part_grid, count) = (warp_grid(deferred * parts, TREE_WARPS), deferred as u32);
    // SAFETY: as above, and there is a count for each lane of each part.
    unsafe {
        device.launch(&TREE_SEARCH, &format!("search_parts{}", variant(false)), part_grid, &[&job, &count])?;
        device.launch(
            &TREE_SEARCH,
            &format!("place_parts<{real}>"),
            Grid::covering(deferred * WARP_SIZE, THREADS),
            &[&job, &count],
        )?;
    }
    let (outcome, _) = scratch.schedule.wait(plan)?;
    if is_list && outcome.seen <= job.limit && outcome.slots <= job.capacity {
        // SAFETY: every part was counted, and the list has room for every row.
        unsafe { device.launch(&TREE_SEARCH, &format!("search_parts{}", variant(true)), part_grid, &[&job, &count])? };
    }
    Ok(outcome)
}
