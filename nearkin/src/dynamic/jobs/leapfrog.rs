//! The integrator.

use nearkin_kernels::{Buffer, Device, Real, Result};
use nearkin_nbody::{self as typed, Expansion, External, LeapfrogBuilder, Report, Totals};

use super::gravity::{Bodies, GravityOptions};
use crate::dynamic::arguments::{Array, Item, Output};
use crate::dynamic::dispatch::{ByPrecision, by_precision};
use crate::dynamic::options::options;

/// As in [`LeapfrogBuilder::external_function`], with the time of the positions.
pub type ExternalFunction = Box<dyn FnMut(&mut dyn Exchange, f64) -> Result<()> + Send + Sync>;

/// What an [`ExternalFunction`] takes its positions from, and gives its accelerations to.
pub trait Exchange {
    /// The number of positions.
    fn count(&self) -> usize;
    /// Copies them.
    fn positions(&self, out: Output) -> Result<()>;
    /// Copies contiguous accelerations, of the run's precision.
    fn set_accelerations(&mut self, accelerations: Array) -> Result<()>;
}

impl<T: Real + Item> Exchange for (&Buffer<[T; 3]>, &mut Buffer<[T; 3]>) {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn positions(&self, out: Output) -> Result<()> {
        out.copy_from(self.0)
    }

    fn set_accelerations(&mut self, accelerations: Array) -> Result<()> {
        accelerations.values("external")?.copy_to(self.1, "external")
    }
}

options! {
    /// The settings of a [`LeapfrogBuilder`]. It has its own default for one that is `None`.
    #[derive(Clone, Copy, Debug)]
    pub struct LeapfrogOptions<'a>() {
        /// The fields with a formula.
        externals: &'a [External] = &[],
        /// The universe of a comoving run.
        expansion: Option<Expansion> = None,
        /// What the steps that choose themselves follow from.
        step_accuracy: Option<f64> = None,
        /// The share by which the energy may change.
        max_energy_error: Option<f64> = None,
        /// The time and the count of steps at the start.
        clock: (f64, u64) = (0.0, 0),
        /// What an earlier run's rounding took from the positions, and from the velocities.
        remainders: Option<[&'a [[f64; 3]]; 2]> = None,
        /// The steps that its particles wanted next.
        wanted_steps: &'a [f64] = &[],
    }
}

impl<'a> LeapfrogOptions<'a> {
    fn builder<T: Real + Item>(
        &self,
        gravity: typed::Gravity<T>,
        function: Option<ExternalFunction>,
    ) -> LeapfrogBuilder<'a, T> {
        let mut builder =
            typed::Leapfrog::builder(gravity).clock(self.clock.0, self.clock.1).wanted_steps(self.wanted_steps);
        builder = self.externals.iter().copied().fold(builder, LeapfrogBuilder::external);
        builder = self.expansion.into_iter().fold(builder, LeapfrogBuilder::expansion);
        builder = self.step_accuracy.into_iter().fold(builder, LeapfrogBuilder::step_accuracy);
        builder = self.max_energy_error.into_iter().fold(builder, LeapfrogBuilder::max_energy_error);
        builder = self.remainders.into_iter().fold(builder, |builder, [x, v]| builder.remainders(x, v));
        let Some(mut function) = function else { return builder };
        builder.external_function(move |positions, time, out| function(&mut (positions, out), time))
    }
}

/// A [`typed::Leapfrog`], in the precision of its first positions.
#[derive(Debug)]
pub struct Leapfrog(ByPrecision<typed::Leapfrog<f32>, typed::Leapfrog<f64>>);

impl Leapfrog {
    /// Starts a run, and computes its first field.
    pub fn new(
        device: &Device,
        (gravity, options): (&GravityOptions, &LeapfrogOptions),
        bodies: &Bodies,
        velocities: Array,
        function: Option<ExternalFunction>,
    ) -> Result<Self> {
        Ok(Self(by_precision!(new bodies.positions.precision()? => {
            let builder = options.builder(gravity.build(device)?, function);
            builder.start(&bodies.typed()?, velocities.positions("velocities")?)?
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

    /// As [`typed::Leapfrog::advance_to`].
    pub fn advance_to(&mut self, time: f64) -> Result<()> {
        by_precision!(&mut self.0, run => run.advance_to(time))
    }

    /// As [`typed::Leapfrog::step_toward`].
    pub fn step_toward(&mut self, time: f64) -> Result<()> {
        by_precision!(&mut self.0, run => run.step_toward(time))
    }

    /// The energies and the momenta.
    pub fn totals(&mut self) -> Result<Totals> {
        by_precision!(&mut self.0, run => run.totals())
    }

    /// Copies the positions, in the order in which they were given.
    pub fn positions(&self, out: Output) -> Result<()> {
        by_precision!(&self.0, run => out.fill(run.state().ids().device(), |buffer| run.positions_into(buffer)))
    }

    /// Copies the velocities likewise.
    pub fn velocities(&self, out: Output) -> Result<()> {
        by_precision!(&self.0, run => out.fill(run.state().ids().device(), |buffer| run.velocities_into(buffer)))
    }

    /// Copies the potentials likewise.
    pub fn potentials(&mut self, out: Output) -> Result<()> {
        by_precision!(&mut self.0, run => {
            out.fill(&run.state().ids().device().clone(), |buffer| run.potentials_into(buffer))
        })
    }

    /// The step that each particle wants next, or none.
    pub fn wanted_steps(&self) -> Result<Vec<f64>> {
        by_precision!(&self.0, run => run.wanted_steps())
    }

    /// What rounding to the run's precision took from the positions, and from the velocities.
    pub fn remainders(&self) -> Result<[Vec<[f64; 3]>; 2]> {
        by_precision!(&self.0, run => Ok([run.position_remainders()?, run.velocity_remainders()?]))
    }
}
