//! What every launch of a search shares: its job, the tally that it waits for, and the groups that it defers.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::data::Fault;
use nearkin_kernels::{Buffer, Device, Grid, Real, Result};

use super::WARP_SIZE;
use super::ingest::prepare_radii;
use super::job::Job;
use crate::plan::{Outcome, Plan, SourceRadii};

/// Mirrors `schedule.cuh`.
const MAX_LONERS: usize = 3;
const MAX_PIECES: usize = 3;
/// Groups that are too few to fill the GPU are split into about this many parts for each multiprocessor...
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
    long_row: u64,
    lacks_tiny_coordinate: u64,
    pairs: u64,
    slots: u64,
    deferred: u64,
    deferred_targets: u64,
    progress: u64,
    seen: u64,
    candidates: u64,
    nodes: u64,
    row: u64,
    most_candidates: u64,
    most_nodes: u64,
}

static_assertions::assert_eq_size!(Tally, [u64; 16]);

/// The shares of a search by radius that its groups and its deferred groups are taken for. A group is deferred after a
/// bounded time, so only the deferred can take long.
pub(super) const GROUP_UNITS: usize = 1;
pub(super) const DEFERRED_UNITS: usize = 9;

#[derive(Debug)]
pub(super) struct Schedule {
    tally: Buffer<Tally>,
    deferred: Buffer<[u64; 3]>,
}

impl Schedule {
    pub fn new(device: &Device) -> Self {
        Self { tally: Buffer::new(device), deferred: Buffer::new(device) }
    }

    /// The job for `plan`, with its radii and a fresh tally, and no outputs yet.
    pub fn begin<T: Real, const D: usize>(&mut self, plan: &Plan<T, D>, radii: &mut SourceRadii<T>) -> Result<Job> {
        self.tally.resize_filled(1, 0xff)?;
        let mut job = Job::new(plan);
        job.tally = self.tally.address();
        // SAFETY: the job is this plan's, and has a tally.
        unsafe { prepare_radii(plan, radii, &mut job)? };
        Ok(job)
    }

    /// Gives `job` the room to defer every group.
    pub fn allow_deferring<T: Real, const D: usize>(&mut self, plan: &Plan<T, D>, job: &mut Job) -> Result<()> {
        let targets = plan.targets().len();
        // A group may defer its giants, and then its pieces or its loners. The end of a system cuts one group in two.
        let giants = if plan.radii.or(plan.target_radii).is_some() { MAX_LONERS } else { 0 };
        let most = (group_count(plan) + plan.space.batch.unwrap_or(0)) * (giants + MAX_PIECES.max(MAX_LONERS));
        self.allow(most.min(targets), job)
    }

    /// Gives `job` the room to defer this many groups.
    pub fn allow(&mut self, groups: usize, job: &mut Job) -> Result<()> {
        self.deferred.resize_for_overwrite(groups)?;
        job.deferred = self.deferred.address();
        Ok(())
    }

    /// Waits for the outcome so far, and the number of deferred groups.
    pub fn wait<T: Real, const D: usize>(&self, plan: &Plan<T, D>) -> Result<(Outcome, usize)> {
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
            long_row: Fault::from_slot(tally.long_row).map(|fault| fault.index as usize),
            has_tiny_coordinate: tally.lacks_tiny_coordinate == 0 || plan.has_tiny_coordinate(),
            candidates: [sum(tally.candidates), !tally.most_candidates],
            nodes: [sum(tally.nodes), !tally.most_nodes],
        };
        Ok((outcome, sum(tally.deferred) as usize))
    }
}

/// At least one block, since the first thread passes on the faults of earlier kernels.
pub(super) fn warp_grid(warps: usize, warps_per_block: usize) -> Grid {
    Grid::new(warps.div_ceil(warps_per_block).max(1), (warps_per_block * WARP_SIZE) as u32)
}

pub(super) fn group_count<T: Real, const D: usize>(plan: &Plan<T, D>) -> usize {
    plan.targets().len().div_ceil(WARP_SIZE)
}

/// The parts to split each of this many groups into.
pub(super) fn parts_for(device: &Device, groups: usize) -> usize {
    let wanted = device.gpu_info().map_or(1, |info| info.multiprocessors as usize) * PARTS_PER_MULTIPROCESSOR;
    (wanted / groups.max(1)).clamp(1, MAX_PARTS)
}

/// Whether the kernels must be those for a periodic space or a batch.
pub(super) fn is_general<T: Real, const D: usize>(plan: &Plan<T, D>) -> bool {
    plan.space.is_periodic() || plan.space.batch.is_some()
}

/// The `Variant` of `group.cuh` for a plan. `purpose` is the name of a `Purpose`.
pub(super) fn variant<T: Real, const D: usize>(
    plan: &Plan<T, D>,
    shifts: bool,
    tiles: usize,
    purpose: &str,
    has_piles: bool,
) -> String {
    let (real, is_general, has_source_radii) = (T::CUDA_NAME, is_general(plan), plan.has_source_radii());
    format!(
        "nearkin::Variant<{real}, {is_general}, {has_source_radii}, {shifts}, {tiles}, nearkin::{purpose}, {has_piles}>"
    )
}
