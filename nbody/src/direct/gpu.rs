//! The launches of `direct/direct.cu`.

use nearkin_kernels::progress::{Task, Watch};
use nearkin_kernels::source::Ptr;
use nearkin_kernels::{Arg, Buffer, Grid, Program, Real, Result, WARP_SIZE, Zeroable};
use nearkin_octree::layout::TREE_HEADER;
use nearkin_warp_prims::WARP_HEADER;

use crate::audit::{AUDIT_HEADER, AuditSample};
use crate::field::Field;
use crate::output::gpu::{OUTPUT_HEADER, OutputArgs};
use crate::particles::Problem;
use crate::particles::arrays::PARTICLES_HEADER;
use crate::query::Wants;

shared! {
    header DECLARED = "nearkin-nbody/direct/gpu.rs", [];

    const THREADS: usize = 128;

    /// Sums over parts of the sources: by part, then component, then target.
    fields PartialArgs<W> {
        planes: Ptr<W>,
        targets: u32,
        parts: u32,
    }
}

static DIRECT: Program =
    program!("direct/direct.cu", DECLARED, AUDIT_HEADER, OUTPUT_HEADER, PARTICLES_HEADER, TREE_HEADER, WARP_HEADER);

/// The bytes of each coordinate that a thread holds in registers, over all of its targets.
const SYMMETRIC_HELD_BYTES: usize = 32;
const ONE_SIDED_HELD_BYTES: usize = 16;
/// Work is cut until each multiprocessor has this many pieces, so that all finish at about the same time...
const WARPS_PER_MULTIPROCESSOR: usize = 256;
const BLOCKS_PER_MULTIPROCESSOR: usize = 32;
/// ...but a warp takes at most this many strips, which keeps its sums short, and a target has at most this many parts.
const MOST_STRIPS: usize = 32;
const MOST_PARTS: usize = 256;
/// A sum with more pairs than this for each multiprocessor can be stopped. That is some milliseconds of work.
const UNWATCHED_PAIRS: usize = 1 << 25;

scratch! {
    pub(super) struct Scratch {
        planes: Buffer<u8>,
        samples: Buffer<AuditSample>,
    }
}

impl Scratch {
    /// It waits only for a long sum on a device with a callback, so that no later wait finds a stopped sum.
    pub fn sum<T: Real>(&mut self, problem: &Problem<T>, is_wide: bool, out: &mut Field<T>) -> Result<()> {
        let (wants, targets, device) = (problem.wants, problem.targets.len(), problem.device());
        let task = device.task(1);
        let watch = watch_if_long(&task, problem, targets)?;
        match is_wide {
            false if problem.is_symmetric => finish(problem, self.symmetric(problem, watch)?, out),
            false => finish(problem, self.one_sided::<T, T>(problem, targets, watch)?, out),
            true => finish(problem, self.one_sided::<T, f64>(problem, targets, watch)?, out),
        }?;
        if watch.is_active() {
            device.synchronize()?;
        }
        if wants.accelerations && wants.potentials { out.potentials.inherit_fault(&out.accelerations) } else { Ok(()) }
    }

    /// Compares `count` of the accelerations in `out`, at most all, with sums in float64. It waits.
    pub fn audit<T: Real>(&mut self, problem: &Problem<T>, count: usize, out: &Field<T>) -> Result<Vec<AuditSample>> {
        let (problem, device) = (&Problem { wants: Wants::ACCELERATIONS, ..*problem }, problem.device());
        let task = device.task(1);
        let right = self.one_sided::<T, f64>(problem, count, watch_if_long(&task, problem, count)?)?;
        self.samples.resize_for_overwrite(count)?;
        let (entry, grid) = (format!("compare<{}>", T::CUDA_NAME), Grid::covering(count, WARP_SIZE as u32));
        let (out, targets) = (OutputArgs::new(problem, out, Ptr::NULL), problem.targets.len() as u64);
        // SAFETY: there is a sample for each target of `right`, and the kernel only reads `out`.
        unsafe { device.launch(&DIRECT, &entry, grid, &[&right, &out, &targets, &self.samples])? };
        self.samples.to_vec()
    }

