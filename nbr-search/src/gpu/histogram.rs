//! Launches for `histogram.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::{Program, Real, Result};

use super::schedule::{group_count, is_general, parts_for, variant};
use super::{HEADERS, WARP_SIZE};
use crate::Histogram;
use crate::plan::{Outcome, Plan};
use crate::prepare::Work;

static HISTOGRAM: Program = Program::new("histogram.cu", include_str!("../../cuda/histogram.cu"), HEADERS);

/// Mirrors `histogram.cu`.
const WARPS: usize = 2;
/// The tiles of 32 candidates that a warp stages at once.
const TILES: usize = 6;
const BLOCKS_PER_MULTIPROCESSOR: usize = 12;
/// A part of a group's search spans at least this many particles.
const LEAST_PART: usize = 1024;
/// An image takes as long as this many particles, however few it has.
const PARTICLES_PER_IMAGE: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bins {
    edges: u64,
    counts: u64,
    first_edge: f64,
    bins_per_length: f64,
    times: u64,
    count: u32,
    unused: u32,
}

/// Adds each pair this many `times`. The plan's radius is the last edge. It waits once.
pub(crate) fn count<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    work: &mut Work<T>,
    histogram: &mut Histogram,
    times: u64,
) -> Result<Outcome> {
    let (device, scratch, count) = (plan.device(), &mut work.gpu, histogram.counts.len());
    let mut job = scratch.schedule.begin(plan, &mut work.source_radii)?;
    let (has_piles, [first_edge, last_edge]) = (job.take_piles(&work.piles), histogram.ends);
    let bins = Bins {
        edges: histogram.edges.address(),
        counts: histogram.counts.address(),
        first_edge,
        bins_per_length: count as f64 / (last_edge - first_edge),
        times,
        count: count as u32,
        unused: 0,
    };
    // A small cell may still have many images to share out.
    let images =
        plan.space.images_within(plan.radius).filter(|_| plan.space.is_periodic()).map_or(1, |all| all.max(27));
    let most_parts = images as usize * plan.sources.len().max(PARTICLES_PER_IMAGE) / LEAST_PART;
    let parts = parts_for(device, group_count(plan)).min(most_parts.max(1));
    let task = device.task(1);
    (job.parts, job.watch) = (parts as u32, task.watch()?);
    let threads = (group_count(plan) * parts).max(1) * WARP_SIZE;
    let grid = device.strided_grid(threads, (WARPS * WARP_SIZE) as u32, BLOCKS_PER_MULTIPROCESSOR);
    let entry = format!("count_pairs<{}>", variant(plan, is_general(plan), TILES, "FOR_VISIT", has_piles));
    // SAFETY: the plan's arrays are whole, and there is a count for each bin.
    unsafe { device.launch(&HISTOGRAM, &entry, grid, &[&job, &bins])? };
    Ok(scratch.schedule.wait(plan)?.0)
}
