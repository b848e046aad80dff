//! Launches for `nearest.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Grid, Program, Real, Result};

use super::job::Job;
use super::schedule::{group_count, is_general, variant};
use super::{HEADERS, WARP_SIZE};
use crate::nearest::Answer;
use crate::plan::{Outcome, Plan};
use crate::prepare::Work;

static NEAREST: Program = Program::new("nearest.cu", include_str!("../../cuda/nearest.cu"), HEADERS);

/// Mirrors `heap.cuh`.
const HEAP_STRIDE: usize = WARP_SIZE + 1;
/// The tiles of 32 candidates whose hits a warp keeps in shared memory.
const TILES: usize = 14;
/// Heaps hold whole distances up to this k.
const MOST_WHOLE: usize = 64;
/// A warp's heaps are in shared memory up to this size, which leaves room for the rest on every card.
const SHARED_HEAP_BYTES: usize = 51 << 10;
/// Larger ones are in global memory, for this many warps on each multiprocessor, as far as these bytes allow.
const WARPS_PER_MULTIPROCESSOR: usize = 16;
const GLOBAL_HEAP_BYTES: usize = 1 << 28;

/// A group leaves its targets to walk alone after this many rounds of 32 particles, and so many more for each of k...
const MOST_ROUNDS: [usize; 2] = [256, 2];
/// ...or if one of them has this many hits, and so many more for each of k...
const MOST_HITS: [usize; 2] = [192, 8];
/// ...or after this many sweeps with growing radii.
const MOST_SWEEPS: u32 = 5;
/// The shares of the search that the groups and the lone targets are taken for.
const UNITS: [usize; 2] = [9, 1];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Nearest {
    distances: u64,
    kth: u64,
    heaps: u64,
    heap_entries: u64,
    k: u32,
    most_rounds: u32,
    most_hits: u32,
    most_sweeps: u32,
}

/// It waits once, and again if some targets walk alone.
pub(crate) fn find<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    work: &mut Work<T>,
    k: usize,
    answer: Answer<T, D>,
) -> Result<Outcome> {
    let (device, scratch, is_general) = (plan.device(), &mut work.gpu, is_general(plan));
    let mut job = scratch.schedule.begin(plan, &mut work.source_radii)?;
    let is_whole = k <= MOST_WHOLE;
    let heap_entries = (k * HEAP_STRIDE * (2 + usize::from(is_whole) + usize::from(is_general))).div_ceil(2);
    let for_k = |[base, each]: [usize; 2]| (base + each * k).min(i32::MAX as usize) as u32;
    let mut nearest = Nearest {
        heap_entries: heap_entries as u64,
        k: k as u32,
        most_rounds: for_k(MOST_ROUNDS),
        most_hits: for_k(MOST_HITS),
        most_sweeps: MOST_SWEEPS,
        ..Nearest::zeroed()
    };
    match answer {
        Answer::Kth(distances) => nearest.kth = distances.address(),
        Answer::List(list) => {
            job.write_to(plan, list);
            nearest.distances = list.columns.distances.address_or_null();
        }
    }

    let heap_bytes = 8 * heap_entries;
    let in_shared = heap_bytes <= SHARED_HEAP_BYTES;
    let storage = match (is_whole, in_shared) {
        (true, _) => "WHOLE_IN_SHARED",
        (_, true) => "HALF_IN_SHARED",
        _ => "HALF_IN_GLOBAL",
    };
    let template = format!("<{}, nearkin::{storage}>", variant(plan, is_general, TILES, "FOR_NEAREST", false));
    // The end of a system cuts one group in two.
    scratch.schedule.allow(group_count(plan) + plan.space.batch.unwrap_or(0), &mut job)?;
    let task = device.task(UNITS[0] + UNITS[1]);
    let mut launch = |kernel: &str, mut job: Job, warps: usize| {
        let grid = if in_shared {
            Grid::new(warps, WARP_SIZE as u32).with_shared_bytes(heap_bytes as u32)
        } else {
            let most = warps.min(GLOBAL_HEAP_BYTES / heap_bytes).max(1);
            let grid = device.strided_grid(most * WARP_SIZE, WARP_SIZE as u32, WARPS_PER_MULTIPROCESSOR);
            scratch.heaps.resize_for_overwrite(grid.blocks() * heap_entries)?;
            nearest.heaps = scratch.heaps.address();
            grid
        };
        job.watch = task.watch()?;
        // SAFETY: the plan's arrays are whole, the answer has room for k entries for each target, each block has a
        // heap, and there is room to defer every group.
        unsafe { device.launch(&NEAREST, &format!("{kernel}{template}"), grid, &[&job, &nearest])? };
        scratch.schedule.wait(plan)
    };
    let (outcome, deferred) = task.part(UNITS[0], || launch("find_in_groups", job, group_count(plan).max(1)))?;
    if deferred == 0 {
        return Ok(outcome);
    }
    work.piles.prepare(plan, &work.source_radii)?;
    job.take_piles(&work.piles);
    Ok(launch("find_alone", job, (deferred * WARP_SIZE).min(i32::MAX as usize))?.0)
}
