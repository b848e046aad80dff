//! Newtonian gravity on an NVIDIA GPU or the CPU, asked for by accuracy.
//!
//! [`Gravity`] gives the accelerations and potentials of [`Bodies`] in open space, by a direct sum or a fast multipole
//! method. You give a tolerance, and each call checks a sample against it and reports the error that it found.
//!
//! ```
//! use nearkin_nbody::{Bodies, Device, Field, Gravity, Query, Softening};
//!
//! let device = Device::auto();
//! let positions = device.upload(&[[0.0_f32, 0.0, 0.0], [2.0, 0.0, 0.0]])?;
//! let masses = device.upload(&[8.0_f32, 4.0])?;
//!
//! let mut gravity = Gravity::builder(&device).tolerance(1e-3).build()?;
//! let mut field = Field::new(&device);
//! gravity.run(&Bodies::new(&positions, &masses, Softening::plummer(0.0)), &Query::all(), &mut field)?;
//!
//! assert_eq!(field.accelerations().to_vec()?, [[1.0, 0.0, 0.0], [-2.0, 0.0, 0.0]]);
//! assert_eq!(field.potentials().to_vec()?, [-2.0, -4.0]);
//! # Ok::<(), nearkin_nbody::Error>(())
//! ```
//!
//! - [`gravity`] is the one-line call on slices.
//! - [`Query`] asks for the field at some of the particles, or at other points.
//! - [`Leapfrog`] moves the particles under their own gravity.

mod accuracy;
mod bodies;
mod choice;
mod classes;
mod cpu;
mod engine;
mod fault;
mod field;
mod frame;
mod gpu;
mod gravity;
mod input;
mod law;
mod leapfrog;
pub mod oracle;
mod piles;
mod query;
mod range;
mod sample;
mod scene;
mod solver;

pub use bodies::{Bodies, Combine, Softening};
pub use field::{Field, Report};
pub use gravity::{Gravity, GravityBuilder, Method, gravity};
pub use leapfrog::{Leapfrog, State, Totals};
pub use nearkin_kernels::{
    Arg, Buffer, Device, Error, ErrorKind, Grid, Header, Positions, Program, Real, Result, Values,
};
pub use nearkin_sfc::Domain;
pub use query::Query;
