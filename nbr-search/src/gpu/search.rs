//! Launches for `tree_search.cu` and `brute_force.cu`.

use nearkin_kernels::{Grid, Program, Real, Result};

use super::job::Job;
use super::schedule::{DEFERRED_UNITS, GROUP_UNITS, group_count, parts_for, variant, warp_grid};
use super::{HEADERS, Scratch, THREADS, WARP_SIZE};
use crate::plan::{Outcome, Plan};
use crate::prepare::Work;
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
    work: &mut Work<T>,
    list: &mut NeighborList<T, D>,
    limit: u64,
) -> Result<Outcome> {
    let Work { source_radii, piles, gpu: scratch, .. } = work;
    let mut job = scratch.schedule.begin(plan, source_radii)?;
    job.write_to(plan, list);
    job.limit = limit;
    if plan.method == Method::Tree {
        if plan.form.counts_only {
            piles.prepare(plan, source_radii)?;
        }
        let has_piles = job.take_piles(piles);
        // SAFETY: the job is complete but for the fields of deferred groups.
        return unsafe { search_tree(plan, scratch, job, has_piles) };
    }
    let task = plan.device().task(1);
    job.watch = task.watch()?;
    let in_order = plan.sources.order().is_none();
    let (entry, grid) =
        (format!("search_targets<{}, {in_order}>", T::CUDA_NAME), warp_grid(list.rows(), BRUTE_FORCE_WARPS));
    // SAFETY: the plan's arrays are whole, the list has a row for each target, and no slot past `capacity` is written.
    unsafe { plan.device().launch(&BRUTE_FORCE, &entry, grid, &[&job])? };
    Ok(scratch.schedule.wait(plan)?.0)
}

/// # Safety
/// `job` has the inputs of `plan`, a fresh tally, and a list with a row for each target.
unsafe fn search_tree<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut Scratch<T>,
    mut job: Job,
    has_piles: bool,
) -> Result<Outcome> {
    let (device, is_list) = (plan.device(), !plan.form.counts_only);
    let entry = |kernel: &str, is_list: bool| {
        let (shifts, tiles) = (is_list && plan.stores_shifts(), if is_list { TILES } else { 1 });
        format!("{kernel}<{}>", variant(plan, shifts, tiles, "FOR_LIST", has_piles))
    };
    scratch.schedule.allow_deferring(plan, &mut job)?;
    let task = device.task(GROUP_UNITS + DEFERRED_UNITS);
    let (outcome, deferred) = task.part(GROUP_UNITS, || {
        job.watch = task.watch()?;
        let grid = warp_grid(group_count(plan), TREE_WARPS);
        // SAFETY: the caller's promise, there is room to defer every group, and no slot past `capacity` is written.
        unsafe { device.launch(&TREE_SEARCH, &entry("search_groups", is_list), grid, &[&job])? };
        scratch.schedule.wait(plan)
    })?;
    if deferred == 0 || outcome.long_row.is_some() {
        return Ok(outcome);
    }

    let parts = parts_for(device, deferred);
    scratch.part_counts.resize_for_overwrite(deferred * parts * WARP_SIZE)?;
    (job.parts, job.part_counts, job.watch) = (parts as u32, scratch.part_counts.address(), task.watch()?);
    let (part_grid, count) = (warp_grid(deferred * parts, TREE_WARPS), deferred as u32);
    let (place_parts, place_grid) =
        (format!("place_parts<{}>", T::CUDA_NAME), Grid::covering(deferred * WARP_SIZE, THREADS));
    // SAFETY: as above, and there is a count for each lane of each part.
    unsafe {
        device.launch(&TREE_SEARCH, &entry("search_parts", false), part_grid, &[&job, &count])?;
        device.launch(&TREE_SEARCH, &place_parts, place_grid, &[&job, &count])?;
    }
    let (outcome, _) = scratch.schedule.wait(plan)?;
    if is_list && outcome.long_row.is_none() && outcome.seen <= job.limit && outcome.slots <= job.capacity {
        // SAFETY: every part was counted, and the list has room for every row.
        unsafe { device.launch(&TREE_SEARCH, &entry("search_parts", true), part_grid, &[&job, &count])? };
        // The rows are not whole if this is stopped.
        device.synchronize()?;
    }
    Ok(outcome)
}
