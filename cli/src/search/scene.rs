//! The particles of a search, with their cell and any separate targets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use crate::cell::CellOptions;
use crate::columns::Columns;
use crate::options::{Options, name, warn};
use crate::particles::Particles;
use crate::read::{Choices, Ending, Frame, Needs, is_stdin, shown};
use crate::summary::Summary;

#[derive(Args, Default)]
pub struct TargetOptions {
    /// Find the neighbors of the points in this file, among the particles
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,

    /// As --format, for the targets
    #[arg(long, value_name = "ENDING", requires = "targets")]
    target_format: Option<Ending>,

    /// As --frame, for the targets [default: 0]
    #[arg(long, value_name = "N", requires = "targets", allow_negative_numbers = true)]
    target_frame: Option<Frame>,

    /// As --columns, for the targets
    #[arg(long, value_name = "ROLES", requires = "targets")]
    target_columns: Option<Columns>,
}

/// Sources and targets have one precision and dimension. The cell is the sources'.
pub struct Scene {
    pub sources: Particles,
    pub targets: Option<Particles>,
}

impl TargetOptions {
    pub fn are_given(&self) -> bool {
        self.targets.is_some()
    }

    /// Reads the particles, and the targets if there are any, each with what the job needs of them.
    pub fn load(&self, options: &Options, cell: &CellOptions, of_sources: Needs, of_targets: Needs) -> Result<Scene> {
        ensure!(
            !(is_stdin(&options.file) && self.targets.as_deref().is_some_and(is_stdin)),
            "FILE and --targets are both -, but standard input can be read only once; name a file for one of them"
        );
        let mut sources = options.load(of_sources)?;
        let load_targets = |path: &Path| {
            let precision = Some(sources.coordinates.precision());
            let columns = self.target_columns.clone();
            let choices = Choices { format: self.target_format, columns, frame: self.target_frame };
            // The readers' advice names the options that the particles take.
            let rename = |text: String, name| text.replace(&format!("--{name}"), &format!("--target-{name}"));
            options
                .load_file(path, &choices, of_targets, precision)
                .map_err(|error| anyhow!(["format", "frame", "columns"].into_iter().fold(format!("{error:#}"), rename)))
        };
        let targets = self.targets.as_deref().map(load_targets).transpose()?;
        // A file with no particles fits any dimension.
        let filled_targets = targets.as_ref().filter(|targets| targets.count() > 0);
        if sources.count() == 0 && sources.cell.is_none() {
            let wanted = filled_targets.map(|targets| targets.dimensions).or(cell.dimensions());
            sources.dimensions = wanted.unwrap_or(sources.dimensions);
        }
        cell.apply(&mut sources).with_context(|| shown(&options.file))?;
        if let Some((path, targets)) = self.targets.as_ref().zip(filled_targets) {
            ensure!(
                targets.dimensions == sources.dimensions,
                "{}: the targets are {}D, but the particles are {}D; give both the same coordinates",
                shown(path),
                targets.dimensions,
                sources.dimensions
            );
            if targets.cell.is_some_and(|cell| Some(cell.vectors) != sources.cell.map(|cell| cell.vectors)) {
                warn(path, "this file's cell is not used: targets lie in the space of the particles");
            }
        }
        Ok(Scene { sources, targets })
    }
}

impl Scene {
    /// Reads the positions and the cell, for a job that takes no targets.
    pub fn load(options: &Options, cell: &CellOptions) -> Result<Self> {
        TargetOptions::default().load(options, cell, Needs::default(), Needs::default())
    }

    /// A summary that starts with what was read.
    pub fn summary(&self) -> Summary {
        let (mut summary, particles) = (Summary::default(), &self.sources);
        let (count, dimensions) = (particles.count(), particles.dimensions);
        let precision = name(particles.coordinates.precision());
        let periodic = &particles.cell.map_or([false; 3], |cell| cell.periodic)[..dimensions];
        let axes: Vec<&str> =
            ["a", "b", "c"].into_iter().zip(periodic).filter_map(|(axis, &is)| is.then_some(axis)).collect();
        let space = if axes.is_empty() { "open space".into() } else { format!("periodic along {}", axes.join(" ")) };
        summary
            .line("particles", format!("{count} ({dimensions}D, {precision}, {space})"))
            .key("particles", count)
            .key("dimensions", dimensions)
            .key("precision", precision)
            .key("periodic", periodic);
        if let Some(targets) = &self.targets {
            summary.line("targets", targets.count()).key("targets", targets.count());
        }
        summary
    }
}
