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
pub mod headers;
pub mod oracle;
pub mod permute;
pub mod scan;
pub mod sort;

pub use gpu::sort_report::{SortReport, sampled_indices, sort_report};
pub use headers::{BLOCK_HEADER, WARP_HEADER};
pub use nearkin_kernels::{Arg, Buffer, Device, Error, ErrorKind, Grid, Header, Pod, Program, Result};
pub use permute::{gather, invert_permutation, scatter};
pub use scan::{Reduction, Scalar, Scanner};
pub use sort::{SortKey, Sorter, sort};
