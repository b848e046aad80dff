//! `nearkin gravity`: the field at each particle.

pub mod report;
pub mod settings;
pub mod system;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
use nearkin_nbody::{Field, Query, Real};

use self::settings::GravityOptions;
use self::system::System;
use crate::options::Options;
use crate::particles::Precision;
use crate::progress;
use crate::property::Property;
use crate::summary::Summary;
use crate::work::Work;
use crate::write::{Array, Values};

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
        let system = System::load(&self.options, &self.gravity, false)?;
        match system.particles.coordinates.precision() {
            Precision::F32 => self.run_as::<f32>(&system),
            Precision::F64 => self.run_as::<f64>(&system),
        }
    }

    fn run_as<T: Real>(&self, system: &System) -> Result<Summary>
    where
        for<'a> &'a [T]: Into<Values<'a>>,
    {
        let chosen = self.options.device.open_for(Work::gravity(system))?;
        let device = &chosen.device;
        progress::stage("computing the field");
        let (mut solver, mut field) = (system.settings.solver::<T>(device)?, Field::new(device));
        let start = Instant::now();
        let report = solver.run(&system.bodies()?, &Query::all(), &mut field);
        let report = report.and_then(|report| field.check().map(|()| report)).map_err(|error| system.explain(error))?;
        device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();

        let (masses, potentials) = (system.particles.property::<T>(Property::Mass)?, field.potentials().to_vec()?);
        let terms = masses.iter().zip(&potentials).map(|(&mass, &potential)| 0.5 * mass.into() * potential.into());
        let energy = terms.fold(0.0, |sum, term| sum + term);
        ensure!(energy.is_finite(), "the potential energy is too large for float64; use other units");

        let mut summary = report::summary(system, report, report.error());
        summary.line("potential energy", format!("{energy:?}")).key("potential_energy", energy);
        summary.device(&chosen).time(seconds);
        if let Some(output) = &self.options.output {
            let accelerations = field.accelerations().to_vec()?;
            let values = accelerations.as_flattened().into();
            let arrays = [
                Array { name: "acceleration", components: &["ax", "ay", "az"], values },
                Array { name: "potential", components: &[], values: potentials[..].into() },
            ];
            output.write(masses.len(), &arrays)?;
            summary.written(Some(output));
        }
        Ok(summary)
    }
}
