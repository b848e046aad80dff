//! Launches of `cuda/permute.cu`.

use bytemuck::Zeroable;
use nearkin_kernels::{Buffer, Device, Grid, Pod, Program, Result, invalid};

use super::words_of;
use crate::fault::{describe_gather, describe_permutation};
use crate::permute::Marks;

static PROGRAM: Program = Program::new("permute.cu", include_str!("../../cuda/permute.cu"), &[]);

const THREADS: u32 = 256;
const WORDS_PER_BLOCK: u32 = 4 * THREADS;
const COPY_BLOCKS_PER_MULTIPROCESSOR: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    count: u64,
    words: u32,
    values_per_block: u32,
}

static_assertions::assert_eq_size!(Layout, [u64; 2]);

/// The name of the word that `count` values of `V` move in, their layout, and the grid for them.
fn lay_out<V>(count: usize) -> Result<(&'static str, Layout, Grid)> {
    let (word, words) = words_of::<V>();
    let too_large = |_| invalid(format!("cannot move values of {} bytes; keep each under 2 GiB", size_of::<V>()));
    let words = i32::try_from(words).map_err(too_large)? as u32;
    let values_per_block = (WORDS_PER_BLOCK / words.max(1)).max(1);
    let grid = Grid::new(count.div_ceil(values_per_block as usize), THREADS);
    Ok((word, Layout { count: count as u64, words, values_per_block }, grid))
}

/// `out` is as long as `indices`, and all three are on one GPU.
pub(crate) fn gather<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    let fault = out.arm_fault_slot(describe_gather)?.address();
    out.inherit_fault(source).and_then(|()| out.inherit_fault(indices))?;
    // SAFETY: `out` has room for a value for each index.
    unsafe { gather_to(source, indices, out.address(), fault) }
}

/// `order` is as long as `values`, `scratch` has room for them, and all three are on one GPU.
pub(crate) fn gather_in_place<V: Pod>(
    values: &mut Buffer<V>,
    order: &Buffer<u32>,
    scratch: &mut Buffer<u128>,
    fault: u64,
) -> Result<()> {
    let (word, words) = words_of::<V>();
    // SAFETY: both buffers hold this many values.
    unsafe {
        gather_to(values, order, scratch.address(), fault)?;
        copy_words(values.device(), word, scratch.address(), values.len() * words, values.address())
    }
}

/// Without a `source`, it scatters the `u32` values 0, 1, 2 and so on. `out` has room for the values and the marks.
pub(crate) fn scatter<V: Pod>(
    source: Option<&Buffer<V>>,
    indices: &Buffer<u32>,
    out: &mut Buffer<V>,
    marks: Marks,
) -> Result<()> {
    let (word, layout, grid) = lay_out::<V>(indices.len())?;
    let fault = out.arm_fault_slot(describe_permutation)?.address();
    source.map_or(Ok(()), |source| out.inherit_fault(source)).and_then(|()| out.inherit_fault(indices))?;
    let (source, seen) = (source.map_or(0, Buffer::address), out.address() + marks.offset as u64);
    let device = indices.device();
    // SAFETY: the arguments match, the marks lie within `out`, and the kernel checks each index before it writes.
    unsafe {
        copy_words(device, words_of::<u32>().0, 0, marks.words, seen)?;
        device.launch(&PROGRAM, &format!("scatter<{word}>"), grid, &[&source, indices, &layout, out, &seen, &fault])
    }
}

/// # Safety
/// `out` has room for a value for each index. `fault` is a fault slot, or no index is out of range.
unsafe fn gather_to<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: u64, fault: u64) -> Result<()> {
    let (word, layout, grid) = lay_out::<V>(indices.len())?;
    let (entry, source_count) = (format!("gather<{word}>"), source.len() as u64);
    // SAFETY: the arguments match, the kernel checks each index before it reads, and the caller vouches for `out`.
    unsafe { source.device().launch(&PROGRAM, &entry, grid, &[source, &source_count, indices, &layout, &out, &fault]) }
}

/// # Safety
/// `to`, and `from` unless it is null, are distinct arrays of `count` words.
unsafe fn copy_words(device: &Device, word: &str, from: u64, count: usize, to: u64) -> Result<()> {
    let grid = device.strided_grid(count, THREADS, COPY_BLOCKS_PER_MULTIPROCESSOR);
    // SAFETY: the caller's promise.
    unsafe { device.launch(&PROGRAM, &format!("copy_words<{word}>"), grid, &[&from, &(count as u64), &to]) }
}
