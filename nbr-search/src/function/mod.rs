//! Pair functions: a user's own physics, summed over the pairs of each target.
//!
//! A user needs only [`PairFunction`], [`PairData`] and [`Pair`]. The rest is for a crate that finds pairs in its own
//! way and runs the same functions on them, as `nearkin-pairlist` does:
//!
//! 1. [`check_sizes`] refuses a function that is past a limit, and [`Staging::stage`] brings its arrays to the device.
//! 2. On the CPU, [`pair()`] makes the argument of [`PairFunction::evaluate`].
//! 3. On a GPU, a kernel is compiled around [`cuda_source`], and takes [`parameters_arg`] and [`Tables`].

pub(crate) mod check;
pub(crate) mod data;
pub(crate) mod pair;
pub(crate) mod source;

pub use self::data::{FieldArray, PairData, ResidentData, Staging};
pub use self::pair::{Pair, PairFunction, Parity, Sums, pair};
pub use self::source::{FUNCTION_HEADER, Tables, check_sizes, cuda_source, parameters_arg};
