//! Checks a pair list's pairs, forces, energies and virial against known answers for two water boxes and a protein.
//!
//! `cargo run --release -p nearkin-cli --example md_cases -- FOLDER [--device cuda] [--precision f32]`
//!
//! The folder is not part of this repository: `case.rs` says what it holds. Each error is printed with its bound, and
//! a miss gives the exit status 1.

mod bounds;
mod case;
mod forces;
mod pairs;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use nearkin::formats::{Named, Precision};
use nearkin::pairlist::{Device, Real};
use nearkin_cli::{DeviceChoice, choice};

use crate::bounds::Bounds;
use crate::case::{Case, Folder};
use crate::report::Report;

/// Checks pair counts, forces, energies and virials against known answers
#[derive(Parser)]
struct Options {
    /// The folder that holds expected.json
    folder: PathBuf,

    /// Where to compute
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,

    /// The type of the positions and the forces
    #[arg(long, value_parser = choice(Precision::NAMES), default_value = "f64")]
    precision: Precision,
}

fn check<T: Real>(folder: &Folder, device: &Device, bounds: &Bounds) -> Result<()> {
    let mut report = Report::default();
    for name in ["water_cubic", "water_dodecahedron", "dhfr"] {
        let case = Case::read(folder, name).context(name)?;
        println!("{name}: {} atoms in {} on {device}", case.positions.len(), std::any::type_name::<T>());
        pairs::check::<T>(&case, device, &mut report).context(name)?;
        forces::check::<T>(&case, device, bounds, &mut report).context(name)?;
    }
    report.finish()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (folder, device) = (Folder::open(options.folder)?, options.device.open()?);
    match options.precision {
        Precision::F32 => check::<f32>(&folder, &device, &Bounds::like_gromacs(&folder)?),
        Precision::F64 => check::<f64>(&folder, &device, &Bounds::FLOAT64),
    }
}
