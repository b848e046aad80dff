//! The options that all jobs take.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use nearkin_nbr_search::Device;

use crate::columns::Columns;
use crate::particles::Particles;
use crate::read::read;
use crate::write::Output;

#[derive(Args)]
pub struct Options {
    /// The particles: .xyz, .gro, .pdb, .tipsy, .npy, .npz, or a table (.csv, .tsv, .txt, .dat)
    pub file: PathBuf,

    /// Where to compute; auto takes the first GPU if it works, and otherwise the CPU
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    device: DeviceChoice,

    /// The type of the positions [default: the file's own; f64 for text]
    #[arg(long, value_enum, ignore_case = true)]
    precision: Option<Precision>,

    /// A role for each column of a table or .npy file, such as _,mass,x,y,z
    #[arg(long, value_name = "ROLES")]
    columns: Option<Columns>,

    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,

    /// Write the result to this .npz or .csv file
    #[arg(short, long, value_name = "OUT", value_parser = PathBufValueParser::new().try_map(Output::new))]
    pub output: Option<Output>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    F64,
}

impl Options {
    /// Checks that the output can be written, then reads the particles and prints any warnings about them.
    pub fn load(&self) -> Result<Particles> {
        if let Some(output) = &self.output {
            output.check(&self.file)?;
        }
        let mut particles = read(&self.file, self.columns.as_ref())?;
        for warning in &particles.warnings {
            writeln!(io::stderr(), "warning: {}: {warning}", self.file.display()).ok();
        }
        match self.precision {
            Some(Precision::F32) => particles.narrow().with_context(|| self.file.display().to_string())?,
            Some(Precision::F64) => particles.widen(),
            None => {}
        }
        Ok(particles)
    }

    /// Opens the device. Only `auto` falls back to the CPU.
    pub fn device(&self) -> Result<Device> {
        Ok(match self.device {
            DeviceChoice::Auto => Device::auto(),
            DeviceChoice::Cpu => Device::cpu(),
            DeviceChoice::Cuda => Device::cuda(0).context("--device cuda")?,
        })
    }
}
