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
//!   both without a list. A [`Histogram`] adds up such counts over many frames, also by weight, angle, system or
//!   type, and an [`Rdf`] makes g(r) of them.
//! - [`Search::groups`] finds friends-of-friends [`Groups`], and [`Search::sph_density`] the supports and densities of SPH.
//! - [`Search::edges`] gives [`Edges`], and a list is exported as those or as [`Csr`] or [`Padded`] rows, on its device.
//! - An [`EdgeGradient`] turns the derivatives of an energy by the edges into those by the positions and the cells.
//! - With [`Query::fixed_n_pairs`] a step never waits, and a [`Graph`] replays it while positions and [`Cells`] change.
//! - To read a list in your own kernel, see [`Device::launch`] and `examples/own_kernel.rs`. To walk the tree yourself,
//!   see `nearkin-octree`.
//!
//! # Inside
//!
//! Each row uses only those below it.
//!
//! | Path | Its job | What goes there |
//! |---|---|---|
//! | [`ranks`] | How the histograms of several ranks add up, for `nearkin-partition` | |
//! | `search/` | [`Search`], and the steps from a query to its answer | The method of a new kind of query |
//! | `query.rs`, `list.rs`, `edges.rs`, `export.rs`, `pair_arrays.rs`, `gradient.rs`, `histogram.rs`, `rdf.rs`, `groups.rs`, `sph.rs`, `stats.rs` | What users give and get | A new option, or layout |
//! | `answers/` | Turns hits into a list, the nearest, a histogram, groups or sums, and edges into a gradient | A folder for a new kind of result |
//! | `candidates/` | Offers a group of targets its candidates, by brute force, the grid or the tree | A folder for a new [`Method`] |
//! | `pair/` | The tests of a tile, their error bounds, and the float64 recheck | A faster test |
//! | `plan/` | A checked query, as slices and as a kernel's argument | What every answer must know of an option |
//! | `particles/` | The search's copy: checked, wrapped, in columns or a tree | A new check of the input |
//! | [`function`] | Pair functions, for this crate and others | |
//! | `support.rs` | Small helpers | |
//!
//! `cuda/` has folders of the same names. [`oracle`] is the plain search that tests compare with.

mod answers;
mod candidates;
mod edges;
mod export;
pub mod function;
mod gradient;
mod groups;
mod histogram;
mod list;
pub mod oracle;
mod pair;
mod pair_arrays;
mod particles;
mod plan;
mod query;
pub mod ranks;
mod rdf;
mod search;
mod sph;
mod stats;
mod support;

pub use answers::histogram::labels::Labels;
pub use answers::lists::arrays::Padding;
pub use answers::sph::functions::SphKernel;
pub use edges::{EdgeIndex, Edges};
pub use export::{Csr, Padded};
pub use function::{Pair, PairData, PairFunction, Parity, Sums};
pub use gradient::EdgeGradient;
pub use groups::{CatalogEntry, Groups};
pub use histogram::{Histogram, HistogramBuilder};
pub use list::NeighborList;
pub use nearkin_kernels::{
    Arg, Buffer, Cause, Device, Error, ErrorKind, Graph, Grid, Header, Pod, Positions, Program, Real, Result, Values,
};
pub use nearkin_sfc::Domain;
pub use nearkin_warp_prims::gather;
pub use pair_arrays::PairArrays;
pub use particles::cells::Cells;
pub use plan::method::Method;
pub use plan::rule::Rule;
pub use query::{Query, Targets};
pub use rdf::{Rdf, RdfCurve};
pub use search::run::{nearest, neighbors};
pub use search::{Search, SearchBuilder};
pub use sph::{SphDensity, SphField};
pub use stats::Stats;
