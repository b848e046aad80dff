//! The options of `nearkin simulate`.

use std::num::NonZeroU64;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::input::gravity::options::GravityOptions;
use crate::input::options::Options;
use crate::output::file::OutputFile;
use crate::output::plot::Plot;

const EXAMPLES: &str = "A snapshot gives the defaults of the run that continues from it.

Examples:
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 1000 --every 100 -o run.npz
  nearkin simulate run.npz --steps 500 -o longer.npz
  nearkin simulate cluster.csv --softening 0.05 --dt 0.01 --steps 200 --plot end.png";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| {
    output
        .help("Write the last state to this .npz, .tipsy or .csv file")
        .value_parser(PathBufValueParser::new().try_map(OutputFile::for_snapshots))
}))]
#[command(mut_arg("overwrite", |flag| flag.help("Replace the files of an earlier run; the input is never replaced")))]
pub struct Simulate {
    /// The time step; a negative one runs backward [default: that of a snapshot]
    #[arg(long, allow_hyphen_values = true)]
    pub dt: Option<f64>,

    /// How many steps to take from the file's state
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub steps: u64,

    /// Also write a snapshot at each multiple of this step, named as in OUT-000100.npz
    #[arg(long, value_name = "N", requires = "output")]
    pub every: Option<NonZeroU64>,

    /// The step that the file is at [default: that of a snapshot, or 0]
    #[arg(long, value_name = "N")]
    pub start_step: Option<u64>,

    /// Stop once |E - E0| exceeds this share of K + |U|, and save the last state within it; inf never stops
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, allow_hyphen_values = true)]
    pub max_energy_error: f64,

    #[command(flatten)]
    pub gravity: GravityOptions,

    /// Draw the last state's density and the energy error over time in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = Plot::parser())]
    pub plot: Option<Plot>,

    #[command(flatten)]
    pub options: Options,
}
