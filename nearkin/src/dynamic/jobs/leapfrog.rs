//! The integrator.

use nearkin_kernels::{Device, Result};
use nearkin_nbody::{self as typed, Report, Totals};

use super::gravity::{Bodies, GravityOptions};
use crate::dynamic::arguments::{Array, Output};
use crate::dynamic::dispatch::{ByPrecision, by_precision};

/// A [`typed::Leapfrog`], in the precision of its first positions.
#[derive(Debug)]
pub struct Leapfrog(ByPrecision<typed::Leapfrog<f32>, typed::Leapfrog<f64>>);

impl Leapfrog {
    /// Starts a run, and computes its first field. With the `remainders` of the positions and of the velocities that
    /// an earlier run gave, it [resumes](typed::Leapfrog::resume) that one.
    pub fn new(
        device: &Device,
        options: &GravityOptions,
        bodies: &Bodies,
        velocities: Array,
        remainders: Option<[&[[f64; 3]]; 2]>,
    ) -> Result<Self> {
        Ok(Self(by_precision!(new bodies.positions.precision()? => {
            let (gravity, bodies) = (options.build(device)?, bodies.typed()?);
            let velocities = velocities.positions("velocities")?;
            match remainders {
                Some([of_positions, of_velocities]) => {
                    typed::Leapfrog::resume(gravity, &bodies, velocities, of_positions, of_velocities)?
                }
                None => typed::Leapfrog::new(gravity, &bodies, velocities)?,
            }
        })))
    }

    /// Sets the time and the count of steps.
    pub fn set_clock(&mut self, time: f64, steps: u64) -> Result<()> {
        by_precision!(&mut self.0, run => run.set_clock(time, steps))
    }

    /// The time.
    pub fn time(&self) -> f64 {
        by_precision!(&self.0, run => run.time())
    }

    /// The count of steps.
    pub fn steps(&self) -> u64 {
        by_precision!(&self.0, run => run.steps())
    }

    /// How the last field was computed.
    pub fn report(&self) -> Report {
        by_precision!(&self.0, run => run.report())
    }

    /// Takes one step.
    pub fn step(&mut self, dt: f64) -> Result<()> {
        by_precision!(&mut self.0, run => run.step(dt))
    }

    /// The energies and the momenta.
    pub fn totals(&mut self) -> Result<Totals> {
        by_precision!(&mut self.0, run => run.totals())
    }

    /// Copies the positions, in the order in which they were given. They pass through the host.
    pub fn positions(&self, out: Output) -> Result<()> {
        by_precision!(&self.0, run => out.copy_from_slice(&run.positions()?))
    }

    /// Copies the velocities likewise.
    pub fn velocities(&self, out: Output) -> Result<()> {
        by_precision!(&self.0, run => out.copy_from_slice(&run.velocities()?))
    }

    /// Copies the potentials likewise.
    pub fn potentials(&mut self, out: Output) -> Result<()> {
        by_precision!(&mut self.0, run => out.copy_from_slice(&run.potentials()?))
    }

    /// What rounding to the run's precision took from the positions, and from the velocities.
    pub fn remainders(&self) -> Result<[Vec<[f64; 3]>; 2]> {
        by_precision!(&self.0, run => Ok([run.position_remainders()?, run.velocity_remainders()?]))
    }
}
