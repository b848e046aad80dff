//! The settings of a run, and its start.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Device, Positions, Ranks, Real, Result};
use nearkin_sfc::{Curve, CurveOrder};

use super::clock::Clock;
use super::criterion::Criterion;
use super::forces::Forces;
use super::levels::Leveler;
use super::outside::{Outside, OwnField, Periods};
use super::resolution::Resolution;
use super::state::{SavedMotion, State};
use super::totals::EnergyBooks;
use super::{FIELD_SHARE, Leapfrog, cpu, gpu};
use crate::bodies::Bodies;
use crate::expansion::Expansion;
use crate::external::External;
use crate::field::Field;
use crate::gravity::Gravity;
use crate::input::arrays::{Input, StagedInput, expect_one_each};
use crate::query::Query;

/// The settings of a [`Leapfrog`].
#[derive(Debug)]
#[must_use]
pub struct LeapfrogBuilder<'a, T> {
    gravity: Gravity<T>,
    externals: Vec<External>,
    own_field: Option<OwnField<T>>,
    expansion: Option<Expansion>,
    accuracy: f64,
    max_energy_error: f64,
    clock: (f64, u64),
    remainders: Option<[&'a [[f64; 3]]; 2]>,
    wanted_steps: Option<&'a [f64]>,
}

impl<'a, T: Real> LeapfrogBuilder<'a, T> {
    /// The default of [`LeapfrogBuilder::step_accuracy`].
    pub const STEP_ACCURACY: f64 = 0.015;

    pub(super) fn new(gravity: Gravity<T>) -> Self {
        Self {
            gravity,
            externals: Vec::new(),
            own_field: None,
            expansion: None,
            accuracy: Self::STEP_ACCURACY,
            max_energy_error: f64::INFINITY,
            clock: (0.0, 0),
            remainders: None,
            wanted_steps: None,
        }
    }

    /// Adds a field with a formula, in open space. The tolerance stays that of the particles' own gravity, however weak
    /// that is beside it.
    pub fn external(mut self, field: External) -> Self {
        self.externals.push(field);
        self
    }

    /// Adds a field of your own, which has no part in the energy. It gets some positions in any order and their time,
    /// and fills in as many accelerations. Both buffers are on the run's device.
    ///
    /// An error of it is returned, and leaves the run as a stop does.
    pub fn external_function(
        self,
        field: impl FnMut(&Buffer<[T; 3]>, f64, &mut Buffer<[T; 3]>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { own_field: Some(OwnField(Box::new(field))), ..self }
    }

    /// Makes the run comoving. Its solver must be periodic, and its [clock](LeapfrogBuilder::clock) at a scale factor.
    pub fn expansion(self, expansion: Expansion) -> Self {
        Self { expansion: Some(expansion), ..self }
    }

    /// The share by which a particle's acceleration may change in one step of [`Leapfrog::advance_to`], above 0 and at
    /// most 1. The energy error falls about as its square.
    pub fn step_accuracy(self, accuracy: f64) -> Self {
        Self { accuracy, ..self }
    }

    /// Makes [`Leapfrog::advance_to`] fail once [`Totals::balance`](super::Totals::balance) has changed by this share
    /// of its scale. By default nothing is checked, and under a function of your own never.
    pub fn max_energy_error(self, share: f64) -> Self {
        Self { max_energy_error: share, ..self }
    }

    /// The time and the step count at the start, which are zero by default.
    pub fn clock(self, time: f64, steps: u64) -> Self {
        Self { clock: (time, steps), ..self }
    }

    /// As in [`Leapfrog::resume`].
    pub fn remainders(self, of_positions: &'a [[f64; 3]], of_velocities: &'a [[f64; 3]]) -> Self {
        Self { remainders: Some([of_positions, of_velocities]), ..self }
    }

    /// The [steps](Leapfrog::wanted_steps) that the particles of an earlier run wanted next. Without them, or with
    /// none, they are found anew.
    pub fn wanted_steps(self, steps: &'a [f64]) -> Self {
        Self { wanted_steps: Some(steps).filter(|steps| !steps.is_empty()), ..self }
    }

    /// As [`Leapfrog::new`].
    ///
    /// # Errors
    ///
    /// Also if a setting is out of range, an external field is not finite at a particle, or a comoving run has one, is
    /// not periodic, or has another density than its universe.
    pub fn start<'v>(self, bodies: &Bodies<T>, velocities: impl Into<Positions<'v, T, 3>>) -> Result<Leapfrog<T>> {
        let (ranks, velocities) = (self.gravity.ranks(), velocities.into());
        ranks.together(|| self.start_on(&ranks, bodies, velocities))
    }

