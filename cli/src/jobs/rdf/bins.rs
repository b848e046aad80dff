//! The edges of the bins, from their number or their width.

use anyhow::{Result, ensure};
use clap::Args;

use crate::compute::search::check_cutoff;

const MOST_BINS: u32 = 1_000_000;
/// A width divides the cutoff if the quotient is this close to a whole number, as that of 0.3 and 0.1 is.
const ROUNDING: f64 = 1e-6;

#[derive(Args)]
pub struct BinOptions {
    /// The number of equal bins from 0 to the cutoff
    #[arg(long, value_name = "N", default_value_t = 100, allow_hyphen_values = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_BINS)))]
    bins: u32,

    /// The width of a bin, in place of --bins; the last bin ends at the cutoff
    #[arg(long, value_name = "WIDTH", allow_hyphen_values = true, conflicts_with = "bins")]
    bin_width: Option<f64>,
}

impl BinOptions {
    /// Ascending edges from 0 to `cutoff`.
    pub fn edges(&self, cutoff: f64) -> Result<Vec<f64>> {
        ensure!(check_cutoff(cutoff)? > 0.0, "--cutoff is 0, which leaves no bins; give a distance such as 2.5");
        let equal = |bins: f64| (0..bins as u32).map(|bin| cutoff * f64::from(bin) / bins).chain([cutoff]).collect();
        let Some(width) = self.bin_width else { return Ok(equal(self.bins.into())) };
        ensure!(
            width > 0.0 && width <= cutoff,
            "--bin-width is {width:?}, but it must be above 0 and at most the cutoff; give one such as {:?}",
            cutoff / 100.0
        );
        let bins = cutoff / width;
        ensure!(
            bins <= f64::from(MOST_BINS) + ROUNDING,
            "--bin-width is {width:?}, which makes over {MOST_BINS} bins up to {cutoff:?}; give a wider one"
        );
        if (bins - bins.round()).abs() <= ROUNDING {
            return Ok(equal(bins.round()));
        }
        Ok((0..bins.ceil() as u32).map(|bin| f64::from(bin) * width).chain([cutoff]).collect())
    }
}
