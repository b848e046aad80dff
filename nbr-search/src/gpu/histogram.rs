//! Launches for `histogram.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::internal::{BufferExt, DeviceExt};
use nearkin_kernels::{Program, Real, Result};

use super::schedule::{group_count, is_general, parts_for, variant};
use super::{HEADERS, WARP_SIZE};
use crate::plan::Plan;
use crate::prepare::Work;

static HISTOGRAM: Program = Program::new("histogram.cu", include_str!("../../cuda/histogram.cu"), HEADERS);

/// Mirrors `histogram.cu`.
const WARPS: usize = 2;
/// The tiles of 32 candidates that a warp stages at once.
const TILES: usize = 6;
const BLOCKS_PER_MULTIPROCESSOR: usize = 12;
/// A part of a group's search spans at least this many particles.
const LEAST_PART: usize = 1024;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bins {
    edges: u64,
    counts: u64,
    first_edge: f64,
    bins_per_length: f64,
    count: u32,
    unused: u32,
}

/// The plan's radius is the last of the ascending `edges`. It waits twice.
pub(crate) fn count<T: Real, const D: usize>(plan: &Plan<T, D>, work: &mut Work<T>, edges: &[f64]) -> Result<Vec<u64>> {
    let (device, scratch, count) = (plan.sources.given.device(), &mut work.gpu, edges.len() - 1);
    let mut job = scratch.schedule.begin(plan, &mut work.source_radii)?;
    scratch.edges.write(edges)?;
    scratch.bins.resize_filled(count, 0)?;
    let bins = Bins {
        edges: scratch.edges.address(),
        counts: scratch.bins.address(),
        first_edge: edges[0],
        bins_per_length: count as f64 / (edges[count] - edges[0]),
        count: count as u32,
        unused: 0,
    };
    // A small cell may still have many images to share out.
    let most_parts = if plan.space.is_periodic() { 27 } else { 1 } * plan.sources.len() / LEAST_PART;
    let parts = parts_for(device, group_count(plan)).min(most_parts.max(1));
    job.parts = parts as u32;
    let threads = (group_count(plan) * parts).max(1) * WARP_SIZE;
    let grid = device.strided_grid(threads, (WARPS * WARP_SIZE) as u32, BLOCKS_PER_MULTIPROCESSOR);
    let entry = format!("count_pairs<{}>", variant(plan, is_general(plan), TILES, "FOR_VISIT"));
    // SAFETY: the plan's arrays are whole, and there is a count for each bin.
    unsafe { device.launch(&HISTOGRAM, &entry, grid, &[&job, &bins])? };
    scratch.schedule.wait(plan)?;
    scratch.bins.to_vec()
}
