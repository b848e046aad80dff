//! A pass of the tree method: launches for `estimate.cu`, `walk.cu`, `far.cu`, `near.cu` and `audit.cu`.

use nearkin_kernels::data::Fault;
use nearkin_kernels::progress::Watch;
use nearkin_kernels::{Arg, Buffer, Device, Grid, Program, Real, Result};

use super::cells::{Cells, CellsArg};
use super::lists::{Lists, Overlap};
use super::scene::OutputArg;
use super::tuning::{self, BATCHES_PER_WAIT, GROUP_TEAM, INNER_TEAM, Rule, THREADS};
use super::{HEADERS, WARP_SIZE};
use crate::Field;
use crate::accuracy::{Accuracy, Aim, Sample};
use crate::law::PLUMMER_PER_SPLINE2;
use crate::scene::Scene;

static ESTIMATE: Program = Program::new("estimate.cu", include_str!("../../cuda/estimate.cu"), HEADERS);
static WALK: Program = Program::new("walk.cu", include_str!("../../cuda/walk.cu"), HEADERS);
static FAR: Program = Program::new("far.cu", include_str!("../../cuda/far.cu"), HEADERS);
static NEAR: Program = Program::new("near.cu", include_str!("../../cuda/near.cu"), HEADERS);
static AUDIT: Program = Program::new("audit.cu", include_str!("../../cuda/audit.cu"), HEADERS);

/// The words of the status, which starts with every bit set so that one download gets all that a pass waits for.
/// The samples follow the counters.
const FAULT: usize = 0;
const TICKETS: usize = 1;
const COUNTERS: usize = 2;

pub(super) struct Multipoles<T> {
    device: Device,
    sources: Cells<T>,
    targets: Cells<T>,
    lists: Lists,
    /// The local series of each inner target cell.
    locals: Buffer<[T; 4]>,
    /// The field at each target, in their order and the frame's units.
    totals: Buffer<[T; 4]>,
    status: Buffer<u64>,
}

