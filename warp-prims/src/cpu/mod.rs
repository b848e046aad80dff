//! The CPU path, on slices and in the current rayon pool.

pub(crate) mod permute;
pub(crate) mod scan;
pub(crate) mod sort;

use bytemuck::TransparentWrapper;
use nearkin_kernels::{Buffer, Pod, Result};

/// The elements in one task: enough to hide its cost, few enough to stay in a core's cache.
const CHUNK: usize = 1 << 14;

/// A plain value that threads may share, which `Pod` alone does not tell the compiler.
#[derive(Clone, Copy, TransparentWrapper)]
#[repr(transparent)]
struct Plain<V>(V);

// SAFETY: a `Pod` is nothing but bytes, with no pointer or cell among them.
unsafe impl<V: Pod> Send for Plain<V> {}
// SAFETY: as above.
unsafe impl<V: Pod> Sync for Plain<V> {}

/// The first `len` values of `T` in an untyped scratch that has room for them.
pub(crate) fn scratch_as<T: Pod>(scratch: &mut Buffer<u128>, len: usize) -> Result<&mut [T]> {
    let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(scratch.as_mut_slice()?)[..len * size_of::<T>()];
    // SAFETY: these are exactly the bytes of `len` values, any bytes are a valid `T`, and a buffer is aligned for
    // every type that a buffer can hold. Unlike a cast, this keeps the length when `T` has no size.
    Ok(unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), len) })
}
