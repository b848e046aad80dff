//! Launches for `nearest.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::internal::{BufferExt, DeviceExt};
use nearkin_kernels::{Grid, Program, Real, Result};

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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Nearest {
    distances: u64,
    kth: u64,
    heaps: u64,
    heap_entries: u64,
    k: u32,
    unused: u32,
}

/// It waits once.
pub(crate) fn find<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    work: &mut Work<T>,
    k: usize,
    answer: Answer<T, D>,
) -> Result<Outcome> {
    let (device, scratch, is_general) = (plan.sources.given.device(), &mut work.gpu, is_general(plan));
    let mut job = scratch.schedule.begin(plan, &mut work.source_radii)?;
    let is_whole = k <= MOST_WHOLE;
    let heap_entries = (k * HEAP_STRIDE * (2 + usize::from(is_whole) + usize::from(is_general))).div_ceil(2);
    let mut nearest = Nearest { heap_entries: heap_entries as u64, k: k as u32, ..Nearest::zeroed() };
    match answer {
        Answer::Kth(distances) => nearest.kth = distances.address(),
        Answer::List(list) => {
            job.write_to(plan, list);
            nearest.distances = list.columns.distances.address_or_null();
        }
    }

    let (groups, heap_bytes) = (group_count(plan).max(1), 8 * heap_entries);
    let in_shared = heap_bytes <= SHARED_HEAP_BYTES;
    let grid = if in_shared {
        Grid::new(groups, WARP_SIZE as u32).with_shared_bytes(heap_bytes as u32)
    } else {
        let most = groups.min(GLOBAL_HEAP_BYTES / heap_bytes).max(1);
        let grid = device.strided_grid(most * WARP_SIZE, WARP_SIZE as u32, WARPS_PER_MULTIPROCESSOR);
        scratch.heaps.resize_for_overwrite(grid.blocks() * heap_entries)?;
        nearest.heaps = scratch.heaps.address();
        grid
    };
    let storage = match (is_whole, in_shared) {
        (true, _) => "WHOLE_IN_SHARED",
        (_, true) => "HALF_IN_SHARED",
        _ => "HALF_IN_GLOBAL",
    };
    let entry = format!("find_nearest<{}, nearkin::{storage}>", variant(plan, is_general, TILES, "FOR_NEAREST"));
    // SAFETY: the plan's arrays are whole, the answer has room for k entries for each target, and each block has a heap.
    unsafe { device.launch(&NEAREST, &entry, grid, &[&job, &nearest])? };
    Ok(scratch.schedule.wait(plan)?.0)
}
