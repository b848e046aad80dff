//! `nearkin pairlist`: its options, and the input that they describe.

mod build;
mod potential;
mod report;

use anyhow::Result;
use clap::Args;
use clap::error::ErrorKind;

use self::potential::Potential;
use crate::cell::CellOptions;
use crate::options::Options;
use crate::progress;
use crate::search::check_cutoff;
use crate::search::scene::Scene;
use crate::summary::Summary;
use crate::work::Work;

const EXAMPLES: &str = "Examples:
  nearkin pairlist argon.xyz --cutoff 8.5
  nearkin pairlist argon.xyz --cutoff 8.5 --inner 8.7 --outer 9.5 --precision f32 --json
  nearkin pairlist argon.xyz --cutoff 8.5 --lj 3.405,0.0103 -o forces.npz";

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

#[derive(Clone, Copy)]
struct Radii {
    cutoff: f64,
    inner: f64,
    outer: f64,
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
        let scene = Scene::load(&self.options, &self.cell)?;
        scene.check_flat(&self.options.file, |_| radii.cutoff)?;
        let mut summary = scene.summary();
        let chosen = self.options.device.open_for(Work::pair_list(&scene.sources, radii.cutoff))?;
        progress::stage("building the pair list");
        let found = build::build(self, &chosen.device, scene.sources, radii)?;
        report::add(&mut summary, radii, &found);
        summary.device(&chosen).time(found.seconds).written(self.options.output.as_ref());
        Ok(summary)
    }

    /// A radius that is left out gives way to one that is given. The list checks their order.
    fn radii(&self) -> Result<Radii> {
        let cutoff = check_cutoff(self.cutoff)?;
        let times = |factor: f64| (factor * cutoff).min(f64::MAX);
        let inner = self.inner.unwrap_or(times(1.05).min(self.outer.unwrap_or(f64::MAX)).max(cutoff));
        Ok(Radii { cutoff, inner, outer: self.outer.unwrap_or(times(1.2).max(inner)) })
    }
}
