//! `nearkin pairlist`: a cluster pair list, and Lennard-Jones forces over it.

mod potential;
mod report;

use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use clap::error::ErrorKind;
use nearkin::Device;
use nearkin::dynamic::{PairList, PairListOptions};
use nearkin::formats::Frame;
use nearkin::formats::write::NamedArray;

use self::potential::Potential;
use self::report::{Found, Radii};
use crate::compute::arrays;
use crate::compute::search::{advise, check_cutoff};
use crate::compute::work::Work;
use crate::input::cell::CellOptions;
use crate::input::options::Options;
use crate::input::search::SearchInput;
use crate::output::summary::Summary;
use crate::progress;

const EXAMPLES: &str = "Examples:
  nearkin pairlist argon.xyz --cutoff 8.5
  nearkin pairlist argon.xyz --cutoff 8.5 --inner 8.7 --outer 9.5 --precision f32 --json
  nearkin pairlist argon.xyz --cutoff 8.5 --lj 3.405,0.0103 -o forces.npz";

const WAY_OUT: &str = "lower the radii, or count them with `nearkin neighbors --count-only`";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Pairlist {
    /// A pair counts if its distance is strictly below this, in the file's unit of length
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    cutoff: f64,

    /// Compute the tiles that have a pair within this radius [default: 1.05 times the cutoff]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    inner: Option<f64>,

    /// Keep the tiles that have a pair within this radius [default: 1.2 times the cutoff]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    outer: Option<f64>,

    /// Also compute Lennard-Jones forces, with their unshifted energy and their virial
    #[arg(long, value_name = "SIGMA,EPSILON", allow_hyphen_values = true)]
    lj: Option<Potential>,

    #[command(flatten)]
    cell: CellOptions,

    #[command(flatten)]
    pub options: Options,
}

impl Pairlist {
    pub fn run(&self) -> Result<Summary> {
        if self.options.output.is_some() && self.lj.is_none() {
            let message = "-o writes the forces, and there are none without --lj; give --lj, or write the pairs with \
                           `nearkin neighbors`\n";
            return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message).into());
        }
        let radii = self.radii()?;
        self.lj.map_or(Ok(()), Potential::check)?;
        self.options.check_outputs(None, None)?;
        let particles = SearchInput::load(&self.options, &self.cell)?;
        particles.check_flat(&self.options.file, |_| radii.cutoff)?;
        let mut summary = particles.summary();
        let chosen = self.options.device.open_for(Work::pair_list(&particles.sources, radii.cutoff))?;
        progress::stage("building the pair list");
        let found = self.build(&chosen.device, particles.sources, radii)?;
        report::add(&mut summary, radii, &found);
        summary.device(&chosen).time(found.seconds).written(self.options.output.as_ref());
        Ok(summary)
    }

    /// Builds the list, and computes and writes its forces.
    fn build(&self, device: &Device, mut atoms: Frame, radii: Radii) -> Result<Found> {
        atoms.pad()?;
        let cell = arrays::cell(&atoms).with_context(|| self.cell.source(&self.options.file))?;
        let (output, start) = (self.options.output.as_ref(), Instant::now());
        let options = PairListOptions::new(radii.cutoff).radii((radii.inner, radii.outer));
        let mut list = PairList::new(device, arrays::positions(&atoms)?, &cell, &options)
            .map_err(|error| advise(error, WAY_OUT))?;
        progress::stage("counting the pairs");
        let (stats, mut energies) = (list.stats()?, None);
        let mut forces = output.map(|_| arrays::zeros(&atoms, 3 * atoms.count())).transpose()?;
        if let Some(potential) = self.lj {
            progress::stage("computing the forces");
            potential.apply(&mut list, atoms.count())?;
            energies = Some(list.forces_and_energies(forces.as_mut().map(arrays::output))?);
        }
        let seconds = start.elapsed().as_secs_f64();
        if let Some((output, forces)) = output.zip(forces.as_ref()) {
            output.write(atoms.count(), &[NamedArray::vectors("force", &["fx", "fy", "fz"], forces.into())])?;
        }
        Ok(Found { stats, energies, seconds })
    }

    /// A radius that is left out gives way to one that is given. The list checks their order.
    fn radii(&self) -> Result<Radii> {
        let cutoff = check_cutoff(self.cutoff)?;
        let times = |factor: f64| (factor * cutoff).min(f64::MAX);
        let inner = self.inner.unwrap_or(times(1.05).min(self.outer.unwrap_or(f64::MAX)).max(cutoff));
        Ok(Radii { cutoff, inner, outer: self.outer.unwrap_or(times(1.2).max(inner)) })
    }
}
