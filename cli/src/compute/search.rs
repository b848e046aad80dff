//! What the jobs that search share.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use nearkin::dynamic::Search;
use nearkin::dynamic::{Array, Cell};
use nearkin::nbr_search::Method;
use nearkin::{Device, ErrorKind};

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

/// A search of `positions`.
pub fn sorted(device: &Device, positions: Array, cell: &Cell, method: MethodChoice) -> nearkin::Result<Search> {
    let mut search = Search::new(device, positions.precision()?, positions.columns(), method.into())?;
    search.update(positions, cell).map(|()| search)
}

/// Adds a job's own way out to a lack of memory.
pub fn advise(error: nearkin::Error, way_out: &str) -> anyhow::Error {
    let is_memory = error.kind() == ErrorKind::OutOfMemory;
    let error = anyhow::Error::new(error);
    if is_memory { error.context(format!("the pairs do not fit, so {way_out}")) } else { error }
}
