//! `nearkin rdf`: its options, and the pass over a trajectory.

mod bins;
mod count;
mod curve;
mod report;
mod selection;
mod volume;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use nearkin::formats::{Frame, shown};

use self::bins::BinOptions;
use self::count::Sums;
use self::curve::Curve;
use self::selection::{Case, Selection};
use crate::compute::work::Work;
use crate::input::cell::{CellOptions, check_flat};
use crate::input::options::{Options, take_warnings, warn};
use crate::output::{OutputFile, Summary, counted, plot};
use crate::progress;

const EXAMPLES: &str = "Examples:
  nearkin rdf argon.xyz --cutoff 10 --plot rdf.png
  nearkin rdf argon.xyz --cutoff 12 --bin-width 0.05 --species Ar -o rdf.csv
  nearkin rdf cluster.csv --cutoff 2 --bins 20 --box 20,20,20 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Rdf {
    /// Where the last bin ends, in the file's unit of length; it may exceed the cell
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    cutoff: f64,

    #[command(flatten)]
    bins: BinOptions,

    /// Only the pairs within one species, such as O, or between two, such as O,H for H around O
    #[arg(long, value_name = "A[,B]", value_parser = selection::names)]
    species: Option<[String; 2]>,

    /// Whether names such as Ar and AR differ [default: ignore the case, but refuse a file that has both]
    #[arg(long, value_enum, ignore_case = true, value_name = "CASE", requires = "species")]
    species_case: Option<Case>,

    /// The file lists every atom in its cell, whatever its space group implies
    #[arg(long)]
    full_cell: bool,

    #[command(flatten)]
    cell: CellOptions,

    /// Draw g(r) in this .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = plot::parser())]
    plot: Option<OutputFile>,

    #[command(flatten)]
    pub options: Options,
}

impl Rdf {
    pub fn run(&self) -> Result<Summary> {
        let path = &self.options.file;
        let mut sums = Sums::new(self.bins.edges(self.cutoff)?);
        let mut selection = self.species.clone().map(|names| Selection::new(names, self.species_case));
        self.options.check_outputs(&self.plot, &None)?;
        let reader = self.options.reader().species(selection.is_some()).check_symmetry(!self.full_cell);
        let mut frames = reader.frames(path)?;
        let (mut chosen, mut work) = (self.options.device.open_for(Work::NONE)?, None);

        let start = Instant::now();
        let (mut warned, mut done) = (BTreeSet::new(), 0.0);
        let mut add = |mut frame: Frame, fraction: Option<f64>| {
            frame.convert(self.options.precision.unwrap_or(frame.precision()))?;
            if sums.frames == 0 {
                progress::stage("counting the first frame");
            }
            // Without a size, the time left is that of the first frame, which may be the only one.
            progress::enter(fraction.or((sums.frames == 0).then_some(1.0)).map(|end| done..end));
            done = fraction.unwrap_or(0.0);
            let mut warnings = take_warnings(&mut frame);
            if let Some(selection) = &mut selection {
                selection.see(&frame)?;
                // A misspelled name should show before a long file has been read to its end.
                if sums.frames == 1 {
                    warnings.extend(selection.found().err().map(|fault| format!("in the first two frames, {fault}")));
                }
            }
            let mut show = |warning: String| {
                if warned.insert(warning.clone()) {
                    warn(path, &warning);
                }
            };
            warnings.into_iter().for_each(&mut show);
            if frame.count() > 0 {
                self.cell.apply(&mut frame)?;
                check_flat(&frame, |_, _| true)?;
                volume::keep_periodic_axes(&mut frame, sums.shape.is_some())?;
                // The number of frames shows only as they are read. Every device gives the same counts.
                if chosen.is_for_small_job {
                    let each = *work.get_or_insert_with(|| Work::histogram(&frame, self.cutoff));
                    let frames = (sums.frames + 1) as f64 / fraction.filter(|&part| part > 0.0).unwrap_or(1.0);
                    let next = self.options.device.open_for(each.times(frames))?;
                    if !next.is_for_small_job {
                        sums.pairs.settle()?;
                        chosen = next;
                    }
                }
                sums.add(&chosen.device, &frame, selection.as_ref(), show)?;
            }
            sums.frames += 1;
            progress::say(format!("{} counted", counted(sums.frames as usize, "frame")));
            anyhow::Ok(())
        };
        for index in 0_u64.. {
            let Some(frame) = frames.next().transpose()? else { break };
            let subject = || if index == 0 { shown(path) } else { format!("{}: frame {index}", shown(path)) };
            add(frame, frames.share_read().filter(|_| self.options.frame.is_none())).with_context(subject)?;
        }
        progress::stage("finishing");
        sums.pairs.settle()?;
        sums.self_images.settle()?;
        let seconds = start.elapsed().as_secs_f64();

        let finish = || {
            let shape = sums.shape.context("the file holds no particles, and g(r) needs at least two")?;
            anyhow::Ok((shape, selection.as_ref().map(Selection::found).transpose()?, Curve::new(&sums)?))
        };
        let (shape, species, curve) = finish().with_context(|| shown(path))?;
        if let Some(output) = &self.options.output {
            curve.write(output)?;
        }
        if let Some(file) = &self.plot {
            plot::write(file, &[report::panel(path, sums.frames, species, &curve)])?;
        }
        let mut summary = report::summary(&sums, shape, species, &curve);
        summary.computed(&chosen, seconds).file("written", &self.options.output).file("plot", &self.plot);
        Ok(summary)
    }
}
