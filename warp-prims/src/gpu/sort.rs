//! Launches of the sort's kernels.
//!
//! A few thousand keys take one launch of `sort_small`. More take four, and the host never learns what they decide:
//!
//! 1. `survey` counts all digits, and samples how many leading digits it takes to tell keys apart.
//! 2. `sweep` sorts by those digits alone, or by all where that is cheaper. It skips digits that never vary.
//! 3. `finish` sorts the short runs of keys that agree in those digits, within a budget that is linear in their number.
//! 4. `sweep` runs again, over all digits, only if the sample misled and `finish` ran out of budget.

use std::ops::Range;

use bytemuck::Zeroable;
use nearkin_kernels::{Buffer, Device, Grid, Header, Pod, Program, Result};

use super::{GRID_HEADER, resting_counter};
use crate::SortKey;
use crate::sort::Carried;

const SORT_HEADER: Header = Header::new("nearkin/sort.cuh", include_str!("../../cuda/sort.cuh"), &[GRID_HEADER]);
const PLAN_HEADER: Header =
    Header::new("nearkin/sort_plan.cuh", include_str!("../../cuda/sort_plan.cuh"), &[SORT_HEADER]);
static SURVEY: Program = Program::new("sort_survey.cu", include_str!("../../cuda/sort_survey.cu"), &[SORT_HEADER]);
static SWEEP: Program = Program::new("sort_sweep.cu", include_str!("../../cuda/sort_sweep.cu"), &[PLAN_HEADER]);
static FINISH: Program = Program::new("sort_finish.cu", include_str!("../../cuda/sort_finish.cu"), &[SORT_HEADER]);

// These mirror the kernels.
const BINS: usize = 256;
const MAX_DIGITS: usize = 16;
const SURVEY_THREADS: u32 = 512;
const SURVEY_BATCH: usize = 4;
const FINISH_THREADS: u32 = 256;
const KEYS_PER_SMALL_BLOCK: usize = 16;

/// Up to here, comparing all keys with each other takes less time than the launches of a radix sort.
const SMALL_LEN: u32 = 4096;
const SURVEY_BLOCKS_PER_MULTIPROCESSOR: usize = 2;

/// The tile of `sweep`.
#[derive(Clone, Copy)]
struct Shape {
    threads: u32,
    items: usize,
    look_back: u32,
    blocks_per_multiprocessor: usize,
}

impl Shape {
    /// The largest tile that keeps every multiprocessor busy and that its shared memory has room for.
    fn choose(device: &Device, len: usize, pair_bytes: usize) -> Self {
        let (multiprocessors, room) =
            device.gpu_info().map_or((1, 0), |info| (info.multiprocessors, info.max_shared_bytes));
        let shape = |threads, bytes_per_thread: usize, look_back, blocks_per_multiprocessor| Self {
            threads,
            items: (bytes_per_thread / pair_bytes).min(16),
            look_back,
            blocks_per_multiprocessor,
        };
        let (large, medium, small) = (shape(384, 192, 1, 2), shape(256, 96, 4, 4), shape(256, 48, 4, 4));
        let fills_card = |shape: Self| len >= shape.size() * multiprocessors as usize;
        if fills_card(large) && large.shared_bytes(pair_bytes) * large.blocks_per_multiprocessor < room as usize {
            return large;
        }
        if fills_card(medium) { medium } else { small }
    }

    fn size(self) -> usize {
        self.threads as usize * self.items
    }

