//! `nearkin rdf`: its options, and the pass over a trajectory.

mod bins;
mod count;
mod curve;
mod report;
mod selection;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use self::bins::BinOptions;
use self::count::Totals;
use self::curve::Curve;
use self::selection::{Names, Selection};
use crate::cell::CellOptions;
use crate::options::{Options, warn};
use crate::particles::{AXES, Particles};
use crate::progress::Progress;
use crate::read::Needs;
use crate::summary::Summary;

const EXAMPLES: &str = "Examples:
  nearkin rdf argon.xyz --cutoff 10
  nearkin rdf water.gro --cutoff 1.2 --bin-width 0.002 --species OW -o oxygen.csv
  nearkin rdf melt.xyz --cutoff 8 --species Na,Cl --box 25,25,25 -o rdf.npz
  nearkin rdf disks.csv --cutoff 5 --bins 250 --box 40,40 --json";

/// The steps of the progress bar.
const STEPS: u64 = 1000;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Rdf {
    /// Where the last bin ends, in the file's unit of length; it may exceed the cell
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    cutoff: f64,

    #[command(flatten)]
    bins: BinOptions,

    /// Only the pairs within one species, such as O, or between two, such as O,H for H around O
    #[arg(long, value_name = "A[,B]")]
    species: Option<Names>,

    #[command(flatten)]
    cell: CellOptions,

    #[command(flatten)]
    pub options: Options,
}

impl Rdf {
    pub fn run(&self) -> Result<Summary> {
        let path = &self.options.file;
        let mut totals = Totals::new(self.bins.edges(self.cutoff)?);
        let mut selection = self.species.clone().map(Selection::new);
        let trajectory = self.options.open_trajectory(Needs { species: selection.is_some(), ..Needs::default() })?;
        let device = self.options.device.open()?;

        let start = Instant::now();
        let mut progress = Progress::new(STEPS);
        let mut warned = BTreeSet::new();
        trajectory.each_frame(|mut frame, fraction| {
            let mut warnings = std::mem::take(&mut frame.warnings);
            if let Some((selection, species)) = selection.as_mut().zip(frame.species.as_ref()) {
                selection.see(species)?;
                // A misspelled name should show before a long file has been read to its end.
                if totals.frames == 1 {
                    warnings.extend(selection.found().err().map(|fault| format!("in the first two frames, {fault}")));
                }
            }
            let mut show = |warning: String| {
                if warned.insert(warning.clone()) {
                    progress.suspend(|| warn(path, &warning));
                }
            };
            warnings.into_iter().for_each(&mut show);
            if frame.count() > 0 {
                self.cell.apply(&mut frame)?;
                check_volume(&frame, totals.shape.is_some())?;
                totals.add(&device, &frame, selection.as_ref(), show)?;
            }
            totals.frames += 1;
            let fraction = fraction.map(|fraction| fraction.min(1.0));
            progress.advance_to((fraction.unwrap_or(0.0) * STEPS as f64) as u64);
            if progress.is_due() {
                let part = fraction.map(|part| format!(", {:.0}% of the file", part * 100.0)).unwrap_or_default();
                progress.show(format!("frame {}{part}", totals.frames));
            }
            Ok(())
        })?;
        drop(progress);
        let seconds = start.elapsed().as_secs_f64();

        let finish = || {
            let shape = totals.shape.context("the file holds no particles, and g(r) needs at least two")?;
            anyhow::Ok((shape, selection.as_ref().map(Selection::found).transpose()?, Curve::new(&totals)?))
        };
        let (shape, species, curve) = finish().with_context(|| path.display().to_string())?;
        if let Some(output) = &self.options.output {
            curve.write(output)?;
        }
        let mut summary = report::summary(&totals, shape, species, &curve);
        summary.device(&device).time(seconds).written(self.options.output.as_ref());
        Ok(summary)
    }
}

/// Refuses a frame that is not periodic along every axis.
fn check_volume(frame: &Particles, follows_cell: bool) -> Result<()> {
    let dimensions = frame.dimensions;
    let Some(cell) = frame.cell else {
        ensure!(!follows_cell, "g(r) needs a volume, but this frame has no cell, unlike those before it; give it one");
        bail!(
            "g(r) needs a volume, but the file has no cell; give one with --box, such as --box {}",
            ["10"; 3][..dimensions].join(",")
        );
    };
    let Some(axis) = (0..dimensions).find(|&axis| !cell.periodic[axis]) else { return Ok(()) };
    let length = if cell.vectors[axis] == [0.0; 3] { "give its cell vector a length and " } else { "" };
    bail!(
        "g(r) needs a volume, but the cell is open along {}; if space repeats there, {length}pass --periodic {}",
        AXES[axis],
        AXES[..dimensions].concat()
    )
}
