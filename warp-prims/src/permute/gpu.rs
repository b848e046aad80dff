//! Launches of `cuda/permute`.

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::source::{ConstPtr, CudaScalar, Ptr, shared};
use nearkin_kernels::{Buffer, Cause, Device, Grid, Pod, Program, Result, Values, program};

use super::indices::{FAULT_CODES, Marks, describe_gather, describe_permutation};
use crate::arrays::words_of;

shared! {
    header DECLARATIONS = "nearkin-warp-prims/permute/gpu.rs", [FAULT_CODES];

    /// Loads that each thread keeps in flight.
    const BATCH: u32 = 4;

    /// How `count` values are cut into words and shared out.
    fields PermuteArgs {
        count: u64,
        /// In each value.
        words: u32,
        values_per_block: u32,
    }
}

static PROGRAM: Program = program!("permute/permute.cu", DECLARATIONS);

const THREADS: u32 = 256;
const COPY_BLOCKS_PER_MULTIPROCESSOR: usize = 16;

/// The name of the word that `count` values of `V` move in, their arguments, and the grid for them.
fn lay_out<V>(count: usize) -> Result<(&'static str, PermuteArgs, Grid)> {
    let (word, words) = words_of::<V>();
    let too_large = || format!("cannot move values of {} bytes; keep each under 2 GiB", size_of::<V>());
    let words = i32::try_from(words).map_err(|_| Cause::OverLimit.error("values", too_large()))? as u32;
    let values_per_block = (BATCH * THREADS / words.max(1)).max(1);
    let grid = Grid::new(count.div_ceil(values_per_block as usize), THREADS);
    Ok((word, PermuteArgs { count: count as u64, words, values_per_block }, grid))
}

/// `out` is as long as `indices`, and all three are on one GPU.
pub(super) fn gather<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    let fault = out.arm_fault_slot(describe_gather)?;
    out.inherit_fault(source).and_then(|()| out.inherit_fault(indices))?;
    // SAFETY: `out` has room for a value for each index.
    unsafe { gather_to(source, indices, out.ptr(), fault) }
}

/// `order` is as long as `values`, `scratch` has room for them, and all three are on one GPU.
pub(super) fn gather_in_place<V: Pod>(
    values: &mut Buffer<V>,
    order: &Buffer<u32>,
    scratch: &mut Buffer<u128>,
    fault: Ptr<FaultSlot>,
) -> Result<()> {
    let (word, words) = words_of::<V>();
    // SAFETY: both buffers hold this many values.
    unsafe {
        gather_to(values, order, scratch.ptr().cast(), fault)?;
        copy_words(values.device(), word, scratch.const_ptr().cast(), values.len() * words, values.ptr())
    }
}

/// `out` has room for the values and the marks.
pub(super) fn scatter<V: Pod>(
    source: Option<&Buffer<V>>,
    indices: &Buffer<u32>,
    out: &mut Buffer<V>,
    marks: Marks,
) -> Result<()> {
    let (word, args, grid) = lay_out::<V>(indices.len())?;
    let fault = out.arm_fault_slot(describe_permutation)?;
    source.map_or(Ok(()), |source| out.inherit_fault(source)).and_then(|()| out.inherit_fault(indices))?;
    let (source, seen) =
        (source.map_or(ConstPtr::NULL, Buffer::const_ptr), out.ptr().cast::<u8>().offset(marks.offset));
    let device = indices.device();
    // SAFETY: the arguments match, the marks lie within `out`, and the kernel checks each index before it writes.
    unsafe {
        copy_words(device, u32::CUDA_NAME, ConstPtr::NULL, marks.words, seen)?;
        device.launch(&PROGRAM, &format!("scatter<{word}>"), grid, &[&source, indices, &args, out, &seen, &fault])
    }
}

/// # Safety
/// `out` is as long as `indices`, and both are on one GPU.
pub(super) unsafe fn narrow(indices: Values<i64>, out: &mut Buffer<u32>) -> Result<()> {
    let (grid, count) = (Grid::per_item(out.len()), out.len() as u64);
    // SAFETY: the caller's promise.
    unsafe { out.device().launch(&PROGRAM, "narrow", grid, &[&indices.const_ptr(), &count, out]) }
}

/// # Safety
/// `out` has room for a value for each index. `fault` is a fault slot, or no index is out of range.
unsafe fn gather_to<V: Pod>(
    source: &Buffer<V>,
    indices: &Buffer<u32>,
    out: Ptr<V>,
    fault: Ptr<FaultSlot>,
) -> Result<()> {
    let (word, args, grid) = lay_out::<V>(indices.len())?;
    let (entry, source_count) = (format!("gather<{word}>"), source.len() as u64);
    // SAFETY: the arguments match, the kernel checks each index before it reads, and the caller vouches for `out`.
    unsafe { source.device().launch(&PROGRAM, &entry, grid, &[source, &source_count, indices, &args, &out, &fault]) }
}

/// # Safety
/// `to`, and `from` unless it is null, are distinct arrays of `count` words.
unsafe fn copy_words<V: Pod>(device: &Device, word: &str, from: ConstPtr<V>, count: usize, to: Ptr<V>) -> Result<()> {
    let grid = device.strided_grid(count, THREADS, COPY_BLOCKS_PER_MULTIPROCESSOR);
    // SAFETY: the caller's promise.
    unsafe { device.launch(&PROGRAM, &format!("copy_words<{word}>"), grid, &[&from, &(count as u64), &to]) }
}
