//! Space-filling curves for particles: Hilbert and Morton keys, and sorting by them, on a GPU or the CPU.
//!
//! Particles that are close along a curve are close in space, so arrays in curve order are kind to caches, and a
//! sorted array of keys is most of an octree.
//!
//! ```
//! use nearkin_sfc::{Curve, CurveOrder, Device};
//!
//! let device = Device::auto();
//! let mut positions = device.upload(&[[1.0_f32, 1.0], [0.0, 0.0], [0.0, 1.0], [1.0, 0.0]])?;
//! let mut ids = device.upload(&[10_u64, 11, 12, 13])?;
//!
//! let mut order = CurveOrder::<u64, 2>::new(&device, Curve::Hilbert);
//! order.sort(&positions)?;
//! order.reorder(&mut [&mut positions, &mut ids])?;
//! assert_eq!(ids.to_vec()?, [11, 13, 10, 12]);
//! # Ok::<(), nearkin_sfc::Error>(())
//! ```
//!
//! - [`curve_order`] is the one-line call on a slice. [`CurveOrder`] keeps it on the device, and moves arrays.
//! - [`Encoder`] computes keys without sorting. [`Curve`] encodes and decodes one key, with no device.
//! - [`Key`] lists the key widths, and [`Bounds`] is the box that keys divide.
//! - [`Domain`] is open or periodic space, with the formula that defines a pair for the crates above this one:
//!   `nearkin-octree` builds trees from keys, and `nearkin-nbr-search` finds neighbors.
//!
//! # Inside
//!
//! The names above are all that a user needs. The modules are for the author of a crate like nearkin's own. Each
//! depends only on those below it, and its kernels are in the folder of the same name under `cuda/`.
//!
//! | Module | Its job | What goes there |
//! |---|---|---|
//! | `order` | Sorting by key, and moving arrays | Another use of sorted keys |
//! | [`encode`] | The bounds and keys of many positions, on each device | Another pass over positions |
//! | [`curve`] | The key of one position | A curve: a variant of [`Curve`], and its steps in `table.rs` |
//! | [`space`] | The pair formula and periodic images | A bound on images, in `lattice.rs` and `lattice.cuh` |
//!
//! [`oracle`] has the slow, plainly right versions.

pub mod curve;
pub mod encode;
pub mod oracle;
mod order;
pub mod space;

pub use curve::Curve;
pub use curve::bounds::Bounds;
pub use curve::key::Key;
pub use encode::Encoder;
pub use nearkin_kernels::{Buffer, Cause, Device, Error, ErrorKind, Pod, Positions, Real, Result};
pub use nearkin_warp_prims::gather;
pub use order::{CurveOrder, Property, curve_order};
pub use space::domain::Domain;
