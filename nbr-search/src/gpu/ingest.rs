//! Launches for `ingest.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::StridedPositions;
use nearkin_kernels::{Buffer, Grid, Program, Real, Result};

use super::job::Job;
use super::{HEADERS, THREADS};
use crate::cloud::{Cloud, Intake};
use crate::plan::{Plan, SourceRadii};
use crate::space::Space;

static INGEST: Program = Program::new("ingest.cu", include_str!("../../cuda/ingest.cu"), HEADERS);

/// Mirrors `job.cuh`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CloudStatus {
    pub fault: u64,
    wraps: [u64; 3],
    lacks_tiny_coordinate: u64,
}

/// Mirrors `ingest.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ingest {
    positions: StridedPositions<f32>,
    given_systems: u64,
    picks: u64,
    order: u64,
    lattices: u64,
    given: u64,
    derived: u64,
    wraps: u64,
    systems: u64,
    system_sizes: u64,
    status: u64,
    count: u32,
    first_pick: u32,
    system_count: u32,
    flags: u32,
}

const LABELED: u32 = 1;
const PROBES: u32 = 2;

impl Ingest {
    fn into_cloud<T: Real, const D: usize>(cloud: &Cloud<T, D>, space: &Space) -> Self {
        Self {
            lattices: space.lattices.address_or_null(),
            given: cloud.given.address(),
            derived: cloud.derived.address(),
            wraps: cloud.wraps.address(),
            systems: cloud.systems.address_or_null(),
            status: cloud.status.address(),
            count: cloud.len() as u32,
            system_count: space.batch.unwrap_or(1).min(u32::MAX as usize) as u32,
            flags: PROBES * u32::from(cloud.has_probes),
            ..Self::zeroed()
        }
    }
}

/// # Safety
/// The cloud's arrays and `system_sizes` are sized for `intake` and `space`. Unless there is nothing to take, there is
/// a position and a system, and the intake has systems for all positions if the space is a batch.
pub(crate) unsafe fn ingest<T: Real, const D: usize>(
    cloud: &mut Cloud<T, D>,
    intake: &Intake<T>,
    space: &Space,
    system_sizes: Option<&mut Buffer<u32>>,
) -> Result<()> {
    cloud.status.resize_filled(1, 0xff)?;
    let outputs = Ingest::into_cloud(cloud, space);
    let job = Ingest {
        positions: bytemuck::cast(intake.positions.raw()),
        given_systems: intake.systems.map_or(0, |systems| systems.address()),
        picks: intake.picks.map_or(0, |picks| picks.address()),
        order: intake.order.map_or(0, Buffer::address),
        system_sizes: system_sizes.map_or(0, |sizes| sizes.address()),
        first_pick: intake.first_pick as u32,
        flags: outputs.flags | (LABELED * u32::from(intake.is_labeled)),
        ..outputs
    };
    let (entry, grid) = (format!("ingest<{}>", T::CUDA_NAME), Grid::covering(cloud.len(), THREADS));
    // SAFETY: the caller's promise; the kernel checks each pick and system before it uses it.
    unsafe { cloud.given.device().launch(&INGEST, &entry, grid, &[&job]) }
}

/// # Safety
/// `cloud` was ingested on a GPU in `space`, and has room for what is derived.
pub(crate) unsafe fn derive_again<T: Real, const D: usize>(cloud: &mut Cloud<T, D>, space: &Space) -> Result<()> {
    let (entry, grid) = (format!("derive_again<{}>", T::CUDA_NAME), Grid::covering(cloud.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { cloud.given.device().launch(&INGEST, &entry, grid, &[&Ingest::into_cloud(cloud, space)]) }
}

/// Checks the particles' radii, if there are any, and enters those that the rule reads in `job`.
///
/// # Safety
/// `job` is that of `plan`, with a tally.
pub(super) unsafe fn prepare_radii<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    radii: &mut SourceRadii<T>,
    job: &mut Job,
) -> Result<()> {
    if plan.radii.is_none() {
        return Ok(());
    }
    if plan.has_source_radii() {
        radii.begin(plan)?;
        (job.sorted_radii, job.system_radii) = (radii.by_place.address(), radii.of_systems.address());
    }
    let (entry, grid) = (format!("prepare_radii<{}>", T::CUDA_NAME), Grid::covering(plan.sources.len(), THREADS));
    // SAFETY: the caller's promise, and the outputs were just sized or are null.
    unsafe { radii.by_place.device().launch(&INGEST, &entry, grid, &[job, &job.sorted_radii, &job.system_radii])? };
    if plan.has_source_radii() {
        radii.fold(plan)?;
        job.node_radii = radii.of_nodes.address();
    }
    Ok(())
}

/// # Safety
/// The particles have a tree, and there is a mark for each.
pub(crate) unsafe fn mark_mixed<T: Real, const D: usize>(plan: &Plan<T, D>, marks: &mut Buffer<T>) -> Result<()> {
    let (entry, grid) = (format!("mark_mixed<{}>", T::CUDA_NAME), Grid::covering(marks.len(), THREADS));
    // SAFETY: the caller's promise.
    unsafe { plan.device().launch(&INGEST, &entry, grid, &[&Job::new(plan), marks]) }
}
