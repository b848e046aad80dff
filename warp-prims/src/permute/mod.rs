//! Moving values by index.

mod cpu;
mod gpu;
mod indices;

use nearkin_kernels::data::FaultSlot;
use nearkin_kernels::host::collect;
use nearkin_kernels::source::Ptr;
use nearkin_kernels::{Buffer, Cause, Pod, Result, Values};

use self::indices::{Marks, describe_gather};
use crate::arrays::{expect_one_each, resize_scratch, scratch_as};

/// Sets `out[i] = source[indices[i]]`. Indices may repeat, and `out` gets their length. It does not wait.
///
/// # Errors
///
/// If the buffers are on different devices, or an index is out of range. A GPU reports the latter from `out`'s
/// [`Buffer::to_vec`] or [`Buffer::check`].
pub fn gather<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    let device = source.device();
    device.expect_same(indices.device(), "indices")?;
    device.expect_same(out.device(), "out")?;
    out.resize_for_overwrite(indices.len())?;
    if size_of::<V>() == 0 {
        return Ok(());
    }
    if device.is_cpu() {
        return cpu::gather(source.as_slice()?, indices.as_slice()?, out.as_mut_slice()?);
    }
    gpu::gather(source, indices, out)
}

/// Sets `out[indices[i]] = source[i]`, which undoes a [`gather`] by the same permutation. It does not wait.
///
/// # Errors
///
/// If the buffers are on different devices, the lengths differ, or `indices` is no permutation. A GPU reports the last
/// from `out`'s [`Buffer::to_vec`] or [`Buffer::check`].
pub fn scatter<V: Pod>(source: &Buffer<V>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    source.device().expect_same(indices.device(), "indices")?;
    expect_one_each((source.len(), "values"), (indices.len(), "indices"), "indices")?;
    if size_of::<V>() == 0 {
        source.device().expect_same(out.device(), "out")?;
        return out.resize_for_overwrite(source.len());
    }
    scatter_from(Some(source), indices, out)
}

/// Sets `out[order[i]] = i`: where each value went, given where each came from. It does not wait.
///
/// # Errors
///
/// As for [`scatter`].
pub fn invert_permutation(order: &Buffer<u32>, out: &mut Buffer<u32>) -> Result<()> {
    scatter_from(None, order, out)
}

/// Replaces `values[i]` by `values[order[i]]`, through a scratch that arrays of any type can share. The buffer keeps
/// its address. An index out of range is reported as by [`gather`], with `values` as the output.
pub fn gather_in_place<V: Pod>(values: &mut Buffer<V>, order: &Buffer<u32>, scratch: &mut Buffer<u128>) -> Result<()> {
    values.device().expect_same(order.device(), "indices")?;
    values.device().expect_same(scratch.device(), "scratch")?;
    expect_one_each((values.len(), "values"), (order.len(), "indices"), "indices")?;
    let fault = if values.device().is_cpu() { Ptr::NULL } else { values.arm_another_fault_slot(describe_gather)? };
    values.inherit_fault(order)?;
    reorder(values, order, scratch, fault)
}

/// Copies `indices` to 32 bits. One that is negative or too large becomes `u32::MAX`, and so stays out of range. It does
/// not wait.
pub fn narrow(indices: Values<i64>, out: &mut Buffer<u32>) -> Result<()> {
    if let Some(indices) = indices.on_host() {
        return out.write(&collect(indices.iter().map(|&index| u32::try_from(index).unwrap_or(u32::MAX)))?);
    }
    let mut faults = Buffer::new(out.device());
    let indices = indices.resident(&mut faults, "indices")?;
    out.resize_for_overwrite(indices.len())?;
    // SAFETY: `resident` has checked the device, and `out` was just sized.
    unsafe { gpu::narrow(indices, out)? };
    out.inherit_fault(&faults)
}

/// The work of [`gather_in_place`] on checked arguments. `fault` may be null if `order` is known to be in range.
pub(crate) fn reorder<V: Pod>(
    values: &mut Buffer<V>,
    order: &Buffer<u32>,
    scratch: &mut Buffer<u128>,
    fault: Ptr<FaultSlot>,
) -> Result<()> {
    if size_of::<V>() == 0 {
        return Ok(());
    }
    resize_scratch::<V>(scratch, values.len())?;
    if values.device().is_cpu() {
        let scratch = scratch_as(scratch, values.len())?;
        return cpu::gather_in_place(values.as_mut_slice()?, order.as_slice()?, scratch);
    }
    gpu::gather_in_place(values, order, scratch, fault)
}

/// Without a `source`, it scatters the `u32` values 0, 1, 2 and so on.
fn scatter_from<V: Pod>(source: Option<&Buffer<V>>, indices: &Buffer<u32>, out: &mut Buffer<V>) -> Result<()> {
    indices.device().expect_same(out.device(), "out")?;
    let len = indices.len();
    if len as u64 > 1 << 32 {
        let message = format!("{len} indices cannot be a permutation: 32 bits name 2^32 entries; use fewer");
        return Err(Cause::OverLimit.error("indices", message));
    }
    let marks = Marks { offset: (len * size_of::<V>()).next_multiple_of(4), words: len.div_ceil(32) };
    out.resize_for_overwrite((marks.offset + 4 * marks.words).div_ceil(size_of::<V>()))?;
    let result = if indices.device().is_cpu() {
        cpu::scatter(source.map(Buffer::as_slice).transpose()?, indices.as_slice()?, out.as_mut_slice()?, marks)
    } else {
        gpu::scatter(source, indices, out, marks)
    };
    out.truncate(len);
    result
}
