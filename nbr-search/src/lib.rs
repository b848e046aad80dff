//! Exact neighbor lists on an NVIDIA GPU or the CPU, with no capacity to guess.
//!
//! A [`Search`] holds particles in an open, periodic or triclinic [`Domain`], or a batch of such systems. A [`Query`]
//! says which pairs to find, and a [`NeighborList`] receives them. Every device and method finds the same pairs.
//!
//! ```
//! use nearkin_nbr_search::{Device, Domain, NeighborList, Query, Search};
//!
//! let device = Device::auto();
//! let positions = device.upload(&[[0.5_f32, 0.5, 0.5], [9.5, 0.5, 0.5], [5.0, 5.0, 5.0]])?;
//! let mut search = Search::builder(&device).domain(Domain::periodic([10.0; 3])?).build(&positions)?;
//! let mut list = NeighborList::new(&device);
//!
//! for _step in 0..3 {
//!     search.run(&Query::within(2.0).with_shifts(), &mut list)?;
//!     // Your kernel reads `list` and moves `positions` here.
//!     search.update(&positions)?;
//! }
//! assert_eq!(list.to_rows()?, [vec![1], vec![0], vec![]]);
//! # Ok::<(), nearkin_nbr_search::Error>(())
//! ```
//!
//! - [`neighbors`] is the one-line call on a slice.
//! - [`Query::within_radii`] takes a radius for each particle, and [`Targets`] a subset or separate points.
//! - [`Query::nearest`] finds the k nearest, and [`Search::kth_distances`] only the distance to the last of them.
//! - [`Search::sum`] sums your own [`PairFunction`] over the pairs, and [`Search::histogram`] counts them by distance,
//!   both without a list. A [`Histogram`] adds up such counts over many frames.
//! - A list is exported as [`Csr`], [`Edges`] or [`Padded`] rows, on its device.
//! - To read a list in your own kernel, see [`Device::launch`] and `examples/own_kernel.rs`. To walk the tree yourself,
//!   see `nearkin-octree`.

mod arrays;
mod cloud;
mod columns;
mod cpu;
mod export;
mod fault;
pub mod function;
mod gpu;
mod histogram;
mod list;
mod nearest;
pub mod oracle;
mod pair;
mod piles;
mod plan;
mod prepare;
mod query;
mod range;
mod run;
mod search;
mod space;
mod stats;

pub use arrays::PairArrays;
pub use export::{Csr, Edges, Padded, Padding};
pub use function::{Pair, PairData, PairFunction, Parity, Sums};
pub use histogram::Histogram;
pub use list::NeighborList;
pub use nearest::nearest;
pub use nearkin_kernels::{
    Arg, Buffer, Device, Error, ErrorKind, Grid, Header, Pod, Positions, Program, Real, Result, Values,
};
pub use nearkin_sfc::Domain;
pub use nearkin_warp_prims::gather;
pub use query::{Query, Rule, Targets};
pub use search::{Method, Search, SearchBuilder, neighbors};
pub use stats::Stats;
