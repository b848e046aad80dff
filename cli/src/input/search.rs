//! The particles of a search, with their cell and any separate targets.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use nearkin::dynamic::Targets;
use nearkin::formats::{Columns, Ending, Frame, FrameIndex, Named, Precision, Property, Reader, is_stdin, shown};

use super::cell::{CellOptions, check_flat};
use super::flags::with_flags;
use super::options::{Options, convert, load, warn};
use crate::compute::arrays;
use crate::output::summary::Summary;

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
    target_frame: Option<FrameIndex>,

    /// As --columns, for the targets
    #[arg(long, value_name = "ROLES", requires = "targets")]
    target_columns: Option<Columns>,
}

/// Sources and targets have one precision and dimension. The cell is the sources'.
pub struct SearchInput {
    pub sources: Frame,
    pub targets: Option<Frame>,
    /// That of the results. The search is in `f64` also if only the targets or the radii are.
    pub precision: Precision,
}

impl TargetOptions {
    pub fn are_given(&self) -> bool {
        self.targets.is_some()
    }

    pub fn path(&self) -> Option<&Path> {
        self.targets.as_deref()
    }

    /// Reads the particles, and the targets if there are any, each with their radii if the job needs those.
    pub fn load(
        &self,
        options: &Options,
        cell: &CellOptions,
        [of_sources, of_targets]: [bool; 2],
    ) -> Result<SearchInput> {
        ensure!(
            !(is_stdin(&options.file) && self.targets.as_deref().is_some_and(is_stdin)),
            "FILE and --targets are both -, but standard input can be read only once; name a file for one of them"
        );
        let mut sources = load_with(options.reader(), &options.file, "", of_sources)?;
        let reader = options.reader().format(self.target_format).frame(self.target_frame);
        let load_targets = |path| load_with(reader.columns(self.target_columns.clone()), path, "target-", of_targets);
        let mut targets = self.targets.as_deref().map(load_targets).transpose()?;
        let precision = options.precision.unwrap_or(sources.coordinates.precision());
        let is_wider = options.precision.is_none() && targets.iter().chain([&sources]).any(Frame::has_doubles);
        let of_search = if is_wider { Precision::F64 } else { precision };
        convert(&mut sources, &options.file, of_search)?;
        if let Some((path, targets)) = self.path().zip(targets.as_mut()) {
            convert(targets, path, of_search)?;
        }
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
        Ok(SearchInput { sources, targets, precision })
    }
}

fn load_with(reader: Reader, path: &Path, prefix: &str, needs_radii: bool) -> Result<Frame> {
    let check = |frame: &Frame| match frame.require(Property::Radius, "--rule") {
        Err(error) if needs_radii => bail!("{}, or use --cutoff", with_flags(error, prefix)),
        _ => Ok(()),
    };
    load(&reader.properties(if needs_radii { &[Property::Radius] } else { &[] }), path, prefix, check)
}

impl SearchInput {
    /// Reads the positions and the cell, for a job that takes no targets.
    pub fn load(options: &Options, cell: &CellOptions) -> Result<Self> {
        TargetOptions::default().load(options, cell, [false; 2])
    }

    /// The separate targets, or else the sources.
    pub fn rows(&self) -> &Frame {
        self.targets.as_ref().unwrap_or(&self.sources)
    }

    /// The same as the library takes them.
    pub fn selected(&self) -> Result<Targets<'_>> {
        let Some(targets) = &self.targets else { return Ok(Targets::new()) };
        // A file with no particles fits any dimension.
        Ok(Targets::new().points(arrays::rows(&targets.coordinates, self.sources.dimensions)?))
    }

    /// Refuses particles that may be from a 2D run, if a target's `reach` takes it to their images along z.
    pub fn check_flat(&self, file: &Path, reach: impl Fn(usize) -> f64) -> Result<()> {
        let targets = self.rows();
        let reaches = |plane: f64, period: f64| {
            let to_image = |i: usize| {
                let height = (targets.coordinates.get(3 * i + 2) - plane).abs();
                ((height / period).round().max(1.0) * period - height).abs()
            };
            (0..targets.count()).any(|i| reach(i) > to_image(i))
        };
        check_flat(&self.sources, reaches).with_context(|| shown(file))
    }

    /// A summary that starts with what was read.
    pub fn summary(&self) -> Summary {
        let (mut summary, particles) = (Summary::default(), &self.sources);
        let (count, dimensions) = (particles.count(), particles.dimensions);
        let precision = self.precision.name();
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
