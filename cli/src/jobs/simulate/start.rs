//! Where a run starts and ends, from its options and from what its file remembers.

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
use nearkin::Device;
use nearkin::dynamic::Leapfrog;
use nearkin::formats::{EXACT_INTEGERS, Precision, Property, run};

use super::options::Simulate;
use crate::compute::arrays;
use crate::input::gravity::options::solver_options;
use crate::input::gravity::system::System;
use crate::input::options::warn;

pub struct Start {
    pub time: f64,
    pub step: u64,
    pub last_step: u64,
    pub dt: f64,
    /// That of the run which this one continues.
    pub initial_energy: Option<f64>,
    /// Whether the particles and their law are those of the file's run.
    is_unedited: bool,
}

impl Start {
    pub fn new(job: &Simulate, system: &System) -> Result<Self> {
        let (particles, warn) = (&system.particles, |warning| warn(&job.options.file, warning));
        let run = particles.history.run.as_ref();
        let Some(dt) = job.dt.or(run.and_then(|run| run.dt)) else {
            let message = "--dt is needed, because the file is no snapshot of a run; give a time step such as 0.01\n";
            return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message).into());
        };
        ensure!(dt.is_finite(), "--dt is {dt}, but the time step must be finite; give one such as 0.01");
        let step = job.start_step.or(run.and_then(|run| run.step)).unwrap_or(0);
        // A snapshot's step is read through float64.
        let last_step = step.checked_add(job.steps).filter(|&last| last <= EXACT_INTEGERS);
        let last_step =
            last_step.with_context(|| format!("{} steps from step {step} pass 2^53; take fewer", job.steps))?;

        let mut time = particles.history.time.or(run.and_then(|run| run.time)).unwrap_or(0.0);
        if !time.is_finite() {
            warn("the file's time is not finite, so the run starts at 0");
            time = 0.0;
        }
        if particles.count() > 0 && !particles.properties.contains_key(&Property::Velocity) {
            warn("the file gives no velocities (vx, vy and vz, or an array velocity), so the particles start at rest");
        }
        let is_unedited = run.is_some_and(|run| run.checksum.is_none_or(|saved| saved == checksum(system)));
        let physics = (system.settings.physics(), system.softening);
        let same_run = run.filter(|run| is_unedited && (run.settings.physics(), run.softening) == physics);
        if run.is_some_and(|run| run.initial_energy.is_some()) && same_run.is_none() {
            warn("the particles, G or the softening differ from those saved, so the energy error counts from here");
        }
        Ok(Self { time, step, last_step, dt, initial_energy: same_run.and_then(|run| run.initial_energy), is_unedited })
    }

    /// The run at this start, with its first field.
    pub fn integrator(&self, system: &System, device: &Device) -> Result<Leapfrog> {
        let (particles, options, bodies) = (&system.particles, solver_options(&system.settings)?, system.bodies()?);
        let given = particles.properties.get(&Property::Velocity);
        let at_rest = arrays::zeros(particles, if given.is_some() { 0 } else { 3 * particles.count() })?;
        let velocities = arrays::rows(given.unwrap_or(&at_rest), 3)?;
        let is_rounded = self.is_unedited && particles.coordinates.precision() == Precision::F32;
        let remainders = particles.history.run.as_ref().and_then(|run| run.remainders.as_ref()).filter(|_| is_rounded);
        let remainders = remainders.map(|both| both.each_ref().map(Vec::as_slice));
        let leapfrog = Leapfrog::new(device, &options, &bodies, velocities, remainders);
        let mut leapfrog = leapfrog.map_err(|error| system.explain(error))?;
        leapfrog.set_clock(self.time, self.step)?;
        Ok(leapfrog)
    }
}

fn checksum(system: &System) -> u32 {
    let particles = &system.particles;
    let of = |property, at| particles.properties.get(&property).map_or(0.0, |numbers| numbers.get(at));
    run::checksum(
        &system.settings,
        (0..particles.count()).map(|i| {
            let [x, y, z] = [0, 1, 2].map(|axis| particles.coordinates.get(3 * i + axis));
            let [vx, vy, vz] = [0, 1, 2].map(|axis| of(Property::Velocity, 3 * i + axis));
            [x, y, z, vx, vy, vz, of(Property::Mass, i), system.softening_of(i)]
        }),
    )
}