    fn start_on(self, ranks: &Ranks, bodies: &Bodies<T>, velocities: Positions<T, 3>) -> Result<Leapfrog<T>> {
        self.check()?;
        ranks.expect_same("clock", [self.clock.0.to_bits(), self.clock.1])?;
        ranks.expect_same("step_accuracy", self.accuracy)?;
        let Self { gravity, own_field, expansion, accuracy, clock: (time, steps), .. } = self;
        let (device, settings) = (gravity.device().clone(), gravity.settings);
        let externals = self.externals.iter().enumerate().map(|(index, field)| field.checked(index, settings.constant));
        let max_energy_error = if own_field.is_some() { f64::INFINITY } else { self.max_energy_error };
        let outside =
            Outside::new(&device, &externals.collect::<Result<Vec<_>>>()?, own_field, Periods::of(&settings.domain))?;

        let (task, mut next) = (device.task(100), Field::new(&device));
        let mut state = load(&device, ranks, bodies, velocities)?;
        let has_remainders = ranks.any(self.remainders.map_or(Ok(false), |[x, v]| state.set_remainders(x, v))?)?;
        self.wanted_steps.map_or(Ok(()), |steps| state.set_wanted(steps))?;
        let join =
            |[count, least, sum]: [f64; 3], other: [f64; 3]| [count + other[0], least.min(other[1]), sum + other[2]];
        let masses = state.masses.to_vec()?.into_iter().map(Into::into).filter(|&mass: &f64| mass > 0.0);
        let own = masses.map(|mass| [1.0, mass, mass]).fold([0.0, f64::INFINITY, 0.0], join);
        let [sources, least_mass, total_mass] = ranks.reduce(own, join)?;
        state.resolution = Resolution::new(sources, least_mass, state.softening, settings.constant);
        let (forces, report) =
            task.part(FIELD_SHARE, || Forces::start(gravity, &mut state, has_remainders, &mut next))?;
        if let Some(expansion) = expansion {
            expansion.check(total_mass / settings.domain.volume_in(1.0), settings.constant)?;
        }

        let (least_gm, softening, plummer_share) =
            (state.resolution.least_gm(), state.softening, state.plummer_share());
        let mut run = Leapfrog {
            forces,
            outside,
            expansion,
            criterion: Criterion { accuracy, length: 0.0, rate: 1.0, least_gm, softening, plummer_share },
            state,
            next,
            clock: Clock::default(),
            report,
            order: CurveOrder::new(&device, Curve::Hilbert),
            steps_since_sort: 0,
            leveler: Leveler::new(&device),
            active: Buffer::new(&device),
            saved: SavedMotion::new(&device),
            potentials: Field::new(&device),
            has_potentials: false,
            books: EnergyBooks::new(&device, max_energy_error),
            failure: None,
        };
        run.set_clock(time, steps)?;
        run.take_first_accelerations()?;
        task.part(100 - FIELD_SHARE, || run.sort()).map(|()| run)
    }

    fn check(&self) -> Result<()> {
        let Self { accuracy, max_energy_error, .. } = *self;
        if !(accuracy > 0.0 && accuracy <= 1.0) {
            let message = format!("the step accuracy is {accuracy}; it must be above 0 and at most 1, such as 0.02");
            return Err(Cause::OutOfRange.error("step_accuracy", message));
        }
        if max_energy_error.is_nan() || max_energy_error <= 0.0 {
            let message = format!("the bound on the energy is {max_energy_error}; it must be above 0, such as 0.1");
            return Err(Cause::OutOfRange.error("max_energy_error", message));
        }
        let is_open = !self.gravity.settings.domain.lattice().is_periodic();
        if self.expansion.is_some() && (is_open || self.own_field.is_some() || !self.externals.is_empty()) {
            let message =
                "an expanding universe needs a periodic cell, and takes no external field; mend that, or leave it out";
            return Err(Cause::Conflict.error("expansion", message));
        }
        if !is_open && !self.externals.is_empty() {
            let message = "a field with a formula does not repeat with a periodic cell; leave one of them out";
            return Err(Cause::Conflict.error("external", message));
        }
        Ok(())
    }
}

/// A copy of the caller's arrays, with checked velocities and no accelerations yet. It waits.
fn load<T: Real>(device: &Device, ranks: &Ranks, bodies: &Bodies<T>, velocities: Positions<T, 3>) -> Result<State<T>> {
    let (mut staging, mut staged) = (StagedInput::new(device), Buffer::<T>::new(device));
    let input = Input::new(bodies, &Query::all(), &mut staging)?;
    expect_one_each("velocities", velocities.len(), "velocities", input.positions.len())?;
    let velocities = Resident::new(velocities, &mut staged).map_err(|error| error.in_argument("velocities"))?;
    let mut state = State::zeros(device, ranks, &input, &bodies.softening)?;
    state.status.reset()?;
    match device.is_cpu() {
        true => cpu::load(&mut state, &input, velocities)?,
        // SAFETY: all of these were just sized, checked in length, or made resident on this device.
        false => unsafe { gpu::load(&mut state, &input, velocities)? },
    }
    staging.check().and_then(|()| staged.check())?;
    let Some(fault) = state.status.read_unchecked()?.closing.fault() else { return Ok(state) };
    let (index, velocity) = (fault.index, state.velocities.rounded.read_one(fault.index as usize)?);
    let message = format!("the velocity of particle {index} is {velocity:?}; every component must be finite");
    Err(Cause::NotFinite.error("velocities", message).at(index))
}
