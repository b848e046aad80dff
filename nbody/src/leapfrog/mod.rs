//! The integrator: the order of a step's parts, and what happens when one fails.

mod clock;
mod cpu;
mod forces;
mod gpu;
mod motion;
mod resolution;
mod state;
mod status;
mod totals;

use nearkin_kernels::data::{FaultSlot, Resident, StatusRecord};
use nearkin_kernels::{Buffer, Cause, Device, Error, ErrorKind, Positions, Real, Result};
use nearkin_sfc::{Curve, CurveOrder};

use self::clock::Clock;
use self::forces::Forces;
use self::totals::Sums;
use crate::bodies::Bodies;
use crate::fault::describe_particle;
use crate::field::{Field, Report};
use crate::gravity::Gravity;
use crate::input::arrays::{Input, StagedInput, expect_one_each};
use crate::query::Query;

pub use self::state::State;
pub use self::totals::Totals;

/// Fewer particles fit in the nearest cache in any order.
const FEWEST_TO_SORT: usize = 1024;
/// Particles move little in one step, and the order only affects speed.
const STEPS_BETWEEN_SORTS: u32 = 16;
/// The percentage of a step's progress that its field stands for. The rest is the sort's.
const FIELD_SHARE: usize = 98;

/// Moves particles under their own gravity by kick, drift and kick, with one step for all.
///
/// The particles stay on the device, in curve order. Results and errors use the order in which you gave them.
///
/// A float32 run is as accurate far from the origin, or in fast bulk motion, as at rest there. It keeps what rounding
/// takes from each position and velocity, and computes forces in float64 while float32 cannot resolve its structure.
///
/// ```
/// use nearkin_nbody::{Bodies, Device, Gravity, Leapfrog, Softening};
///
/// // Two stars on a circle, with a period of 2 pi.
/// let positions = [[0.5, 0.0, 0.0], [-0.5, 0.0, 0.0]];
/// let velocities = [[0.0, 0.5, 0.0], [0.0, -0.5, 0.0]];
/// let bodies = Bodies::new(&positions, &[0.5, 0.5], Softening::plummer(0.0));
///
/// let mut run = Leapfrog::<f64>::new(Gravity::builder(&Device::auto()).build()?, &bodies, &velocities)?;
/// for _ in 0..500 {
///     run.step(std::f64::consts::PI / 500.0)?;
/// }
/// assert!((run.positions()?[0][0] + 0.5).abs() < 1e-4);
/// assert!((run.totals()?.energy() + 0.125).abs() < 1e-9);
/// # Ok::<(), nearkin_nbody::Error>(())
/// ```
#[derive(Debug)]
pub struct Leapfrog<T> {
    forces: Forces<T>,
    state: State<T>,
    /// The accelerations at the end of the step in hand.
    next: Field<T>,
    clock: Clock,
    report: Report,
    order: CurveOrder<u64, 3>,
    steps_since_sort: u32,
    /// A field of their own, so that asking for them leaves the accelerations as they are.
    potentials: Field<T>,
    has_potentials: bool,
    sums: Buffer<Sums>,
    /// The error that ended the run.
    failure: Option<Error>,
}

static_assertions::assert_impl_all!(Leapfrog<f32>: Send, Sync);