impl<T: Real> Multipoles<T> {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            sources: Cells::new(device),
            targets: Cells::new(device),
            lists: Lists::new(device),
            locals: Buffer::new(device),
            totals: Buffer::new(device),
            status: Buffer::new(device),
        }
    }

    /// It waits at the end, and a first pass also for the size of each tree.
    pub fn pass(&mut self, scene: &Scene<T>, aim: &Aim, out: &mut Field<T>) -> Result<Vec<Sample>> {
        let (order, device) = (tuning::order::<T>(aim.accuracy), self.device.clone());
        // It stays open over the last wait, which fails if a kernel was stopped.
        let task = device.task(1);
        if aim.is_first {
            self.sources.build(scene.sources, order, scene.sources.has_piles())?;
            if !scene.targets_are_sources() {
                self.targets.build(scene.targets, order, scene.sources.has_piles())?;
            }
        }
        let sources = self.sources.arg(scene.sources);
        let targets = if scene.targets_are_sources() { sources } else { self.targets.arg(scene.targets) };
        self.locals.resize_for_overwrite(targets.inner_count as usize * tuning::quads(order))?;
        self.totals.resize_for_overwrite(scene.targets.len())?;
        self.estimate(scene, aim, [sources, targets])?;

        // Each attempt that fails asks for more room than it had, so this ends at the latest when memory does.
        loop {
            let batches = self.lists.plan(&targets, aim.accuracy, aim.is_first)?;
            let first_sample = COUNTERS + 1 + batches;
            self.status.resize_filled(first_sample + aim.samples * size_of::<Sample>() / 8, 0xff)?;
            self.attempt(scene, aim, [sources, targets], (batches, task.watch()?), out)?;
            let status = self.status.to_vec()?;
            if self.lists.review(&status[COUNTERS..first_sample], aim.is_first) {
                Fault::from_slot(status[FAULT]).map_or(Ok(()), |fault| Err((scene.describe)(fault)))?;
                return Ok(bytemuck::cast_slice(&status[first_sample..]).to_vec());
            }
        }
    }

    /// # Safety
    /// As [`Device::launch`].
    unsafe fn launch(&self, program: &Program, entry: String, threads: usize, args: &[&dyn Arg]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.launch(program, &entry, Grid::covering(threads, THREADS), args) }
    }

    fn estimate(&self, scene: &Scene<T>, aim: &Aim, [sources, targets]: [CellsArg; 2]) -> Result<()> {
        let (real, groups) = (T::CUDA_NAME, targets.group_count as usize);
        let share2 = T::from_f64(if scene.law.is_spline() { PLUMMER_PER_SPLINE2 } else { 1.0 });
        let softening2 = T::from_f64(scene.frame.softening2);
        // SAFETY: both trees are built, and after a first pass `totals` holds its result.
        unsafe {
            match aim.accuracy {
                Accuracy::Angle(_) => Ok(()),
                _ if aim.is_first => self.launch(
                    &ESTIMATE,
                    format!("estimate<{real}>"),
                    groups,
                    &[&sources, &targets, &softening2, &share2, &u32::from(scene.law.is_mean())],
                ),
                _ => self.launch(&ESTIMATE, format!("refine<{real}>"), groups, &[&targets, &self.totals, &aim.floor]),
            }
        }
    }

    fn attempt(
        &self,
        scene: &Scene<T>,
        aim: &Aim,
        trees: [CellsArg; 2],
        (batches, watch): (usize, Watch),
        out: &Field<T>,
    ) -> Result<()> {
        let ([sources, targets], real, law) = (&trees, T::CUDA_NAME, scene.law.cuda_name());
        let series = format!("{real}, {}, {law}", tuning::order::<T>(aim.accuracy));
        let walked = format!("{series}, {}", scene.sources.has_piles());
        let (rule, softening2) = (&Rule::new(aim), &T::from_f64(scene.frame.softening2));
        let word = |index: usize| self.status.address() + 8 * index as u64;
        let out = &OutputArg::new(scene, out, word(FAULT));
        let overlap = &(match () {
            () if scene.targets_are_sources() => Overlap::SameCell,
            () if scene.targets.are_points => Overlap::NoSource,
            () => Overlap::AnyThatTouches,
        } as u32);
        let (locals, totals, inner) = (&self.locals, &self.totals, targets.inner_count as usize);
        let (tolerance, samples) = (T::from_f64(tuning::audit_tolerance(aim.accuracy)), aim.samples as u32);

        // SAFETY: both trees are built; the lists, the status and the outputs are sized for them; each kernel follows
        // those that it requires; and a row that does not fit the pool, or is stopped, is left empty.
        unsafe {
            let lists = &self.lists.arg(0, word(COUNTERS));
            let args: &[&dyn Arg] = &[sources, targets, rule, softening2, lists, &word(TICKETS), &watch];
            self.launch(&WALK, format!("walk_inner<{walked}>"), inner * WARP_SIZE, args)?;
            let args: &[&dyn Arg] = &[sources, targets, softening2, lists, locals];
            self.launch(&FAR, format!("far_inner<{series}, {INNER_TEAM}>"), inner * INNER_TEAM, args)?;
            for batch in 0..batches {
                if (batch + 1).is_multiple_of(BATCHES_PER_WAIT) {
                    self.device.synchronize()?;
                }
                let lists = &self.lists.arg(batch, word(COUNTERS));
                let groups = lists.group_count as usize;
                let args: &[&dyn Arg] = &[sources, targets, rule, softening2, overlap, lists, &watch];
                self.launch(&WALK, format!("walk_groups<{walked}>"), groups * WARP_SIZE, args)?;
                let args: &[&dyn Arg] = &[sources, targets, softening2, lists, locals, totals];
                self.launch(&FAR, format!("far_groups<{series}, {GROUP_TEAM}>"), groups * GROUP_TEAM, args)?;
                let args: &[&dyn Arg] = &[sources, targets, softening2, lists, totals, out, &watch];
                self.launch(&NEAR, format!("near_groups<{real}, {law}>"), groups * WARP_SIZE, args)?;
            }
            let args: &[&dyn Arg] = &[
                sources,
                &targets.cloud,
                totals,
                softening2,
                &tolerance,
                &samples,
                &word(COUNTERS + 1 + batches),
                &watch,
            ];
            self.launch(&AUDIT, format!("audit<{walked}>"), aim.samples * WARP_SIZE, args)
        }
    }
}
