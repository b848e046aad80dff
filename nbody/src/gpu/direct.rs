//! Launches for `direct.cu`.

use bytemuck::{Pod, Zeroable};
use nearkin_kernels::progress::{Task, Watch};
use nearkin_kernels::{Buffer, Device, Grid, Program, Real, Result};

use super::scene::{CloudArg, OutputArg};
use super::{HEADERS, WARP_SIZE};
use crate::Field;
use crate::accuracy::Sample;
use crate::query::Wants;
use crate::scene::Scene;
use crate::solver::Direct;

static DIRECT: Program = Program::new("direct.cu", include_str!("../../cuda/direct.cu"), HEADERS);

/// Mirrors `direct.cu`.
const THREADS: usize = 128;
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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Partials {
    planes: u64,
    targets: u32,
    parts: u32,
}

pub(super) struct DirectSums {
    device: Device,
    planes: Buffer<u8>,
    samples: Buffer<Sample>,
}

impl DirectSums {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), planes: Buffer::new(device), samples: Buffer::new(device) }
    }

    /// It waits only for a long sum on a device with a callback, so that no stopped sum is left for a later wait to find.
    pub fn sum<T: Real>(&mut self, scene: &Scene<T>, kind: Direct, out: &mut Field<T>) -> Result<()> {
        let wants = Wants { accelerations: !out.accelerations.is_empty(), potentials: !out.potentials.is_empty() };
        let (targets, device) = (scene.targets.len(), self.device.clone());
        let task = device.task(1);
        let watch = self.watch(&task, scene, targets)?;
        let (partials, summed) = match kind {
            Direct::Symmetric => (self.symmetric(scene, wants, watch)?, T::CUDA_NAME),
            Direct::OneSided => (self.one_sided::<T, T>(scene, targets, wants, watch)?, T::CUDA_NAME),
            Direct::Wide => (self.one_sided::<T, f64>(scene, targets, wants, watch)?, "double"),
        };
        let fault = match wants.accelerations {
            true => out.accelerations.arm_fault_slot(scene.describe)?.address(),
            false => out.potentials.arm_fault_slot(scene.describe)?.address(),
        };
        let (entry, grid) = (format!("finish<{}, {summed}>", T::CUDA_NAME), Grid::covering(targets, THREADS as u32));
        // SAFETY: the partial totals were just queued in that type, and `out` has a row for each of their targets.
        unsafe { self.device.launch(&DIRECT, &entry, grid, &[&partials, &OutputArg::new(scene, out, fault)])? };
        if watch.is_active() {
            device.synchronize()?;
        }
        if wants.accelerations && wants.potentials { out.potentials.inherit_fault(&out.accelerations) } else { Ok(()) }
    }

    /// `out` has accelerations, and `count` is at most their number. It waits.
    pub fn audit<T: Real>(&mut self, scene: &Scene<T>, count: usize, out: &Field<T>) -> Result<Vec<Sample>> {
        let (wants, device) = (Wants { accelerations: true, potentials: false }, self.device.clone());
        let task = device.task(1);
        let right = self.one_sided::<T, f64>(scene, count, wants, self.watch(&task, scene, count)?)?;
        self.samples.resize_for_overwrite(count)?;
        let (entry, grid) = (format!("compare<{}>", T::CUDA_NAME), Grid::covering(count, WARP_SIZE as u32));
        let (out, targets) = (OutputArg::new(scene, out, 0), scene.targets.len() as u64);
        // SAFETY: there is a sample for each target of `right`, and the kernel only reads `out`.
        unsafe { self.device.launch(&DIRECT, &entry, grid, &[&right, &out, &targets, &self.samples])? };
        self.samples.to_vec()
    }

    fn watch<T: Real>(&self, task: &Task, scene: &Scene<T>, targets: usize) -> Result<Watch> {
        let is_long = scene.sources.len().saturating_mul(targets) > UNWATCHED_PAIRS * self.multiprocessors();
        if is_long { task.watch() } else { Ok(Watch::zeroed()) }
    }

    fn multiprocessors(&self) -> usize {
        self.device.gpu_info().map_or(1, |info| info.multiprocessors as usize)
    }

    fn symmetric<T: Real>(&mut self, scene: &Scene<T>, wants: Wants, watch: Watch) -> Result<Partials> {
        let (count, held) = (scene.sources.len(), SYMMETRIC_HELD_BYTES / size_of::<T>());
        let tiles = count.div_ceil(WARP_SIZE * held);
        let strips = (tiles / 2 + 1) * held;
        let per_slice = (tiles * strips / (self.multiprocessors() * WARPS_PER_MULTIPROCESSOR)).clamp(1, MOST_STRIPS);
        // Past millions of particles, slices grow so that the grid stays within its limit.
        let per_slice = per_slice.max((tiles * strips).div_ceil(1 << 31));
        let slices = strips.div_ceil(per_slice);
        self.planes.resize_filled(4 * count * size_of::<T>(), 0)?;
        let partials = Partials { planes: self.planes.address(), targets: count as u32, parts: 1 };
        let Wants { accelerations, potentials } = wants;
        let entry =
            format!("symmetric<{}, {}, {held}, {accelerations}, {potentials}>", T::CUDA_NAME, scene.law.cuda_name());
        let grid = Grid::covering(tiles * slices * WARP_SIZE, THREADS as u32);
        let (cloud, softening2) = (CloudArg::new(&scene.sources.cloud), T::from_f64(scene.frame.softening2));
        // SAFETY: the cloud is staged, and the planes are zeros for each of its particles.
        unsafe {
            self.device.launch(
                &DIRECT,
                &entry,
                grid,
                &[&cloud, &softening2, &(slices as u32), &(per_slice as u32), &partials, &watch],
            )?
        };
        Ok(partials)
    }

    /// Sums in `W` at `count` targets: all of them, or else a sample.
    fn one_sided<T: Real, W: Real>(
        &mut self,
        scene: &Scene<T>,
        count: usize,
        wants: Wants,
        watch: Watch,
    ) -> Result<Partials> {
        let held = ONE_SIDED_HELD_BYTES / size_of::<W>();
        let (target_blocks, tiles) = (count.div_ceil(THREADS * held), scene.sources.len().div_ceil(THREADS));
        let wanted_parts = (self.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR).div_ceil(target_blocks);
        let per_part = tiles.div_ceil(wanted_parts.min(MOST_PARTS));
        let parts = tiles.div_ceil(per_part);
        self.planes.resize_for_overwrite(parts * 4 * count * size_of::<W>())?;
        let partials = Partials { planes: self.planes.address(), targets: count as u32, parts: parts as u32 };
        let (Wants { accelerations, potentials }, law) = (wants, scene.law.cuda_name());
        let entry =
            format!("one_sided<{}, {}, {law}, {held}, {accelerations}, {potentials}>", T::CUDA_NAME, W::CUDA_NAME);
        let [sources, targets] = [scene.sources, scene.targets].map(|side| CloudArg::new(&side.cloud));
        let (grid, softening2) =
            (Grid::new(target_blocks * parts, THREADS as u32), W::from_f64(scene.frame.softening2));
        // SAFETY: the clouds are staged, and the planes have room for each part of each target.
        unsafe {
            self.device.launch(
                &DIRECT,
                &entry,
                grid,
                &[&sources, &targets, &softening2, &(per_part as u32), &partials, &watch],
            )?
        };
        Ok(partials)
    }
}
