//! Octrees over particles, built on a GPU or the CPU, for your own kernels to walk.
//!
//! The leaves are one ascending array of keys, as in Cornerstone (Keller et al. 2023), and every node has the tight
//! box of its particles. Quadtrees and binary trees are the same type in two dimensions and one.
//!
//! ```
//! use nearkin_octree::{Buffer, Device, Octree, Reduction};
//!
//! let device = Device::auto();
//! let positions = device.upload(&[[0.0_f32, 0.0, 0.0], [1.0, 0.0, 0.0], [4.0, 4.0, 4.0]])?;
//! let masses = device.upload(&[1.0_f32, 2.0, 4.0])?;
//!
//! let tree = Octree::builder(&device).bucket_size(2).build(&positions)?;
//! let mut node_masses = Buffer::new(&device);
//! tree.fold(&masses, Reduction::Sum, &mut node_masses)?;
//!
//! assert_eq!(tree.node_count(), 9);
//! assert_eq!(node_masses.to_vec()?[..2], [7.0, 3.0]); // the root, and its first child
//! # Ok::<(), nearkin_octree::Error>(())
//! ```
//!
//! - [`octree`] is the one-line call on a slice. [`Octree::builder`] also builds from sorted keys of your own, which
//!   `nearkin-sfc` makes.
//! - [`Octree::fold`] sums your own quantity up the tree, [`Octree::find_leaves`] finds the leaves of points, and
//!   [`Octree::nodes`] copies the tree to the host.
//! - [`WALK_HEADER`] lets your own kernel walk the tree; see `examples/own_walk.rs`. For neighbor lists, use
//!   `nearkin-nbr-search`, which is built on the same walk.
//!
//! # Inside
//!
//! The names above are all that a user needs. The public modules are for the author of a crate like nearkin's own.
//! A job's folder has its steps in `mod.rs`, then its `cpu` and its `gpu`, whose kernels are in the folder of the same
//! name under `cuda/`. Each row depends only on those below it.
//!
//! | Module | Its job | What goes there |
//! |---|---|---|
//! | `tree`, `node` | [`Octree`] and [`Node`] | A method, which calls a job |
//! | [`build`] | Positions to sorted keys, and finer keys for crowded leaves | Another way to order particles |
//! | `link` | Sorted keys to nodes and the leaf array | Another rule for splitting a node |
//! | `locate` | The leaf of a point | Another query gets a folder like this one |
//! | `fold` | Upward passes | A pass: a function in `cpu` and in `gpu`, and a struct in `upward.cu` |
//! | `storage` | What a built tree holds | Another array for each node |
//! | [`walk`] | The descent that other crates' queries share, with `cuda/walk.cuh` | |
//! | [`layout`] | The records that Rust and CUDA read | |
//!
//! [`oracle`] has the slow, plainly right versions.

pub mod build;
mod fold;
pub mod layout;
mod link;
mod locate;
mod node;
pub mod oracle;
mod storage;
mod tree;
pub mod walk;

pub use fold::quantity::Quantity;
pub use nearkin_kernels::{
    Arg, Buffer, Cause, Device, Error, ErrorKind, Grid, Header, Positions, Program, Real, Result,
};
pub use nearkin_sfc::Key;
pub use nearkin_warp_prims::{Reduction, Scalar, gather};
pub use node::Node;
pub use tree::{Octree, OctreeBuilder, octree};
pub use walk::WALK_HEADER;
