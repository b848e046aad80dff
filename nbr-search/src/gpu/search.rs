//! Launches for `tree_search.cu` and `brute_force.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::internal::{BufferExt, DeviceExt, Fault};
use nearkin_kernels::{Buffer, Device, Grid, Program, Real, Result};

use super::ingest::prepare_radii;
use super::job::Job;
use super::{HEADERS, THREADS, WARP_SIZE};
use crate::plan::{Outcome, Plan, SourceRadii};
use crate::{Method, NeighborList};

static TREE_SEARCH: Program = Program::new("tree_search.cu", include_str!("../../cuda/tree_search.cu"), HEADERS);
static BRUTE_FORCE: Program = Program::new("brute_force.cu", include_str!("../../cuda/brute_force.cu"), HEADERS);

/// The warps in a block. Mirrors the two programs.
const TREE_WARPS: usize = 2;
const BRUTE_FORCE_WARPS: usize = 4;
/// Mirrors `tree_search.cu`.
const MAX_LONERS: usize = 3;
const MAX_PIECES: usize = 3;
/// The tiles of 32 candidates whose hits a warp keeps in shared memory.
const TILES: u32 = 28;
/// Deferred groups are split into about this many parts for each multiprocessor...
const PARTS_PER_MULTIPROCESSOR: usize = 64;
/// ...but no group into more than this many.
const MAX_PARTS: usize = 1024;

/// Mirrors `job.cuh`. Sums count from minus one, and maxima are complements.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    source_fault: u64,
    target_fault: u64,
    fault: u64,
    pairs: u64,
    slots: u64,
    deferred: u64,
    seen: u64,
    candidates: u64,
    nodes: u64,
    row: u64,
    most_candidates: u64,
    most_nodes: u64,
}

static_assertions::assert_eq_size!(Tally, [u64; 12]);

#[derive(Debug)]
pub(crate) struct Scratch {
    tally: Buffer<Tally>,
    deferred: Buffer<[u64; 3]>,
    part_counts: Buffer<u32>,
}

impl Scratch {
    pub fn new(device: &Device) -> Self {
        Self { tally: Buffer::new(device), deferred: Buffer::new(device), part_counts: Buffer::new(device) }
    }

    /// Waits for the outcome so far, and the number of deferred groups.
    fn wait<T: Real, const D: usize>(&self, plan: &Plan<T, D>) -> Result<(Outcome, usize)> {
        let tally = self.tally.read_one(0)?;
        plan.sources.check_slot(tally.source_fault)?;
        plan.targets().check_slot(tally.target_fault)?;
        Fault::from_slot(tally.fault).map_or(Ok(()), |fault| Err(plan.describe(fault)))?;
        let sum = |counter: u64| counter.wrapping_add(1);
        let outcome = Outcome {
            seen: sum(tally.seen),
            pairs: sum(tally.pairs),
            slots: sum(tally.slots).max(sum(tally.pairs)),
            longest_row: !tally.row,
            candidates: [sum(tally.candidates), !tally.most_candidates],
            nodes: [sum(tally.nodes), !tally.most_nodes],
        };
        Ok((outcome, sum(tally.deferred) as usize))
    }
}

/// At least one block, since the first thread passes on the faults of earlier kernels.
fn warp_grid(warps: usize, warps_per_block: usize) -> Grid {
    Grid::new(warps.div_ceil(warps_per_block).max(1), (warps_per_block * WARP_SIZE) as u32)
}

/// One attempt at filling `list`, which was begun for `plan`.
pub(crate) fn search<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    radii: &mut SourceRadii<T>,
    scratch: &mut Scratch,
    list: &mut NeighborList<T, D>,
    limit: u64,
) -> Result<Outcome> {
    scratch.tally.resize_filled(1, 0xff)?;
    let mut job = Job::new(plan);
    (job.starts, job.counts, job.indices) =
        (list.starts.address(), list.counts.address(), list.columns.indices.address());
    job.shifts = if plan.stores_shifts() { list.columns.shifts.address() } else { 0 };
    (job.capacity, job.limit, job.tally) = (list.capacity(), limit, scratch.tally.address());
    // SAFETY: the job is this plan's, and has a tally.
    unsafe { prepare_radii(plan, radii, &mut job)? };
    if plan.method == Method::Tree {
        // SAFETY: the job is complete but for the fields of deferred groups.
        return unsafe { search_tree(plan, scratch, job) };
    }
    let in_order = plan.sources.order().is_none();
    let (entry, grid) =
        (format!("search_targets<{}, {in_order}>", T::CUDA_NAME), warp_grid(list.rows(), BRUTE_FORCE_WARPS));
    // SAFETY: the plan's arrays are whole, the list has a row for each target, and no slot past `capacity` is written.
    unsafe { list.device().launch(&BRUTE_FORCE, &entry, grid, &[&job])? };
    Ok(scratch.wait(plan)?.0)
}

/// # Safety
/// `job` has the inputs of `plan`, a fresh tally, and a list with a row for each target.
unsafe fn search_tree<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    scratch: &mut Scratch,
    mut job: Job,
) -> Result<Outcome> {
    let device = plan.sources.given.device();
    let (real, is_general) = (T::CUDA_NAME, plan.space.is_periodic() || plan.space.batch.is_some());
    let variant = |is_list: bool| {
        let (shifts, tiles) = (is_list && plan.stores_shifts(), if is_list { TILES } else { 1 });
        format!("<nearkin::Variant<{real}, {is_general}, {}, {shifts}, {tiles}>>", plan.has_source_radii())
    };
    let (targets, is_list) = (plan.targets().len(), !plan.form.counts_only);
    let groups = targets.div_ceil(WARP_SIZE);
    // A group may defer its giants, and then its pieces or its loners. The end of a system cuts one group in two.
    let giants = if plan.radii.or(plan.target_radii).is_some() { MAX_LONERS } else { 0 };
    let most = (groups + plan.space.batch.unwrap_or(0)) * (giants + MAX_PIECES.max(MAX_LONERS));
    scratch.deferred.resize_for_overwrite(most.min(targets))?;
    job.deferred = scratch.deferred.address();
    // SAFETY: the caller's promise, there is room to defer every group, and no slot past `capacity` is written.
    unsafe {
        device.launch(
            &TREE_SEARCH,
            &format!("search_groups{}", variant(is_list)),
            warp_grid(groups, TREE_WARPS),
            &[&job],
        )?
    };
    let (outcome, deferred) = scratch.wait(plan)?;
    if deferred == 0 {
        return Ok(outcome);
    }

    let wanted = device.gpu_info().map_or(1, |info| info.multiprocessors as usize) * PARTS_PER_MULTIPROCESSOR;
    let parts = (wanted / deferred).clamp(1, MAX_PARTS);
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
    let (outcome, _) = scratch.wait(plan)?;
    if is_list && outcome.seen <= job.limit && outcome.slots <= job.capacity {
        // SAFETY: every part was counted, and the list has room for every row.
        unsafe { device.launch(&TREE_SEARCH, &format!("search_parts{}", variant(true)), part_grid, &[&job, &count])? };
    }
    Ok(outcome)
}
