//! Cluster pair lists: the short-range engine of a molecular dynamics code, on an NVIDIA GPU or the CPU.
//!
//! A [`PairList`] follows atoms from step to step in an open, periodic or triclinic [`Domain`]. By default it prunes or
//! rebuilds itself when it must, and never misses a pair. A [`ForceField`] gives it Lennard-Jones and Coulomb forces.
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

mod backend;
mod boxes;
mod builder;
mod cpu;
mod exclusions;
mod export;
mod fault;
mod force_field;
mod forces;
mod gpu;
pub mod inspect;
mod layout;
mod list;
mod model;
pub mod oracle;
mod reach;
mod schedule;
mod size;
mod state;
mod stats;
mod steps;
mod strain;
mod sum;

pub use builder::PairListBuilder;
pub use export::{Pairs, pairs};
pub use force_field::{Coulomb, ForceField, LennardJones, Mixing};
pub use forces::Energies;
pub use list::PairList;
pub use nearkin_kernels::{
    Arg, Buffer, Device, Error, ErrorKind, Grid, Header, Pod, Positions, Program, Real, Result, Values,
};
pub use nearkin_nbr_search::{Pair, PairData, PairFunction, Parity, Sums};
pub use nearkin_sfc::Domain;
pub use schedule::Schedule;
pub use stats::Stats;
