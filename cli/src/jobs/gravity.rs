//! `nearkin gravity`: the field at each particle.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use nearkin::dynamic;
use nearkin::dynamic::{FieldParts, Targets};
use nearkin::formats::write::NamedArray;

use crate::compute::arrays;
use crate::input::gravity::options::{GravityOptions, solver_options};
use crate::input::gravity::report;
use crate::input::gravity::system::System;
use crate::input::options::Options;
use crate::output::summary::Summary;
use crate::progress;

const EXAMPLES: &str = "Examples:
  nearkin gravity cluster.csv --softening 0.05
  nearkin gravity cluster.csv --softening 0.1 --law spline --method tree --tolerance 1e-4 -o field.npz
  nearkin gravity cluster.csv --softening 0 -G 4.30091e-3 --method direct --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Gravity {
    #[command(flatten)]
    gravity: GravityOptions,

    #[command(flatten)]
    pub options: Options,
}

impl Gravity {
    pub fn run(&self) -> Result<Summary> {
        self.options.check_outputs(None, None)?;
        let system = &System::load(&self.options, &self.gravity, false)?;
        let chosen = self.options.device.open_for(system.work())?;
        let device = &chosen.device;
        progress::stage("computing the field");
        let (particles, options) = (&system.particles, solver_options(&system.settings)?);
        let mut solver = dynamic::Gravity::new(device, arrays::positions(particles)?.precision()?, &options)?;
        let start = Instant::now();
        let report =
            solver.run(&system.bodies()?, &Targets::new(), FieldParts::Both).map_err(|error| system.explain(error))?;
        device.synchronize()?;
        let (seconds, count) = (start.elapsed().as_secs_f64(), particles.count());

        let potentials = arrays::fetch(particles, count, |out| solver.potentials(out))?;
        let terms = (0..count).map(|i| 0.5 * system.mass_of(i) * potentials.get(i));
        let energy = terms.fold(0.0, |sum, term| sum + term);
        ensure!(energy.is_finite(), "the potential energy is too large for float64; use other units");

        let mut summary = report::summary(system, report, report.error());
        summary.line("potential energy", format!("{energy:?}")).key("potential_energy", energy);
        summary.device(&chosen).time(seconds);
        if let Some(output) = &self.options.output {
            let accelerations = arrays::fetch(particles, 3 * count, |out| solver.accelerations(out))?;
            let accelerations = NamedArray::vectors("acceleration", &["ax", "ay", "az"], (&accelerations).into());
            output.write(count, &[accelerations, NamedArray::scalars("potential", (&potentials).into())])?;
            summary.written(Some(output));
        }
        Ok(summary)
    }
}