    fn symmetric<T: Real>(&mut self, problem: &Problem<T>, watch: Watch) -> Result<PartialArgs<T>> {
        let (count, held) = (problem.sources.len(), SYMMETRIC_HELD_BYTES / size_of::<T>());
        let tiles = count.div_ceil(WARP_SIZE * held);
        let strips = (tiles / 2 + 1) * held;
        let per_slice = (tiles * strips / (multiprocessors(problem) * WARPS_PER_MULTIPROCESSOR)).clamp(1, MOST_STRIPS);
        // Past millions of particles, slices grow so that the grid stays within its limit.
        let per_slice = per_slice.max((tiles * strips).div_ceil(1 << 31));
        let slices = strips.div_ceil(per_slice);
        self.planes.resize_filled(4 * count * size_of::<T>(), 0)?;
        let partials = PartialArgs { planes: self.planes.ptr().cast(), targets: count as u32, parts: 1 };
        let Wants { accelerations, potentials } = problem.wants;
        let entry = format!(
            "symmetric<{}, {}, {held}, {accelerations}, {potentials}>",
            T::CUDA_NAME,
            problem.input.law.cuda_name()
        );
        let grid = Grid::covering(tiles * slices * WARP_SIZE, THREADS as u32);
        let (particles, softening2) = (problem.sources.particles.args(), T::from_f64(problem.units.softening2));
        let args: &[&dyn Arg] = &[&particles, &softening2, &(slices as u32), &(per_slice as u32), &partials, &watch];
        // SAFETY: the particles are copied, and the planes are zeros for each of them.
        unsafe { problem.device().launch(&DIRECT, &entry, grid, args) }.map(|()| partials)
    }

    /// Sums in `W` at `count` targets: all of them, or else a sample.
    fn one_sided<T: Real, W: Real>(
        &mut self,
        problem: &Problem<T>,
        count: usize,
        watch: Watch,
    ) -> Result<PartialArgs<W>> {
        let held = ONE_SIDED_HELD_BYTES / size_of::<W>();
        let (target_blocks, tiles) = (count.div_ceil(THREADS * held), problem.sources.len().div_ceil(THREADS));
        let wanted_parts = (multiprocessors(problem) * BLOCKS_PER_MULTIPROCESSOR).div_ceil(target_blocks);
        let per_part = tiles.div_ceil(wanted_parts.min(MOST_PARTS));
        let parts = tiles.div_ceil(per_part);
        self.planes.resize_for_overwrite(parts * 4 * count * size_of::<W>())?;
        let partials = PartialArgs { planes: self.planes.ptr().cast(), targets: count as u32, parts: parts as u32 };
        let (Wants { accelerations, potentials }, law) = (problem.wants, problem.input.law.cuda_name());
        let entry =
            format!("one_sided<{}, {}, {law}, {held}, {accelerations}, {potentials}>", T::CUDA_NAME, W::CUDA_NAME);
        let [sources, targets] = [problem.sources, problem.targets].map(|set| set.particles.args());
        let (grid, softening2) =
            (Grid::new(target_blocks * parts, THREADS as u32), W::from_f64(problem.units.softening2));
        let args: &[&dyn Arg] = &[&sources, &targets, &softening2, &(per_part as u32), &partials, &watch];
        // SAFETY: the particles are copied, and the planes have room for each part of each target.
        unsafe { problem.device().launch(&DIRECT, &entry, grid, args) }.map(|()| partials)
    }
}

/// Adds up the parts of each target, and writes its row.
fn finish<T: Real, W: Real>(problem: &Problem<T>, partials: PartialArgs<W>, out: &mut Field<T>) -> Result<()> {
    let fault = out.arm_fault_slot(problem.input.describe_result())?;
    let entry = format!("finish<{}, {}>", T::CUDA_NAME, W::CUDA_NAME);
    let grid = Grid::covering(problem.targets.len(), THREADS as u32);
    // SAFETY: the partial sums are queued, and `out` has a row for each of their targets.
    unsafe { problem.device().launch(&DIRECT, &entry, grid, &[&partials, &OutputArgs::new(problem, out, fault)]) }
}

fn watch_if_long<T: Real>(task: &Task, problem: &Problem<T>, targets: usize) -> Result<Watch> {
    let is_long = problem.sources.len().saturating_mul(targets) > UNWATCHED_PAIRS * multiprocessors(problem);
    if is_long { task.watch() } else { Ok(Watch::zeroed()) }
}

fn multiprocessors<T: Real>(problem: &Problem<T>) -> usize {
    problem.device().gpu_info().map_or(1, |info| info.multiprocessors as usize)
}
