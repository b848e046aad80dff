//! Launches of `cuda/scan`.

use nearkin_kernels::source::{Ptr, shared};
use nearkin_kernels::{Buffer, Grid, Pod, Program, Result, program, scratch};

use super::scalar::{Reduction, Scalar};
use crate::arrays::{resting_counter, words_of};
use crate::headers::{GRID_HEADER, TileDescriptor};

shared! {
    header DECLARATIONS = "nearkin-warp-prims/scan/gpu.rs", [GRID_HEADER];

    /// A lane takes `VECTOR` neighboring values from each of `ROWS` rows, and a warp's rows follow each other.
    const VECTOR: usize = 4;
    const ROWS: usize = 4;

    /// How the tiles of one launch tell each other their totals.
    struct LookBackArgs {
        /// Zero between launches.
        tickets: Ptr<u32>,
        /// Two for each tile, none from this epoch or a later one.
        descriptors: Ptr<TileDescriptor>,
        epoch: u64,
    }
}

static PROGRAM: Program = program!("scan/scan.cu", DECLARATIONS);

const THREADS: u32 = 256;
const REDUCE_BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// A descriptor's tag holds twice the epoch in 32 bits.
const LAST_EPOCH: u64 = (1 << 31) - 1;

scratch! {
    /// Each method takes buffers on this device, with outputs of their final lengths.
    #[derive(Debug)]
    pub(super) struct ScanScratch {
        tickets: Buffer<u32>,
        /// Never cleared between launches: each launch has a higher `epoch`.
        descriptors: Buffer<[TileDescriptor; 2]>,
        epoch: u64 = 0,
        partials: Buffer<u64>,
    }
}

impl ScanScratch {
    /// `names` are the CUDA types that the input and the output are taken as.
    pub(super) fn running_sums<T: Pod, U: Pod>(
        &mut self,
        input: &Buffer<T>,
        out: &mut Buffer<U>,
        names: [&str; 2],
        inclusive: bool,
    ) -> Result<()> {
        let (look_back, grid) = self.start_epoch(out.len())?;
        let entry = format!("running_sums<{}, {}, {inclusive}>", names[0], names[1]);
        let (count, out_count) = (input.len() as u64, out.len() as u64);
        // SAFETY: the arguments match, each length is its buffer's, and there are descriptors for this grid.
        unsafe { input.device().launch(&PROGRAM, &entry, grid, &[input, &count, out, &out_count, &look_back]) }
    }

    pub(super) fn compact<V: Pod>(
        &mut self,
        values: &Buffer<V>,
        keep: &Buffer<u8>,
        out: &mut Buffer<V>,
        kept: &mut Buffer<u64>,
    ) -> Result<()> {
        if values.is_empty() {
            return kept.resize_filled(1, 0);
        }
        let (look_back, grid) = self.start_epoch(values.len())?;
        let (word, words) = words_of::<V>();
        let (entry, words, count) = (format!("compact<{word}>"), words as u64, values.len() as u64);
        // SAFETY: the arguments match, three buffers have `count` entries, and there are descriptors for this grid.
        unsafe {
            values.device().launch(&PROGRAM, &entry, grid, &[values, &words, keep, &count, out, kept, &look_back])
        }
    }

    pub(super) fn reduce<T: Scalar>(
        &mut self,
        input: &Buffer<T>,
        reduction: Reduction,
        out: &mut Buffer<T>,
    ) -> Result<()> {
        let device = input.device();
        let threads_wanted = input.len().div_ceil(ROWS * VECTOR).max(1);
        let grid = device.strided_grid(threads_wanted, THREADS, REDUCE_BLOCKS_PER_MULTIPROCESSOR);
        self.partials.resize_for_overwrite(grid.blocks())?;
        let entry = format!("reduce<{}>", T::cuda_reduction(reduction));
        let (count, identity) = (input.len() as u64, T::identity(reduction));
        let arrivals = resting_counter(&mut self.tickets)?;
        // SAFETY: the arguments match, and `partials` has eight bytes for each block.
        unsafe { device.launch(&PROGRAM, &entry, grid, &[input, &count, &identity, &self.partials, &arrivals, out]) }
    }

    fn start_epoch(&mut self, len: usize) -> Result<(LookBackArgs, Grid)> {
        let tiles = len.div_ceil(THREADS as usize * ROWS * VECTOR);
        if tiles > self.descriptors.len() || self.epoch == LAST_EPOCH {
            self.descriptors.resize_filled(tiles, 0)?;
            self.epoch = 0;
        }
        self.epoch += 1;
        let look_back = LookBackArgs {
            tickets: resting_counter(&mut self.tickets)?,
            descriptors: self.descriptors.ptr().cast(),
            epoch: self.epoch,
        };
        Ok((look_back, Grid::new(tiles, THREADS)))
    }
}
