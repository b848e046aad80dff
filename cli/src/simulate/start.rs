//! Where a run starts and ends, from its options and from what its file remembers.

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;

use super::Simulate;
use crate::gravity::system::System;
use crate::options::warn;
use crate::property::Property;

/// A snapshot's step is read through float64.
const LAST_STEP: u64 = 1 << 53;

pub struct Start {
    pub time: f64,
    pub step: u64,
    pub last_step: u64,
    pub dt: f64,
    /// That of the run which this one continues.
    pub initial_energy: Option<f64>,
}

impl Start {
    pub fn new(job: &Simulate, system: &System) -> Result<Self> {
        let (particles, warn) = (&system.particles, |warning| warn(&job.options.file, warning));
        let run = particles.history.run;
        let Some(dt) = job.dt.or(run.map(|run| run.dt)) else {
            let message = "--dt is needed, because the file is no .npz snapshot; give a time step such as 0.01\n";
            return Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, message).into());
        };
        ensure!(dt.is_finite(), "--dt is {dt}, but the time step must be finite; give one such as 0.01");
        let step = job.start_step.or(run.map(|run| run.step)).unwrap_or(0);
        let last_step = step.checked_add(job.steps).filter(|&last| last <= LAST_STEP);
        let last_step =
            last_step.with_context(|| format!("{} steps from step {step} pass 2^53; take fewer", job.steps))?;

        let mut time = run.map(|run| run.time).or(particles.history.time).unwrap_or(0.0);
        if !time.is_finite() {
            warn("the file's time is not finite, so the run starts at 0");
            time = 0.0;
        }
        if particles.count() > 0 && !particles.properties.contains_key(&Property::Velocity) {
            warn("the file gives no velocities (vx, vy and vz, or an array velocity), so the particles start at rest");
        }
        let physics = (system.settings.constant, system.settings.law, system.softening);
        let same_run = run.filter(|run| (run.settings.constant, run.settings.law, run.softening) == physics);
        if run.is_some() && same_run.is_none() {
            warn("G or the softening differs from the snapshot's, so the energy error counts from here");
        }
        Ok(Self { time, step, last_step, dt, initial_energy: same_run.map(|run| run.initial_energy) })
    }
}
