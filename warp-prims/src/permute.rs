//! Moving values by index.

use nearkin_kernels::{Buffer, Pod, Result, invalid};

use crate::{cpu, fault, gpu};

/// Sets `out[i] = source[indices[i]]`. Indices may repeat, and `out` gets their length. It does not wait.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the buffers are on different devices, or an index is
/// out of range. A GPU reports the latter from `out`'s [`Buffer::to_vec`] or [`Buffer::check`].
pub fn gather<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    let device = source.device();
    device.expect_same(indices.device(), "the index buffer")?;
    device.expect_same(out.device(), "the output")?;
    out.resize_for_overwrite(indices.len())?;
    if size_of::<V>() == 0 {
        return Ok(());
    }
    if device.is_cpu() {
        return cpu::permute::gather(source.as_slice()?, indices.as_slice()?, out.as_mut_slice()?);
    }
    gpu::permute::gather(source, indices, out)
}

/// Sets `out[indices[i]] = source[i]`, which undoes a [`gather`] by the same permutation. It does not wait.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the buffers are on different devices, the lengths
/// differ, or `indices` is no permutation. A GPU reports the last from `out`'s [`Buffer::to_vec`] or [`Buffer::check`].
pub fn scatter<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    source.device().expect_same(indices.device(), "the index buffer")?;
    expect_one_each(source.len(), "values", indices.len(), "indices")?;
    if size_of::<V>() == 0 {
        source.device().expect_same(out.device(), "the output")?;
        return out.resize_for_overwrite(source.len());
    }
    let marks = resize_with_marks(indices, out)?;
    let result = match source.device().is_cpu() {
        true => cpu::permute::scatter(source.as_slice()?, indices.as_slice()?, out.as_mut_slice()?, marks),
        false => gpu::permute::scatter(Some(source), indices, out, marks),
    };
    out.truncate(indices.len());
    result
}

/// Sets `out[order[i]] = i`: where each value went, given where each came from. It does not wait.
///
/// # Errors
///
/// As for [`scatter`].
pub fn invert_permutation(order: &Buffer<u32>, out: &mut Buffer<u32>) -> Result<()> {
    let marks = resize_with_marks(order, out)?;
    let result = match order.device().is_cpu() {
        true => cpu::permute::invert(order.as_slice()?, out.as_mut_slice()?, marks),
        false => gpu::permute::scatter(None, order, out, marks),
    };
    out.truncate(order.len());
    result
}

/// Replaces `values[i]` by `values[order[i]]`, through a scratch that arrays of any type can share. The buffer keeps
/// its address. An index out of range is reported as by [`gather`], with `values` as the output.
pub fn gather_in_place<V: Pod>(values: &mut Buffer<V>, order: &Buffer<u32>, scratch: &mut Buffer<u128>) -> Result<()> {
    values.device().expect_same(order.device(), "the order")?;
    values.device().expect_same(scratch.device(), "the scratch")?;
    expect_one_each(values.len(), "values", order.len(), "indices")?;
    let fault =
        if values.device().is_cpu() { 0 } else { values.arm_another_fault_slot(fault::describe_gather)?.address() };
    values.inherit_fault(order)?;
    reorder(values, order, scratch, fault)
}

/// The work of [`gather_in_place`] on checked arguments. `fault` may be null if `order` is known to be in range.
pub(crate) fn reorder<V: Pod>(
    values: &mut Buffer<V>,
    order: &Buffer<u32>,
    scratch: &mut Buffer<u128>,
    fault: u64,
) -> Result<()> {
    if size_of::<V>() == 0 {
        return Ok(());
    }
    resize_scratch::<V>(scratch, values.len())?;
    if values.device().is_cpu() {
        let scratch = cpu::scratch_as(scratch, values.len())?;
        return cpu::permute::gather_in_place(values.as_mut_slice()?, order.as_slice()?, scratch);
    }
    gpu::permute::gather_in_place(values, order, scratch, fault)
}

/// Makes room in an untyped scratch for `len` values of `T`.
pub(crate) fn resize_scratch<T>(scratch: &mut Buffer<u128>, len: usize) -> Result<()> {
    scratch.resize_for_overwrite(len.saturating_mul(size_of::<T>()).div_ceil(size_of::<u128>()))
}

/// Fails unless two arrays that go together have the same length.
pub(crate) fn expect_one_each(len: usize, what: &str, other_len: usize, other: &str) -> Result<()> {
    if len == other_len {
        return Ok(());
    }
    Err(invalid(format!("there are {len} {what} but {other_len} {other}; give both the same length")))
}

/// Where the bits that tell a repeated index lie in the output's memory, behind its values. Borrowing that room is
/// what lets a free function check a permutation without allocating each time.
#[derive(Clone, Copy)]
pub(crate) struct Marks {
    /// In bytes, a multiple of four.
    pub(crate) offset: usize,
    /// In 32-bit words.
    pub(crate) words: usize,
}

fn resize_with_marks<V: Pod>(indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<Marks> {
    indices.device().expect_same(out.device(), "the output")?;
    let len = indices.len();
    if len as u64 > 1 << 32 {
        return Err(invalid(format!("{len} indices cannot be a permutation: 32 bits name 2^32 places; use fewer")));
    }
    let marks = Marks { offset: (len * size_of::<V>()).next_multiple_of(4), words: len.div_ceil(32) };
    out.resize_for_overwrite((marks.offset + 4 * marks.words).div_ceil(size_of::<V>()))?;
    Ok(marks)
}
