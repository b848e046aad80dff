//! The options that all jobs take.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::columns::Columns;
use crate::device::DeviceChoice;
use crate::particles::{Particles, Precision};
use crate::plot::Plot;
use crate::progress;
use crate::read::{Choices, Ending, Frame, Needs, Trajectory, is_snapshot, read, shown};
use crate::summary::counted;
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
    pub precision: Option<Precision>,

    /// Read FILE as if it had this ending, such as xyz, lammpstrj or csv.gz
    #[arg(long, value_name = "ENDING")]
    format: Option<Ending>,

    /// Read only this frame: from 0, negative from the end, or last [default: 0; all for rdf]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub frame: Option<Frame>,

    /// A role for each column of a table, LAMMPS dump or .npy file, such as _,mass,x,y,z
    #[arg(long, value_name = "ROLES")]
    columns: Option<Columns>,

    /// Which alternate locations of a PDB file's atoms to read
    #[arg(long, value_enum, ignore_case = true, default_value = "first")]
    altloc: Altloc,

    /// Print the summary as one JSON object
    #[arg(long)]
    pub json: bool,

    /// Write the result to this .npz or .csv file
    #[arg(short, long, value_name = "OUT", value_parser = PathBufValueParser::new().try_map(Output::new))]
    pub output: Option<Output>,

    /// Let an output replace a file of particles, such as a snapshot; an input is never replaced
    #[arg(long)]
    pub overwrite: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Altloc {
    First,
    All,
}

impl Options {
    /// Finds out before the work whether the output and the `plot` can be written, and that they replace nothing that
    /// must stay.
    pub fn check_outputs(&self, plot: Option<&Plot>, targets: Option<&Path>) -> Result<()> {
        let files: Vec<_> = self.output.iter().map(|output| &output.file).chain(plot.map(|plot| &plot.0)).collect();
        for file in &files {
            [&*self.file].into_iter().chain(targets).try_for_each(|input| file.check(input))?;
            ensure!(
                self.overwrite || !is_snapshot(&file.path),
                "{}: it holds particles; choose another name, or pass --overwrite to replace it",
                file.failure()
            );
        }
        if let [output, plot] = files[..] {
            ensure!(!output.is_same_as(plot), "{}: it is also the output; choose another name", plot.failure());
        }
        Ok(())
    }

    /// Reads the particles. They get the precision that was asked for, or else that of their run or their positions.
    pub fn load(&self, needs: Needs) -> Result<Particles> {
        let mut particles = self.load_as_stored(&self.file, self.choices(), needs)?;
        let of_run = particles.history.run.as_ref().and_then(|run| run.precision);
        let precision = self.precision.or(of_run).unwrap_or(particles.coordinates.precision());
        particles.convert(precision).with_context(|| shown(&self.file))?;
        Ok(particles)
    }

    /// Reads a file, and prints any warnings about it.
    pub fn load_as_stored(&self, path: &Path, choices: Choices, needs: Needs) -> Result<Particles> {
        progress::reading();
        let mut particles = read(path, &choices, self.with_altloc(needs))?;
        take_warnings(&mut particles).iter().for_each(|warning| warn(path, warning));
        Ok(particles)
    }

    /// Opens the file to read all its frames.
    pub fn open_trajectory(&self, needs: Needs) -> Result<Trajectory<'_>> {
        Trajectory::open(&self.file, self.choices(), self.with_altloc(needs), self.precision)
    }

    pub fn choices(&self) -> Choices {
        let progress: fn(f64) = progress::share_read;
        Choices { format: self.format, columns: self.columns.clone(), frame: self.frame, progress: Some(progress) }
    }

    fn with_altloc(&self, needs: Needs) -> Needs {
        Needs { all_conformers: self.altloc == Altloc::All, ..needs }
    }
}

/// What the user should hear about a frame.
pub fn take_warnings(frame: &mut Particles) -> Vec<String> {
    let left_out = (frame.alternates > 0).then(|| {
        let atoms = counted(frame.alternates, "atom");
        format!("only the first conformer is read, which leaves out {atoms}; --altloc all reads every location")
    });
    frame.warnings.drain(..).chain(left_out).collect()
}

/// A choice as the command line spells it.
pub fn name(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// Prints a doubt about a file.
pub fn warn(path: &Path, warning: &str) {
    progress::print(&format!("warning: {}: {warning}", shown(path)));
}