    /// The size of `Tile::Shared`.
    fn shared_bytes(self, pair_bytes: usize) -> usize {
        self.size() * pair_bytes + 16 + (self.threads as usize / 32 * 2 + 4) * BINS
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    /// Keys, values, spare keys and spare values.
    arrays: [u64; 4],
    bits: [u32; 2],
    count: u32,
    numbers_values: u32,
}

static_assertions::assert_eq_size!(Job, [u64; 6]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Control {
    histogram: [[u32; BINS]; MAX_DIGITS],
    pairs_sharing: [u64; MAX_DIGITS],
    pub(super) finish_work: u64,
    varying_digits: u32,
    pub(super) planned_digits: u32,
    pub(super) planned_stages: u32,
    pub(super) finish_depth: u32,
    /// Tickets and finished tiles, of the first launch of `sweep` and of the fallback.
    pub(super) progress: [[u32; 2]; 2],
}

static_assertions::const_assert_eq!(size_of::<Control>(), 16552);

pub(super) fn survey_grid(device: &Device, len: usize) -> Grid {
    device.strided_grid(len.div_ceil(SURVEY_BATCH), SURVEY_THREADS, SURVEY_BLOCKS_PER_MULTIPROCESSOR)
}

#[derive(Debug)]
pub(crate) struct Scratch {
    device: Device,
    pub(super) control: Buffer<Control>,
    notes: Buffer<u64>,
    arrivals: Buffer<u32>,
}

impl Scratch {
    pub(crate) fn new(device: &Device) -> Self {
        let (control, notes, arrivals) = (Buffer::new(device), Buffer::new(device), Buffer::new(device));
        Self { device: device.clone(), control, notes, arrivals }
    }

    /// Sorts `count` pairs by `bits`, which lie within the key. With `numbered`, the values start as `0..count`.
    ///
    /// # Safety
    /// `arrays` are the keys, the values, spare keys and spare values: distinct, on this device and `count` long.
    pub(crate) unsafe fn sort<K: SortKey, V: Carried>(
        &mut self,
        arrays: [u64; 4],
        count: u32,
        bits: Range<u32>,
        numbered: bool,
    ) -> Result<()> {
        let (device, len) = (&self.device, count as usize);
        let types = format!("{}, {}", K::CUDA_NAME, V::CUDA_NAME);
        let job = Job { arrays, bits: [bits.start, bits.end], count, numbers_values: numbered.into() };
        if bits.is_empty() {
            let grid = Grid::covering(if numbered { len } else { 0 }, FINISH_THREADS);
            // SAFETY: values that are to be numbered are `count` of `u32`.
            return unsafe { device.launch(&FINISH, "number", grid, &[&arrays[1], &count]) };
        }
        if count <= SMALL_LEN {
            let grid = Grid::new(len.div_ceil(KEYS_PER_SMALL_BLOCK), FINISH_THREADS);
            let arrivals = resting_counter(&mut self.arrivals)?;
            // SAFETY: the arguments and the grid match the kernel, and the caller vouches for the arrays.
            return unsafe { device.launch(&FINISH, &format!("sort_small<{types}>"), grid, &[&job, &arrivals]) };
        }

        let pair_bytes = size_of::<K>() + size_of::<V>();
        let shape = Shape::choose(device, len, pair_bytes);
        let tiles = len.div_ceil(shape.size());
        self.notes.resize_for_overwrite(tiles * BINS)?;
        self.control.resize_filled(1, 0)?;
        let (control, notes, note_count) = (&self.control, &self.notes, self.notes.len() as u64);

        let survey = format!("survey<{}>", K::CUDA_NAME);
        let survey_grid = survey_grid(device, len);
        let survey_threads = survey_grid.blocks() * SURVEY_THREADS as usize;
        let partners = len.div_ceil(survey_threads) as u32;
        let sampled_pairs = u64::from(partners) * survey_threads as u64;

        let Shape { threads, items, look_back, blocks_per_multiprocessor } = shape;
        let sweep = format!("sweep<{types}, {threads}, {items}, {look_back}, {blocks_per_multiprocessor}>");
        let sweep_grid = (device.strided_grid(tiles * threads as usize, threads, blocks_per_multiprocessor))
            .with_shared_bytes(shape.shared_bytes(pair_bytes) as u32);
        let finish_grid = Grid::covering(len, FINISH_THREADS);

        // SAFETY: the arguments and the grids match the kernels, which run in the order that they require, with a
        // zeroed control block and notes for each tile. The caller vouches for the arrays.
        unsafe {
            let survey_args = [
                &arrays[0] as _,
                &count as _,
                &job.bits as _,
                &partners as _,
                control as _,
                notes as _,
                &note_count as _,
            ];
            device.launch(&SURVEY, &survey, survey_grid, &survey_args)?;
            device.launch(&SWEEP, &sweep, sweep_grid, &[&job, control, notes, &sampled_pairs, &0_u32])?;
            device.launch(&FINISH, &format!("finish<{types}>"), finish_grid, &[&job, control])?;
            device.launch(&SWEEP, &sweep, sweep_grid, &[&job, control, notes, &sampled_pairs, &1_u32])
        }
    }
}