impl<T: Real> Leapfrog<T> {
    /// Copies the particles to the device of `gravity` and computes their accelerations. The time is zero. It waits.
    ///
    /// `velocities` may have any layout that positions may.
    ///
    /// # Errors
    ///
    /// As [`Gravity::run`], and if a velocity is missing or not finite.
    pub fn new<'a>(
        gravity: Gravity<T>,
        bodies: &Bodies<T>,
        velocities: impl Into<Positions<'a, T, 3>>,
    ) -> Result<Self> {
        Self::start(gravity, bodies, velocities.into(), None)
    }

    /// As [`Leapfrog::new`], for a run that continues another from its positions, its velocities and their remainders.
    /// The remainders are added to the others.
    ///
    /// # Errors
    ///
    /// Also if a remainder is missing or not finite.
    pub fn resume<'a>(
        gravity: Gravity<T>,
        bodies: &Bodies<T>,
        velocities: impl Into<Positions<'a, T, 3>>,
        position_remainders: &[[f64; 3]],
        velocity_remainders: &[[f64; 3]],
    ) -> Result<Self> {
        Self::start(gravity, bodies, velocities.into(), Some([position_remainders, velocity_remainders]))
    }

    fn start(
        gravity: Gravity<T>,
        bodies: &Bodies<T>,
        velocities: Positions<T, 3>,
        remainders: Option<[&[[f64; 3]]; 2]>,
    ) -> Result<Self> {
        let device = gravity.device().clone();
        let (task, mut next) = (device.task(100), Field::new(&device));
        let mut state = load(&device, bodies, velocities)?;
        let has_remainders = remainders.map_or(Ok(false), |[x, v]| state.set_remainders(x, v))?;
        let (forces, report) =
            task.part(FIELD_SHARE, || Forces::start(gravity, &mut state, has_remainders, &mut next))?;
        state.accelerations.copy_from(&next.accelerations)?;
        let mut run = Self {
            forces,
            state,
            next,
            clock: Clock::default(),
            report,
            order: CurveOrder::new(&device, Curve::Hilbert),
            steps_since_sort: 0,
            potentials: Field::new(&device),
            has_potentials: false,
            sums: Buffer::new(&device),
            failure: None,
        };
        task.part(100 - FIELD_SHARE, || run.sort()).map(|()| run)
    }

    /// Sets the time and the step count, as for a run that continues another. The time must be finite.
    pub fn set_clock(&mut self, time: f64, steps: u64) -> Result<()> {
        if !time.is_finite() {
            return Err(Cause::OutOfRange.error("time", format!("the time is {time}; it must be finite")));
        }
        self.clock = Clock::new(time, steps);
        Ok(())
    }

    /// The time of the positions and the velocities.
    pub fn time(&self) -> f64 {
        self.clock.time()
    }

    /// The steps taken, in either direction.
    pub fn steps(&self) -> u64 {
        self.clock.steps
    }

    /// How the last accelerations were computed.
    pub fn report(&self) -> Report {
        self.report
    }

    /// The particles on the device.
    pub fn state(&self) -> &State<T> {
        &self.state
    }

    /// Advances by `dt`, or goes back if it is negative. It computes the accelerations once, and waits as
    /// [`Gravity::run`] does, and in float32 once more.
    ///
    /// # Errors
    ///
    /// If `dt` is not finite; then nothing has changed.
    ///
    /// If a number becomes non-finite, or the tolerance is out of reach. The message gives the step, and every later
    /// call that can fail repeats it. On a GPU it may first come from the next such call.
    ///
    /// If memory runs out, or the device's callback stops it. Then the run is still at its last step, and can go on.
    pub fn step(&mut self, dt: f64) -> Result<()> {
        if !dt.is_finite() {
            return Err(Cause::OutOfRange.error("dt", format!("the time step is {dt}; it must be finite")));
        }
        let Some(next) = self.clock.after(dt) else {
            let message = format!("a step of {dt:e} overflows the time or the step count; set the clock back");
            return Err(Cause::OverLimit.error("dt", message));
        };
        self.failure.clone().map_or(Ok(()), Err)?;
        let device = self.state.device().clone();
        let task = device.task(100);
        let report = task
            .part(100 - FIELD_SHARE, || if self.steps_since_sort == STEPS_BETWEEN_SORTS { self.sort() } else { Ok(()) })
            .and_then(|()| {
                let field = |run: &mut Self| run.forces.accelerations(&mut run.state, dt, &mut run.next);
                task.part(FIELD_SHARE, || self.compute(next.steps, field))
            });
        // Nothing has moved until here, so the run can go on after an error that is not its own fault.
        let is_fatal = |error: &Error| !matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Stopped);
        self.report = report.inspect_err(|error| self.failure = is_fatal(error).then(|| error.clone()))?;
        let take_step = if device.is_cpu() { cpu::take_step } else { gpu::take_step };
        take_step(&mut self.state, &self.next.accelerations, dt)?;
        (self.clock, self.has_potentials, self.steps_since_sort) = (next, false, self.steps_since_sort + 1);
        if device.is_cpu() { self.check() } else { Ok(()) }
    }

    /// Returns the error, if any, that has stopped the run. It waits.
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or_else(|| self.check_faults(), Err)
    }

    /// The positions, in your order. It waits.
    pub fn positions(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(self.state.positions())
    }

    /// The velocities, in your order. It waits.
    pub fn velocities(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(self.state.velocities())
    }

    /// What rounding to float32 has left out of [`Leapfrog::positions`], for [`Leapfrog::resume`]. The sum of the two
    /// is the position that the run goes by. In a float64 run they are zero. It waits.
    pub fn position_remainders(&self) -> Result<Vec<[f64; 3]>> {
        self.check()?;
        self.state.download(&self.state.positions.remainders)
    }

    /// As [`Leapfrog::position_remainders`], for the velocities.
    pub fn velocity_remainders(&self) -> Result<Vec<[f64; 3]>> {
        self.check()?;
        self.state.download(&self.state.velocities.remainders)
    }

    /// The potentials, in your order. It waits, and costs as [`Leapfrog::totals`] does.
    pub fn potentials(&mut self) -> Result<Vec<T>> {
        self.update_potentials()?;
        self.state.download(self.potentials.potentials())
    }

    /// Energy, momentum and angular momentum. It waits.
    ///
    /// The first call after a step computes the potentials, which takes up to as long as a step. It does not affect
    /// the orbits.
    pub fn totals(&mut self) -> Result<Totals> {
        self.update_potentials()?;
        let (state, potentials) = (&self.state, self.potentials.potentials());
        let parts = if state.device().is_cpu() {
            cpu::sum(state, potentials)
        } else {
            gpu::sum(state, potentials, &mut self.sums)
        };
        Totals::from_parts(parts?)
    }

    fn sort(&mut self) -> Result<()> {
        if self.state.ids.len() >= FEWEST_TO_SORT {
            self.state.sort(&mut self.order)?;
        }
        self.steps_since_sort = 0;
        Ok(())
    }

    fn update_potentials(&mut self) -> Result<()> {
        self.check()?;
        if !self.has_potentials {
            self.compute(self.steps(), |run| run.forces.potentials(&mut run.state, &mut run.potentials))?;
            self.has_potentials = true;
        }
        Ok(())
    }

    /// Computes a field. The solver names particles by their indices, so one that it refuses is tried again in the
    /// caller's order, where index and id are the same.
    fn compute<R>(&mut self, step: u64, field: impl Fn(&mut Self) -> Result<R>) -> Result<R> {
        let result = match field(self) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.check_faults()?;
                if self.state.is_permuted { self.state.unsort().and_then(|()| field(self)) } else { Err(error) }
            }
            result => result,
        };
        result.map_err(|error| if error.kind() == ErrorKind::Stopped { error } else { at_step(step, error) })
    }

    fn check_faults(&self) -> Result<()> {
        let status = self.state.status.read_unchecked()?;
        // An opening belongs to the step that was not taken.
        let step = self.steps().saturating_add(u64::from(status.closing == FaultSlot::EMPTY));
        status.fault().check(|fault| at_step(step, describe_particle(fault)))
    }
}

/// A copy of the caller's arrays, with checked velocities and no accelerations yet. It waits.
fn load<T: Real>(device: &Device, bodies: &Bodies<T>, velocities: Positions<T, 3>) -> Result<State<T>> {
    let (mut staging, mut staged) = (StagedInput::new(device), Buffer::<T>::new(device));
    let input = Input::new(bodies, &Query::all(), &mut staging)?;
    expect_one_each("velocities", velocities.len(), "velocities", input.positions.len())?;
    let velocities = Resident::new(velocities, &mut staged).map_err(|error| error.in_argument("velocities"))?;
    let mut state = State::zeros(device, &input, &bodies.softening)?;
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

fn at_step(step: u64, error: Error) -> Error {
    error.reworded(|message| format!("the run stopped at step {step}: {message}"))
}
