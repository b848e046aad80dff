//! The integrator: the order of a step's parts, and what happens when one fails.

mod clock;
mod cpu;
mod fault;
mod gpu;
mod state;
mod totals;

use nearkin_kernels::internal::invalid;
use nearkin_kernels::{Buffer, Error, ErrorKind, Positions, Real, Result};
use nearkin_sfc::{Curve, CurveOrder};

use self::clock::Clock;
use self::fault::{Faults, Half, at_step};
pub use self::state::State;
use self::totals::Sums;
pub use self::totals::Totals;
use crate::{Bodies, Field, Gravity, Report};

/// Fewer particles fit in the nearest cache in any order.
const FEWEST_TO_SORT: usize = 1024;
/// Particles move little in one step, and the order only affects speed.
const STEPS_BETWEEN_SORTS: u32 = 16;

/// Moves particles under their own gravity by kick, drift and kick, with one step for all.
///
/// The particles stay on the device, in curve order. Results and errors use the order in which you gave them.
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
    gravity: Gravity<T>,
    state: State<T>,
    clock: Clock,
    report: Report,
    order: CurveOrder<u64, 3>,
    steps_since_sort: u32,
    /// A field of their own, so that asking for them leaves the accelerations as they are.
    potentials: Field<T>,
    has_potentials: bool,
    sums: Buffer<Sums>,
    faults: Faults,
    /// The error and the size of a step that failed after its drift.
    stopped: Option<(Error, f64)>,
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
        mut gravity: Gravity<T>,
        bodies: &Bodies<T>,
        velocities: impl Into<Positions<'a, T, 3>>,
    ) -> Result<Self> {
        let device = gravity.device().clone();
        let mut faults = Faults::new(&device)?;
        let mut state = State::load(&device, bodies, velocities.into(), &mut faults)?;
        let report = state.run(&mut gravity, None)?;
        state.field.check()?;
        let mut run = Self {
            gravity,
            state,
            clock: Clock::default(),
            report,
            order: CurveOrder::new(&device, Curve::Hilbert),
            steps_since_sort: 0,
            potentials: Field::new(&device),
            has_potentials: false,
            sums: Buffer::new(&device),
            faults,
            stopped: None,
        };
        run.sort().map(|()| run)
    }

    /// Sets the time and the step count, as for a run that continues another. The time must be finite.
    pub fn set_clock(&mut self, time: f64, steps: u64) -> Result<()> {
        if !time.is_finite() {
            return Err(invalid(format!("the time is {time}; it must be finite")));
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

    /// Advances by `dt`, or goes back if it is negative. It computes the accelerations once, and waits only as
    /// [`Gravity::run`] does.
    ///
    /// # Errors
    ///
    /// If `dt` is not finite; then nothing has changed.
    ///
    /// If a number becomes non-finite, or the tolerance is out of reach. The message gives the step, and every later
    /// call that can fail repeats it. On a GPU it may first come from the next such call.
    ///
    /// If memory runs out. Then free some, and call this again with the same `dt`.
    pub fn step(&mut self, dt: f64) -> Result<()> {
        if !dt.is_finite() {
            return Err(invalid(format!("the time step is {dt}; it must be finite")));
        }
        let Some(next) = self.clock.after(dt) else {
            return Err(invalid(format!("a step of {dt:e} overflows the time or the step count; set the clock back")));
        };
        match &self.stopped {
            Some((error, unfinished)) if error.kind() == ErrorKind::OutOfMemory && *unfinished == dt => {}
            Some((error, _)) => return Err(error.clone()),
            None => self.open_step(dt)?,
        }
        self.stopped = self.close_step(dt, next.steps).err().map(|error| (error, dt));
        if let Some((error, _)) = &self.stopped {
            return Err(error.clone());
        }
        self.clock = next;
        if self.state.device().is_cpu() { self.check() } else { Ok(()) }
    }

    /// Returns the error, if any, that has stopped the run. It waits.
    pub fn check(&self) -> Result<()> {
        self.stopped.as_ref().map_or_else(|| self.check_faults(), |(error, _)| Err(error.clone()))
    }

    /// The positions, in your order. It waits.
    pub fn positions(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(&self.state.positions)
    }

    /// The velocities, in your order. It waits.
    pub fn velocities(&self) -> Result<Vec<[T; 3]>> {
        self.check()?;
        self.state.download(&self.state.velocities)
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
        let potentials = self.potentials.potentials();
        Totals::from_parts(match self.state.device().is_cpu() {
            true => cpu::sum(&self.state, potentials.as_slice()?)?,
            false => gpu::sum(&self.state, potentials, &mut self.sums)?,
        })
    }

    fn sort(&mut self) -> Result<()> {
        if self.state.ids.len() >= FEWEST_TO_SORT {
            self.state.sort(&mut self.order)?;
        }
        self.steps_since_sort = 0;
        Ok(())
    }

    fn open_step(&mut self, dt: f64) -> Result<()> {
        self.has_potentials = false;
        if self.steps_since_sort == STEPS_BETWEEN_SORTS {
            self.sort()?;
        }
        self.steps_since_sort += 1;
        self.state.advance(Half::Opening, dt, &mut self.faults)
    }

    fn close_step(&mut self, dt: f64, step: u64) -> Result<()> {
        self.report = self.compute(step, |run| run.state.run(&mut run.gravity, None))?;
        self.state.advance(Half::Closing, dt, &mut self.faults)
    }

    fn update_potentials(&mut self) -> Result<()> {
        self.check()?;
        if !self.has_potentials {
            self.compute(self.steps(), |run| {
                run.state.run(&mut run.gravity, Some(&mut run.potentials))?;
                run.potentials.check()
            })?;
            self.has_potentials = true;
        }
        Ok(())
    }

    /// Computes a field. The solver names particles by their places, so one that it refuses is tried again in the
    /// caller's order, where place and id are the same.
    fn compute<R>(&mut self, step: u64, field: impl Fn(&mut Self) -> Result<R>) -> Result<R> {
        let result = match field(self) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.check_faults()?;
                if self.state.is_permuted { self.state.unsort().and_then(|()| field(self)) } else { Err(error) }
            }
            result => result,
        };
        result.map_err(|error| at_step(step, error))
    }

    fn check_faults(&self) -> Result<()> {
        let Some((half, fault)) = self.faults.first()? else { return Ok(()) };
        Err(at_step(self.steps().saturating_add(u64::from(half == Half::Opening)), fault::describe(fault)))
    }
}
