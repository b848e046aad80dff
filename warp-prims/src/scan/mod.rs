//! Running sums, reductions and compaction.

mod cpu;
mod gpu;
pub(crate) mod scalar;

use nearkin_kernels::source::{CudaScalar, Kernel};
use nearkin_kernels::{Buffer, Device, Pod, Result, scratch};

use self::scalar::{Reduction, Scalar};
use crate::arrays::expect_one_each;

scratch! {
    /// Running sums, reductions and compaction, with the little scratch that they need.
    ///
    /// On a GPU each call is one launch that reads its input once, and none waits. A call fails if a buffer is on
    /// another device.
    ///
    /// ```
    /// use nearkin_warp_prims::{Buffer, Device, Scanner};
    ///
    /// let device = Device::auto();
    /// let mut starts = Buffer::new(&device);
    /// Scanner::new(&device).offsets(&device.upload(&[3, 0, 2])?, &mut starts)?;
    /// assert_eq!(starts.to_vec()?, [0, 3, 3, 5]);
    /// # Ok::<(), nearkin_warp_prims::Error>(())
    /// ```
    #[derive(Debug)]
    pub struct Scanner {
        device: Device => Device::clone,
        gpu: gpu::ScanScratch,
    }
}

static_assertions::assert_impl_all!(Scanner: Send, Sync);

impl Scanner {
    /// Sets `out[i]` to the sum of `input[..i]`.
    pub fn exclusive_sum<T: Scalar>(&mut self, input: &Buffer<T>, out: &mut Buffer<T>) -> Result<()> {
        self.running_sums::<T, false>(input, out)
    }

    /// Sets `out[i]` to the sum of `input[..=i]`.
    pub fn inclusive_sum<T: Scalar>(&mut self, input: &Buffer<T>, out: &mut Buffer<T>) -> Result<()> {
        self.running_sums::<T, true>(input, out)
    }

    /// Turns the lengths of rows into their starts, in 64 bits. `out` gets one entry more, which is the total.
    pub fn offsets(&mut self, counts: &Buffer<u32>, out: &mut Buffer<u64>) -> Result<()> {
        self.prepare((counts, "counts"), (out, "out"), counts.len() + 1)?;
        if !self.device.is_cpu() {
            return self.gpu.running_sums(counts, out, [u32::CUDA_NAME, u64::CUDA_NAME], false);
        }
        let out = out.as_mut_slice()?;
        out[0] = 0;
        cpu::running_sums::<_, _, true>(counts.as_slice()?, &mut out[1..]);
        Ok(())
    }

    /// The kernel of [`Scanner::offsets`], for [`Device::while_compiling`].
    pub fn offsets_kernel() -> Kernel<'static> {
        gpu::running_sums_kernel([u32::CUDA_NAME, u64::CUDA_NAME], false)
    }

    /// Combines all of `input` into the one entry of `out`.
    pub fn reduce<T: Scalar>(&mut self, input: &Buffer<T>, reduction: Reduction, out: &mut Buffer<T>) -> Result<()> {
        self.prepare((input, "input"), (out, "out"), 1)?;
        match self.device.is_cpu() {
            true => out.write(&[cpu::reduce(input.as_slice()?, reduction)]),
            false => self.gpu.reduce(input, reduction, out),
        }
    }

    /// Copies the values whose `keep` is not zero to the front of `out`, in order, and their number to the one entry
    /// of `kept`. So that the call need not wait for that number, `out` is as long as `values` and ends in zeros.
    ///
    /// # Errors
    ///
    /// If `values` and `keep` differ in length.
    pub fn compact<V: Pod>(
        &mut self,
        values: &Buffer<V>,
        keep: &Buffer<u8>,
        out: &mut Buffer<V>,
        kept: &mut Buffer<u64>,
    ) -> Result<()> {
        expect_one_each((values.len(), "values"), (keep.len(), "flags"), "keep")?;
        self.prepare((keep, "keep"), (kept, "kept"), 1)?;
        self.prepare((values, "values"), (out, "out"), values.len())?;
        out.inherit_fault(keep)?;
        match self.device.is_cpu() {
            true => kept.write(&[cpu::compact(values.as_slice()?, keep.as_slice()?, out.as_mut_slice()?) as u64]),
            false => self.gpu.compact(values, keep, out, kept),
        }
    }

    fn running_sums<T: Scalar, const INCLUSIVE: bool>(&mut self, input: &Buffer<T>, out: &mut Buffer<T>) -> Result<()> {
        self.prepare((input, "input"), (out, "out"), input.len())?;
        if !self.device.is_cpu() {
            return self.gpu.running_sums(input, out, [T::Summed::CUDA_NAME; 2], INCLUSIVE);
        }
        cpu::running_sums::<T, T, INCLUSIVE>(input.as_slice()?, out.as_mut_slice()?);
        Ok(())
    }

    /// Checks an input and an output, each with its argument's name, and sizes the output.
    fn prepare<T: Pod, U: Pod>(
        &self,
        (input, input_name): (&Buffer<T>, &'static str),
        (out, out_name): (&mut Buffer<U>, &'static str),
        out_len: usize,
    ) -> Result<()> {
        self.device.expect_same(input.device(), input_name)?;
        self.device.expect_same(out.device(), out_name)?;
        out.resize_for_overwrite(out_len)?;
        out.inherit_fault(input)
    }
}
