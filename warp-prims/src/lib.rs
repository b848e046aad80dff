//! Sorting, scanning and reordering on an NVIDIA GPU or the CPU, and the warp primitives that they are built on.
//!
//! | To | Use |
//! |---|---|
//! | Sort 32, 64 or 128-bit keys stably, alone or with values | [`Sorter`], or [`sort`] on a slice |
//! | Take running sums, reduce or compact | [`Scanner`] |
//! | Move values by index | [`gather`], [`scatter`], [`invert_permutation`] |
//! | Shuffle, vote, scan and expand ranges in your own kernel | [`WARP_HEADER`], [`BLOCK_HEADER`] |
//!
//! ```
//! use nearkin_warp_prims::{Buffer, Device, Sorter, gather};
//!
//! let device = Device::auto();
//! let mut cells = device.upload(&[7_u32, 2, 7, 0])?;
//! let masses = device.upload(&[1.0_f32, 2.0, 3.0, 4.0])?;
//!
//! let (mut order, mut sorted_masses) = (Buffer::new(&device), Buffer::new(&device));
//! Sorter::new(&device).sort_with_order(&mut cells, &mut order, 0..3)?;
//! gather(&masses, &order, &mut sorted_masses)?;
//!
//! assert_eq!(cells.to_vec()?, [0, 2, 7, 7]);
//! assert_eq!(sorted_masses.to_vec()?, [4.0, 2.0, 1.0, 3.0]);
//! # Ok::<(), nearkin_warp_prims::Error>(())
//! ```
//!
//! No call on buffers waits for the GPU. Each resizes its outputs, and allocates no buffer once sizes settle, so keep
//! the objects and the outputs between steps. [`Device`] and [`Buffer`] come from `nearkin-kernels`; `nearkin-sfc`
//! makes the keys that put particles in the order of a space-filling curve.

mod cpu;
mod fault;
mod gpu;
mod oracle;
mod permute;
mod scan;
mod sort;

pub use nearkin_kernels::{Arg, Buffer, Device, Error, ErrorKind, Grid, Header, Pod, Program, Result};
pub use permute::{gather, invert_permutation, scatter};
pub use scan::{Reduction, Scalar, Scanner};
pub use sort::{SortKey, Sorter, sort};

/// `nearkin/warp.cuh`: what the lanes of a warp can do together, for your own [`Program`].
///
/// All 32 lanes must make each call together, and all get a result. The names are in the namespace `nearkin`, and the
/// header's [text](Header::text) documents each. `examples/own_kernel.rs` uses it.
///
/// | Kind | Names |
/// |---|---|
/// | Shuffles of any plain type | `shuffle`, `shuffle_xor`, `shuffle_up`, `shuffle_down` |
/// | Votes | `warp_ballot`, `warp_any`, `warp_all`, `warp_count`, `warp_rank` |
/// | Reductions | `warp_reduce` with `Sum`, `Min`, `Max` or your own; `warp_sum`, `warp_min`, `warp_max`, `warp_or` |
/// | Scans | `warp_inclusive_sum`, `warp_exclusive_sum`, `warp_inclusive_scan`, `warp_exclusive_scan` |
/// | Segmented scans | `warp_segmented_inclusive_scan`, `warp_segmented_exclusive_scan` |
/// | Moving values | `warp_compact`, `warp_spread` |
/// | From a range in each lane to full warps of indices | `RangeExpander` |
pub const WARP_HEADER: Header = Header::new("nearkin/warp.cuh", include_str!("../cuda/warp.cuh"), &[]);

/// `nearkin/block.cuh`: reductions and scans across a block, for your own [`Program`]. It includes [`WARP_HEADER`].
///
/// It has `block_reduce`, `block_inclusive_sum`, `block_exclusive_sum`, `block_inclusive_scan` and
/// `block_exclusive_scan`. All threads of the block must make each call together, with a `__shared__ BlockScratch<T>`
/// that is free again on return, and all get a result.
pub const BLOCK_HEADER: Header = Header::new("nearkin/block.cuh", include_str!("../cuda/block.cuh"), &[WARP_HEADER]);

/// Plumbing between nearkin's crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::gpu::GRID_HEADER;
    pub use crate::gpu::sort_report::{SortReport, sampled_indices, sort_report};
    pub use crate::permute::gather_in_place;
    pub use crate::scan::Arithmetic;

    /// The slow, obviously right versions.
    pub mod oracle {
        pub use crate::oracle::*;
    }
}
