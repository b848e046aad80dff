//! Cluster pair lists: the short-range engine of a molecular dynamics code, on an NVIDIA GPU or the CPU.
//!
//! A [`PairList`] follows atoms from step to step in an open, periodic or triclinic [`Domain`]. By default it prunes or
//! rebuilds itself when it must, and never misses a pair. A [`ForceField`] gives it Lennard-Jones and tabulated
//! forces, and Coulomb forces with their long range.
//!
//! ```
//! use nearkin_pairlist::{Buffer, Device, Domain, ForceField, LennardJones, Mixing, PairList};
//!
//! let device = Device::auto();
//! let positions = device.upload(&[[0.5_f64, 0.5, 0.5], [9.5, 0.5, 0.5], [5.0, 5.0, 5.0]])?;
//! let mut list = PairList::builder(&device, 2.5).domain(Domain::periodic([10.0; 3])?).build(&positions)?;
//! let argon = LennardJones::mixed(Mixing::LorentzBerthelot, &[1.0; 3], &[1.0; 3]);
//! list.set_force_field(&ForceField::new().lennard_jones(argon))?;
//!
//! let mut forces = Buffer::new(&device);
//! for _step in 0..3 {
//!     list.forces(&mut forces)?;
//!     // Your kernel reads `forces` and moves `positions` here.
//!     list.update(&positions)?;
//! }
//! assert!((forces.to_vec()?[0][0] - 24.0).abs() < 1e-12);
//! # Ok::<(), nearkin_pairlist::Error>(())
//! ```
//!
//! - [`pairs`] is the one-line call on a slice.
//! - [`Schedule`] chooses when the list is rebuilt and pruned, and [`PairList::audit`] counts what a fixed one missed.
//! - [`PairList::sum`] runs your own [`PairFunction`], the same that `nearkin-nbr-search` runs.
//! - [`PairList::export`] gives the exact atom pairs within the cutoff.
//!
//! The method is that of Páll and Hess (2013) and Páll et al. (2020).
//!
//! # Inside
//!
//! The files on top are the public types, among which `update.rs` decides when to build and to prune. Each job's folder
//! has its steps in `mod.rs`, its `cpu` and its `gpu`, and its kernels in the folder of the same name under `cuda/`.
//! Each folder depends only on those below it. `state/layout.rs` explains slots and tiles; read it first.
//!
//! | Folder | Its job |
//! |---|---|
//! | [`oracle`], [`inspect`] | The slow, plainly right versions, and the tiles in the form that those check |
//! | `forces` | The built-in forces, their energies and the virial |
//! | `sums` | A user's pair function |
//! | `export` | The exact pairs, and the counts |
//! | `prune` | Retests tiles by their atoms |
//! | `build` | Sorts the atoms, makes clusters, and finds tiles by their boxes |
//! | `follow` | Takes new positions, measures the moves, and finds the nearest image of each exclusion |
//! | `tiles` | The loops over tiles and the sums that the jobs share |
//! | `state` | The atoms, boxes, tiles, exclusions and faults of a list, and how each device reads them |
//!
//! A force that only your program needs is a [`PairFunction`], and changes nothing here. **A new built-in force law**
//! goes into these files:
//!
//! | File | What to add |
//! |---|---|
//! | `src/forces/force_field.rs` | Its constructor, as users call it |
//! | `src/forces/model` | In `layout.rs` its constants and its variant in `Terms`, which picks the kernel. CUDA gets the declarations from there. In the term's own file, its checks |
//! | `cuda/forces/laws.cuh` | Its formula on a GPU: in `ForceLaws`, and for excluded pairs in `excluded_term` |
//! | `src/forces/cpu/laws.rs` | Its formula on the CPU, in `ForceLaws`. Excluded pairs have theirs in `excluded_term` of `cpu/parameters.rs`, and `own_loops` in `cpu/inner.rs` gives a common law a loop of its own |
//! | `src/oracle/laws.rs` | Its energy and slope, as the textbook has them |
//! | `tests/pairlist/common/liquid.rs` | A variant that uses it, so that every device is compared with the oracle |
//!
//! Another result over the pairs is a new job: a visitor for `TileLoop` of `cuda/tiles/loop.cuh`, and on the CPU a
//! closure for `find_hits` of `tiles/cpu/hits.rs`. `export` is the shortest example.

mod build;
mod builder;
mod export;
mod follow;
mod forces;
pub mod inspect;
mod list;
pub mod oracle;
mod prune;
mod schedule;
mod state;
mod stats;
mod sums;
mod tiles;
mod update;

pub use builder::{PairListBuilder, pairs};
pub use export::pairs::Pairs;
pub use forces::force_field::{AtomTerms, Coulomb, Energies, ForceField, LennardJones, Mixing, Switch, Tabulated};
pub use list::PairList;
pub use nearkin_kernels::{
    Arg, Buffer, Cause, Device, Error, ErrorKind, Graph, Grid, Header, Pod, Positions, Program, Real, Result, Values,
};
pub use nearkin_nbr_search::{Pair, PairData, PairFunction, Parity, Sums};
pub use nearkin_sfc::Domain;
pub use schedule::Schedule;
pub use stats::Stats;
