//! Launches of `cuda/scan`.

use nearkin_kernels::source::{Kernel, Ptr, shared};
use nearkin_kernels::{Buffer, Grid, Pod, Program, Result, program, scratch};

use super::scalar::{Reduction, Scalar};
use crate::arrays::{resting, words_of};
use crate::headers::{GRID_HEADER, TileDescriptor};

shared! {
    header DECLARATIONS = "nearkin-warp-prims/scan/gpu.rs", [GRID_HEADER];

    /// A lane takes `VECTOR` neighboring values from each of `ROWS` rows, and a warp's rows follow each other.
    const VECTOR: usize = 4;
    const ROWS: usize = 4;

    /// A descriptor's tag holds twice the epoch in 32 bits.
    const LAST_EPOCH: u32 = (1 << 31) - 1;

    struct ScanCounters {
        /// In the high half, the epochs that are over. In the low half, the tickets taken in the running one.
        turns: u64,
        /// Zero between launches.
        arrivals: u32,
        padding: u32,
    }

    /// How the tiles of one launch tell each other their totals.
    struct LookBackArgs {
        counters: Ptr<ScanCounters>,
        /// At least two for each tile, all from epochs that are over.
        descriptors: Ptr<TileDescriptor>,
        descriptor_count: u64,
    }
}

static PROGRAM: Program = program!("scan/scan.cu", DECLARATIONS);

const THREADS: u32 = 256;
const REDUCE_BLOCKS_PER_MULTIPROCESSOR: usize = 8;

scratch! {
    /// Each method takes buffers on this device, with outputs of their final lengths.
    #[derive(Debug)]
    pub(super) struct ScanScratch {
        counters: Buffer<ScanCounters>,
        /// Not cleared between launches: each launch has a higher epoch.
        descriptors: Buffer<TileDescriptor>,
        partials: Buffer<u64>,
    }
}

pub(super) fn running_sums_kernel([from, to]: [&str; 2], inclusive: bool) -> Kernel<'static> {
    (&PROGRAM, format!("running_sums<{from}, {to}, {inclusive}>"))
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
        let (look_back, grid) = self.look_back(out.len())?;
        let (program, entry) = running_sums_kernel(names, inclusive);
        let (count, out_count) = (input.len() as u64, out.len() as u64);
        // SAFETY: the arguments match, each length is its buffer's, and there are descriptors for this grid.
        unsafe { input.device().launch(program, &entry, grid, &[input, &count, out, &out_count, &look_back]) }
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
        let (look_back, grid) = self.look_back(values.len())?;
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
        let counters = resting(&mut self.counters)?;
        // SAFETY: the arguments match, and `partials` has eight bytes for each block.
        unsafe { device.launch(&PROGRAM, &entry, grid, &[input, &count, &identity, &self.partials, &counters, out]) }
    }

    fn look_back(&mut self, len: usize) -> Result<(LookBackArgs, Grid)> {
        let tiles = len.div_ceil(THREADS as usize * ROWS * VECTOR);
        if 2 * tiles > self.descriptors.len() {
            // All of the memory is in use, so that a launch which a graph holds knows of every descriptor.
            self.descriptors.resize_for_overwrite(2 * tiles)?;
            self.descriptors.resize_filled(self.descriptors.capacity(), 0)?;
        }
        let look_back = LookBackArgs {
            counters: resting(&mut self.counters)?,
            descriptors: self.descriptors.ptr(),
            descriptor_count: self.descriptors.len() as u64,
        };
        Ok((look_back, Grid::new(tiles, THREADS)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle;

    #[test]
    fn the_epochs_start_again_after_the_last() -> Result<()> {
        for device in nearkin_testkit::devices().iter().filter(|device| !device.is_cpu()) {
            let (mut scratch, turns) = (ScanScratch::new(device), u64::from(LAST_EPOCH - 2) << 32);
            scratch.counters.write(&[ScanCounters { turns, arrivals: 0, padding: 0 }])?;
            // The last epoch is a short one, which must also clear what the long one before it left.
            for (value, len) in [(1, 20_000), (2, 5000), (3, 20_000), (4, 20_000)] {
                let (values, mut sums) = (vec![value; len], device.zeros::<u64>(len)?);
                scratch.running_sums(&device.upload::<u64>(&values)?, &mut sums, ["nearkin::u64"; 2], true)?;
                assert!(sums.to_vec()? == oracle::inclusive_sum(&values), "{value} on {device}");
            }
            assert_eq!(scratch.counters.read_one(0)?.turns, 2 << 32, "on {device}");
        }
        Ok(())
    }
}
