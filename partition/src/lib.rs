//! Particles on many ranks, with answers that do not depend on the ranks: the same pairs, nearest, counts and groups as on
//! one, and gravity within the same tolerance.
//!
//! A [`Partition`] balances the particles along the Hilbert curve, and finds each rank's [`Halo`]. A search then runs on
//! the owned and the halo's particles, as it would on one device.
//!
//! ```
//! use nearkin_nbr_search::{NeighborList, Query, Search};
//! use nearkin_partition::{Device, Domain, Partition, Ranks, Reach, Result};
//!
//! fn count_neighbors(ranks: &Ranks, mut positions: Vec<[f32; 3]>, ids: &[u64]) -> Result<Vec<u32>> {
//!     let (device, domain) = (Device::auto_for(ranks), Domain::periodic([10.0; 3])?);
//!     let mut partition = Partition::builder(&device, ranks).domain(domain).build()?;
//!     let moved = partition.balance(&positions, ids, None)?;
//!     moved.apply(&mut positions)?;
//!     let halo = partition.halo(&positions, Reach::within(2.0))?;
//!     halo.fill(&mut positions)?;
//!
//!     let mut counts = ranks.together(|| {
//!         let mut list = NeighborList::new(&device);
//!         let mut search = Search::builder(&device).domain(domain).build(&positions)?;
//!         search.run(&Query::within(2.0).targets(halo.targets()), &mut list)?;
//!         list.counts().to_vec()
//!     })?;
//!     moved.undo(&mut counts)?;
//!     Ok(counts)
//! }
//!
//! // With the feature `mpi`, the ranks are `universe.world().into_ranks()`.
//! let counts = count_neighbors(&Ranks::ALONE, vec![[0.5; 3], [9.5, 0.5, 0.5], [5.0; 3]], &[0, 1, 2])?;
//! assert_eq!(counts, [1, 1, 0]);
//! # Ok::<(), nearkin_partition::Error>(())
//! ```
//!
//! - [`Reach`] also gives halos for a radius of each particle, for the k nearest, and around separate points.
//! - [`Partition::histogram`], [`Partition::add_to_rdf`] and [`Partition::groups`] need no halo of yours.
//! - [`Partition::gravity`] makes a solver, and through it an integrator, for the bodies of all ranks.
//! - A call that fails on one rank gives all the same error. [`Ranks::together`] does that for your own steps.
//!
//! # Inside
//!
//! Each row depends only on those below it. All planning is on the host; a device sorts the keys, and gathers the entries
//! of fields. The collective steps themselves are in `nearkin_kernels::ranks`.
//!
//! | Path | Its job |
//! |---|---|
//! | `communicator.rs` | [`Ranks`] from a communicator |
//! | `histogram.rs`, `groups/` | The jobs that a [`Partition`] does whole |
//! | `partition.rs` | The public object |
//! | `gravity/` | Pruned trees, for `nearkin-nbody` |
//! | `pieces.rs` | The groups within one rank |
//! | `halo/`, `migration.rs`, `field.rs` | Which particles are copied, and how fields follow |
//! | `balance/` | Cuts of the curve |
//! | `space/` | Boxes in coordinates where a cell has no images, and what ranks know of each other's |

mod balance;
#[cfg(feature = "mpi")]
mod communicator;
mod field;
mod gravity;
mod groups;
mod halo;
mod histogram;
mod migration;
mod partition;
mod pieces;
mod space;

pub use field::{FieldMut, Summand};
pub use groups::Groups;
pub use halo::reach::Reach;
pub use halo::{Halo, IdOrder};
pub use migration::Migration;
/// The crate `mpi`, in the version whose communicators this one takes.
#[cfg(feature = "mpi")]
pub use mpi;
pub use nearkin_kernels::ranks::Communicator;
pub use nearkin_kernels::{Buffer, Cause, Device, Error, ErrorKind, Pod, Positions, Ranks, Real, Result, Values};
pub use nearkin_nbr_search::Rule;
pub use nearkin_sfc::Domain;
pub use partition::{IntoRanks, Partition, PartitionBuilder};
