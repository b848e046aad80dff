//! The options that all jobs take.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::columns::Columns;
use crate::device::DeviceChoice;
use crate::particles::{Particles, Precision};
use crate::read::{Choices, Ending, Frame, Needs, Trajectory, read, shown};
use crate::write::Output;

#[derive(Args)]
pub struct Options {
    /// The particles: .xyz, .gro, .pdb, .lammpstrj, .tipsy, .npy, .npz or a table (.csv, .txt), with or without .gz;
    /// - is standard input
    pub file: PathBuf,

    /// Where to compute; auto takes the first GPU if it works and the job is large, and otherwise the CPU
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    pub device: DeviceChoice,

    /// The type of the positions and the other numbers [default: the file's own; f64 for text]
    #[arg(long, value_enum, ignore_case = true)]
    precision: Option<Precision>,

    /// Read FILE as if it had this ending, such as xyz, lammpstrj or csv.gz
    #[arg(long, value_name = "ENDING")]
    format: Option<Ending>,

    /// Read only this frame: from 0, negative from the end, or last [default: 0; all for rdf]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub frame: Option<Frame>,

    /// A role for each column of a table, LAMMPS dump or .npy file, such as _,mass,x,y,z
    #[arg(long, value_name = "ROLES")]
    columns: Option<Columns>,

    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,

    /// Write the result to this .npz or .csv file
    #[arg(short, long, value_name = "OUT", value_parser = PathBufValueParser::new().try_map(Output::new))]
    pub output: Option<Output>,
}

impl Options {
    /// Reads the particles, as [`Options::load_file`] does, in the way and in the precision that were asked for.
    pub fn load(&self, needs: Needs) -> Result<Particles> {
        self.load_file(&self.file, &self.choices(), needs, self.precision)
    }

    /// Checks that the output can be written, then reads a file and prints any warnings about it.
    /// The precision is by default that of its positions.
    pub fn load_file(
        &self,
        path: &Path,
        choices: &Choices,
        needs: Needs,
        precision: Option<Precision>,
    ) -> Result<Particles> {
        self.check_output(path)?;
        let mut particles = read(path, choices, needs)?;
        particles.warnings.iter().for_each(|warning| warn(path, warning));
        let precision = precision.unwrap_or(particles.coordinates.precision());
        particles.convert(precision).with_context(|| shown(path))?;
        Ok(particles)
    }

    /// Checks that the output can be written, and opens the file to read all its frames.
    pub fn open_trajectory(&self, needs: Needs) -> Result<Trajectory<'_>> {
        self.check_output(&self.file)?;
        Trajectory::open(&self.file, self.choices(), needs, self.precision)
    }

    fn choices(&self) -> Choices {
        Choices { format: self.format, columns: self.columns.clone(), frame: self.frame }
    }

    fn check_output(&self, input: &Path) -> Result<()> {
        self.output.as_ref().map_or(Ok(()), |output| output.check(input))
    }
}

/// A choice as the command line spells it.
pub fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// Prints a doubt about a file.
pub fn warn(path: &Path, warning: &str) {
    crate::progress::print(&format!("warning: {}: {warning}", shown(path)));
}
