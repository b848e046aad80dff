//! What the jobs that search share: from particles of any precision and dimension to the library's types.

pub mod pairs;
pub mod scene;

use std::array::from_fn;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use nearkin_nbr_search::{Domain, ErrorKind, Method, Real};

use crate::particles::Particles;

/// Calls `$function::<T, D>` with the precision and the dimension of `$particles`.
macro_rules! for_type_of {
    ($particles:expr, $function:ident $arguments:tt) => {{
        use $crate::particles::Precision::{F32, F64};
        match ($particles.coordinates.precision(), $particles.dimensions) {
            (F32, 1) => $function::<f32, 1> $arguments,
            (F32, 2) => $function::<f32, 2> $arguments,
            (F32, _) => $function::<f32, 3> $arguments,
            (F64, 1) => $function::<f64, 1> $arguments,
            (F64, 2) => $function::<f64, 2> $arguments,
            (F64, _) => $function::<f64, 3> $arguments,
        }
    }};
}
pub(crate) use for_type_of;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum MethodChoice {
    Auto,
    Tree,
    BruteForce,
}

impl From<MethodChoice> for Method {
    fn from(choice: MethodChoice) -> Self {
        match choice {
            MethodChoice::Auto => Self::Auto,
            MethodChoice::Tree => Self::Tree,
            MethodChoice::BruteForce => Self::BruteForce,
        }
    }
}

/// Passes on a radius that is finite and not negative.
pub fn check_cutoff(cutoff: f64) -> Result<f64> {
    ensure!(cutoff.is_finite(), "--cutoff is {cutoff}, but the radius must be finite; give a distance such as 2.5");
    ensure!(cutoff >= 0.0, "--cutoff is {cutoff}, but the radius cannot be negative; give a distance such as 2.5");
    Ok(cutoff)
}

pub fn domain<const D: usize>(particles: &Particles) -> Result<Domain<D>> {
    let Some(cell) = particles.cell else { return Ok(Domain::open()) };
    Ok(Domain::new(from_fn(|row| from_fn(|axis| cell.vectors[row][axis])), from_fn(|row| cell.periodic[row]))?)
}

pub fn positions<T: Real, const D: usize>(particles: &Particles) -> Result<&[[T; D]]> {
    Ok(particles.coordinates.as_slice()?.as_chunks().0)
}

/// Adds a job's own way out to a lack of memory.
pub fn advise(error: nearkin_nbr_search::Error, way_out: &str) -> anyhow::Error {
    let is_memory = error.kind() == ErrorKind::OutOfMemory;
    let error = anyhow::Error::new(error);
    if is_memory { error.context(format!("the pairs do not fit, so {way_out}")) } else { error }
}
