//! Launches of `cuda/scan.cu`.

use bytemuck::Zeroable;
use nearkin_kernels::source::CudaScalar;
use nearkin_kernels::{Buffer, Device, Grid, Pod, Program, Result};

use super::{GRID_HEADER, resting_counter, words_of};
use crate::{Reduction, Scalar};

static PROGRAM: Program = Program::new("scan.cu", include_str!("../../cuda/scan.cu"), &[GRID_HEADER]);

const THREADS: u32 = 256;
/// `ROWS * QUAD` of the kernels.
const VALUES_PER_THREAD: usize = 16;
const REDUCE_BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// A note's tag holds twice the sweep in 32 bits.
const LAST_SWEEP: u64 = (1 << 31) - 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Chain {
    tickets: u64,
    notes: u64,
    sweep: u64,
}

static_assertions::assert_eq_size!(Chain, [u64; 3]);

/// Each method takes buffers on this device, with outputs of their final lengths.
#[derive(Debug)]
pub(crate) struct Scratch {
    tickets: Buffer<u32>,
    /// Never cleared between launches: each launch has a higher `sweep`.
    notes: Buffer<[u64; 2]>,
    sweep: u64,
    partials: Buffer<u64>,
}

impl Scratch {
    pub(crate) fn new(device: &Device) -> Self {
        Self { tickets: Buffer::new(device), notes: Buffer::new(device), sweep: 0, partials: Buffer::new(device) }
    }

    /// `names` are the CUDA types that the input and the output are taken as.
    pub(crate) fn running_sums<T: Pod, U: Pod>(
        &mut self,
        input: &Buffer<T>,
        out: &mut Buffer<U>,
        names: [&str; 2],
        inclusive: bool,
    ) -> Result<()> {
        let (chain, grid) = self.start_sweep(out.len())?;
        let entry = format!("running_sums<{}, {}, {inclusive}>", names[0], names[1]);
        let (count, out_count) = (input.len() as u64, out.len() as u64);
        // SAFETY: the arguments match, each length is its buffer's, and the chain has notes for this grid.
        unsafe { input.device().launch(&PROGRAM, &entry, grid, &[input, &count, out, &out_count, &chain]) }
    }

    pub(crate) fn compact<V: Pod>(
        &mut self,
        values: &Buffer<V>,
        keep: &Buffer<u8>,
        out: &mut Buffer<V>,
        kept: &mut Buffer<u64>,
    ) -> Result<()> {
        if values.is_empty() {
            return kept.resize_filled(1, 0);
        }
        let (chain, grid) = self.start_sweep(values.len())?;
        let (word, words) = words_of::<V>();
        let (entry, words, count) = (format!("compact<{word}>"), words as u64, values.len() as u64);
        // SAFETY: the arguments match, three buffers have `count` entries, and the chain has notes for this grid.
        unsafe { values.device().launch(&PROGRAM, &entry, grid, &[values, &words, keep, &count, out, kept, &chain]) }
    }

    pub(crate) fn reduce<T: Scalar>(
        &mut self,
        input: &Buffer<T>,
        reduction: Reduction,
        out: &mut Buffer<T>,
    ) -> Result<()> {
        let device = input.device();
        let threads_wanted = input.len().div_ceil(VALUES_PER_THREAD).max(1);
        let grid = device.strided_grid(threads_wanted, THREADS, REDUCE_BLOCKS_PER_MULTIPROCESSOR);
        self.partials.resize_for_overwrite(grid.blocks())?;
        let entry = match reduction {
            Reduction::Sum => format!("reduce<{}, nearkin::Sum>", T::Summed::CUDA_NAME),
            Reduction::Min => format!("reduce<{}, nearkin::Min>", T::CUDA_NAME),
            Reduction::Max => format!("reduce<{}, nearkin::Max>", T::CUDA_NAME),
        };
        let (count, identity) = (input.len() as u64, T::identity(reduction));
        let arrivals = resting_counter(&mut self.tickets)?;
        // SAFETY: the arguments match, and `partials` has eight bytes for each block.
        unsafe { device.launch(&PROGRAM, &entry, grid, &[input, &count, &identity, &self.partials, &arrivals, out]) }
    }

    fn start_sweep(&mut self, len: usize) -> Result<(Chain, Grid)> {
        let tiles = len.div_ceil(THREADS as usize * VALUES_PER_THREAD);
        if tiles > self.notes.len() || self.sweep == LAST_SWEEP {
            self.notes.resize_filled(tiles, 0)?;
            self.sweep = 0;
        }
        self.sweep += 1;
        let chain =
            Chain { tickets: resting_counter(&mut self.tickets)?, notes: self.notes.address(), sweep: self.sweep };
        Ok((chain, Grid::new(tiles, THREADS)))
    }
}
