//! Helpers of the launches.

use std::mem::MaybeUninit;

use nearkin_kernels::{Grid, Pod};

/// The block size of kernels that do not care.
pub(crate) const THREADS: u32 = 256;
pub(crate) const WARP_SIZE: usize = 32;

/// The header at this path in `cuda/`, with the headers that it brings along.
macro_rules! header {
    ($path:literal $(, $include:expr)* $(,)?) => {{
        const INCLUDES: &[nearkin_kernels::Header] = &[$($include),*];
        let text = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path));
        nearkin_kernels::Header::new(concat!("nearkin/nbr-search/", $path), text, INCLUDES)
    }};
}

/// The program at this path in `cuda/`, with its headers.
macro_rules! program {
    ($path:literal $(, $include:expr)* $(,)?) => {{
        const HEADERS: &[nearkin_kernels::Header] = &[$($include),*];
        let text = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/", $path));
        nearkin_kernels::Program::new($path, text, HEADERS)
    }};
}

pub(crate) use {header, program};

/// At least one block, since the first thread passes on the faults of earlier kernels.
pub(crate) fn warp_grid(warps: usize, warps_per_block: usize) -> Grid {
    Grid::new(warps.div_ceil(warps_per_block).max(1), (warps_per_block * WARP_SIZE) as u32)
}

/// A fresh status.
pub(crate) const fn all_ones<S: Pod>() -> S {
    let mut status = MaybeUninit::<S>::uninit();
    // SAFETY: this fills the one value, and any bytes make a `Pod`.
    unsafe {
        status.as_mut_ptr().write_bytes(0xff, 1);
        status.assume_init()
    }
}
