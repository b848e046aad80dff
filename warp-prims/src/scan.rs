//! Running sums, reductions and compaction.

use nearkin_kernels::source::CudaScalar;
use nearkin_kernels::{Buffer, Device, Pod, Result};

use crate::permute::expect_one_each;
use crate::{cpu, gpu};

/// A number that a [`Scanner`] takes: `u32`, `u64`, `i32`, `i64`, `f32` or `f64`. No other type can implement it.
///
/// Sums of integers wrap around. Sums of floats may differ in their last bits between devices and between runs.
pub trait Scalar: Arithmetic {}

/// What the algorithms need from a [`Scalar`], out of users' reach.
pub trait Arithmetic: CudaScalar + PartialOrd {
    /// The type that kernels add in: C++ lets only unsigned integers wrap.
    type Summed: CudaScalar;
    /// The value that `reduction` gives for no input.
    fn identity(reduction: Reduction) -> Self;
    /// One step of `reduction`.
    fn combine(self, other: Self, reduction: Reduction) -> Self;
}

macro_rules! scalars {
    ($($scalar:ty: $summed:ty, $add:path, $least:ident, $greatest:ident;)*) => {$(
        impl Scalar for $scalar {}

        impl Arithmetic for $scalar {
            type Summed = $summed;

            fn identity(reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => Self::default(),
                    Reduction::Min => Self::$greatest,
                    Reduction::Max => Self::$least,
                }
            }

            #[inline(always)]
            fn combine(self, other: Self, reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => $add(self, other),
                    Reduction::Min => self.min(other),
                    Reduction::Max => self.max(other),
                }
            }
        }
    )*};
}

scalars! {
    u32: u32, u32::wrapping_add, MIN, MAX;
    u64: u64, u64::wrapping_add, MIN, MAX;
    i32: u32, i32::wrapping_add, MIN, MAX;
    i64: u64, i64::wrapping_add, MIN, MAX;
    f32: f32, std::ops::Add::add, NEG_INFINITY, INFINITY;
    f64: f64, std::ops::Add::add, NEG_INFINITY, INFINITY;
}

/// How [`Scanner::reduce`] combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum; zero for no values.
    Sum,
    /// The least value that is not NaN; the type's greatest, or infinity, if there is none.
    Min,
    /// The greatest value that is not NaN; the type's least, or minus infinity, if there is none.
    Max,
}

/// Running sums, reductions and compaction, with the little scratch that they need.
///
/// On a GPU each call is one launch that reads its input once, and none waits. A call fails with
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if a buffer is on another device.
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
    device: Device,
    gpu: gpu::scan::Scratch,
}

static_assertions::assert_impl_all!(Scanner: Send, Sync);

impl Scanner {
    /// A scanner for buffers on `device`. It allocates on first use.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), gpu: gpu::scan::Scratch::new(device) }
    }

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
        self.prepare(counts, out, counts.len() + 1)?;
        if !self.device.is_cpu() {
            return self.gpu.running_sums(counts, out, [u32::CUDA_NAME, u64::CUDA_NAME], false);
        }
        let out = out.as_mut_slice()?;
        out[0] = 0;
        cpu::scan::running_sums::<_, _, true>(counts.as_slice()?, &mut out[1..]);
        Ok(())
    }

    /// Combines all of `input` into the one entry of `out`.
    pub fn reduce<T: Scalar>(&mut self, input: &Buffer<T>, reduction: Reduction, out: &mut Buffer<T>) -> Result<()> {
        self.prepare(input, out, 1)?;
        match self.device.is_cpu() {
            true => out.write(&[cpu::scan::reduce(input.as_slice()?, reduction)]),
            false => self.gpu.reduce(input, reduction, out),
        }
    }

    /// Copies the values whose `keep` is not zero to the front of `out`, in order, and their number to the one entry
    /// of `kept`. So that the call need not wait for that number, `out` is as long as `values` and ends in zeros.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if `values` and `keep` differ in length.
    pub fn compact<V: Pod>(
        &mut self,
        values: &Buffer<V>,
        keep: &Buffer<u8>,
        out: &mut Buffer<V>,
        kept: &mut Buffer<u64>,
    ) -> Result<()> {
        expect_one_each(values.len(), "values", keep.len(), "flags")?;
        self.prepare(keep, kept, 1)?;
        self.prepare(values, out, values.len())?;
        out.inherit_fault(keep)?;
        match self.device.is_cpu() {
            true => kept.write(&[cpu::scan::compact(values.as_slice()?, keep.as_slice()?, out.as_mut_slice()?) as u64]),
            false => self.gpu.compact(values, keep, out, kept),
        }
    }

    fn running_sums<T: Scalar, const INCLUSIVE: bool>(&mut self, input: &Buffer<T>, out: &mut Buffer<T>) -> Result<()> {
        self.prepare(input, out, input.len())?;
        if !self.device.is_cpu() {
            return self.gpu.running_sums(input, out, [T::Summed::CUDA_NAME; 2], INCLUSIVE);
        }
        cpu::scan::running_sums::<T, T, INCLUSIVE>(input.as_slice()?, out.as_mut_slice()?);
        Ok(())
    }

    fn prepare<T: Pod, U: Pod>(&self, input: &Buffer<T>, out: &mut Buffer<U>, out_len: usize) -> Result<()> {
        self.device.expect_same(input.device(), "the input")?;
        self.device.expect_same(out.device(), "the output")?;
        out.resize_for_overwrite(out_len)?;
        out.inherit_fault(input)
    }
}
