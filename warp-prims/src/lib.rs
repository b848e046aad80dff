//! Sorting, scanning and reordering on an NVIDIA GPU or the CPU, and the warp primitives that they are built on.
//!
//! | To | Use |
//! |---|---|
//! | Sort 32, 64 or 128-bit keys stably, alone or with values | [`Sorter`], or [`sort()`] on a slice |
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
//!
//! # Inside
//!
//! A job's folder has its checks and steps in `mod.rs`, then its `cpu` and its `gpu`, whose kernels are in the folder
//! of the same name under `cuda/`. Each row depends only on those below it.
//!
//! | Module | Its job | What goes there |
//! |---|---|---|
//! | [`mod@sort`] | The radix sort | A type of key, in `key.rs` |
//! | `scan` | Running sums, reductions and compaction | A reduction or a type of number, in `scalar.rs` |
//! | [`permute`] | Gather, scatter and inverse | Another way to move values by index |
//! | `arrays`, [`headers`] | What the jobs share, in Rust and in CUDA | A warp or block primitive, in its header |
//! | [`oracle`] | The slow, plainly right versions | One for each new call |

mod arrays;
pub mod headers;
pub mod oracle;
pub mod permute;
mod scan;
pub mod sort;

pub use headers::{BLOCK_HEADER, WARP_HEADER};
pub use nearkin_kernels::{Arg, Buffer, Cause, Device, Error, ErrorKind, Grid, Header, Pod, Program, Result};
pub use permute::{gather, invert_permutation, scatter};
pub use scan::Scanner;
pub use scan::scalar::{Reduction, Scalar};
pub use sort::key::SortKey;
pub use sort::{Sorter, sort};
