//! The field of a run's particles, from positions that are fine enough for it.
//!
//! A float32 run gives the solver its positions as offsets from a point among them. Where even those are too coarse, as
//! for two clusters far apart, it gives them to a solver in float64. The choice is made anew for each step.

use nearkin_kernels::{Buffer, Device, ErrorKind, Real, Result};

use super::fault::Faults;
use super::motion::is_narrow;
use super::resolution::Resolution;
use super::state::sound;
use super::{State, cpu, gpu};
use crate::query::Wants;
use crate::{Bodies, Field, Gravity, Query, Report};

const ACCELERATIONS: Wants = Wants { accelerations: true, potentials: false };
const POTENTIALS: Wants = Wants { accelerations: false, potentials: true };

/// The particles after a drift, as a solver in `W` takes them.
#[derive(Debug)]
pub(super) struct Placed<W> {
    pub offsets: Buffer<[W; 3]>,
    /// These two stay empty where the state's own serve.
    pub masses: Buffer<W>,
    pub softenings: Buffer<W>,
    /// Scratch on a GPU.
    pub words: Buffer<u32>,
}

impl<W: Real> Placed<W> {
    fn new(device: &Device) -> Self {
        let (masses, softenings) = (Buffer::new(device), Buffer::new(device));
        Self { offsets: Buffer::new(device), masses, softenings, words: Buffer::new(device) }
    }

    /// It does not wait.
    fn fill<T: Real>(&mut self, state: &State<T>, dt: f64, faults: &mut Faults) -> Result<()> {
        self.offsets.resize_for_overwrite(state.ids.len())?;
        if size_of::<W>() != size_of::<T>() {
            self.masses.resize_for_overwrite(state.masses.len())?;
            self.softenings.resize_for_overwrite(state.softenings.len())?;
        }
        if state.device().is_cpu() { cpu::place(state, dt, self, faults) } else { gpu::place(state, dt, self, faults) }
    }

    /// For a float32 state, given the accelerations at these offsets or else none. It waits.
    fn is_too_coarse<T: Real>(&mut self, state: &State<T>, by: &Resolution, next: &Buffer<[T; 3]>) -> Result<bool> {
        match state.device().is_cpu() {
            true => cpu::is_too_coarse(state, by, self.offsets.as_slice()?, next.as_slice()?),
            false => gpu::is_too_coarse(state, by, self, next),
        }
    }
}

/// The solver that a float32 run falls back on. It holds no memory until then.
#[derive(Debug)]
struct Wide {
    gravity: Gravity<f64>,
    placed: Placed<f64>,
    field: Field<f64>,
}

impl Wide {
    fn beside<T: Real>(gravity: &Gravity<T>) -> Self {
        Self { gravity: gravity.widened(), placed: Placed::new(gravity.device()), field: Field::new(gravity.device()) }
    }
}

#[derive(Debug)]
pub(super) struct Forces<T> {
    gravity: Gravity<T>,
    placed: Placed<T>,
    wide: Wide,
    resolution: Resolution,
    /// Whether the last accelerations came from the wide solver.
    is_wide: bool,
    pub faults: Faults,
}

impl<T: Real> Forces<T> {
    /// Computes the first accelerations of `state` into `out`. It waits.
    pub fn start(
        gravity: Gravity<T>,
        state: &State<T>,
        (faults, has_remainders): (Faults, bool),
        out: &mut Field<T>,
    ) -> Result<(Self, Report)> {
        let masses = state.masses.to_vec()?.into_iter().map(Into::into);
        let resolution = Resolution::new(masses, state.softening, gravity.constant());
        let (placed, wide) = (Placed::new(gravity.device()), Wide::beside(&gravity));
        let mut forces = Self { gravity, placed, wide, resolution, is_wide: false, faults };
        // Without remainders the offsets are exact. With them rounding may hide a pair, and no earlier step tells of it.
        if has_remainders {
            forces.placed.fill(state, 0.0, &mut forces.faults)?;
            forces.is_wide = forces.placed.is_too_coarse(state, &resolution, &state.accelerations)?;
        }
        let report = forces.accelerations(state, 0.0, out)?;
        if !forces.is_wide {
            forces.wide = Wide::beside(&forces.gravity);
        }
        out.check().map(|()| (forces, report))
    }

    /// The accelerations after the first kick and the drift of a step. An error names a particle by its place.
    pub fn accelerations(&mut self, state: &State<T>, dt: f64, out: &mut Field<T>) -> Result<Report> {
        if !is_narrow::<T>() {
            return self.in_own_type(state, dt, ACCELERATIONS, out);
        }
        // One field nearly always does, so a second has little of the share.
        let (task, resolution) = (state.device().task(100), self.resolution);
        if self.is_wide {
            let report = task.part(99, || self.in_float64(state, dt, ACCELERATIONS, out))?;
            if self.wide.placed.is_too_coarse(state, &resolution, &out.accelerations)? {
                return Ok(report);
            }
            return task.part(1, || self.in_own_type(state, dt, ACCELERATIONS, out)).inspect(|_| self.is_wide = false);
        }
        let failure = match task.part(99, || self.in_own_type(state, dt, ACCELERATIONS, out)) {
            Ok(report) if !self.placed.is_too_coarse(state, &resolution, &out.accelerations)? => return Ok(report),
            Err(error) if error.kind() != ErrorKind::InvalidInput => return Err(error),
            result => result.err(),
        };
        let report = task.part(1, || self.in_float64(state, dt, ACCELERATIONS, out))?;
        match failure {
            // Then rounding the positions was not its cause.
            Some(error) if !self.wide.placed.is_too_coarse(state, &resolution, &out.accelerations)? => Err(error),
            _ => {
                self.is_wide = true;
                Ok(report)
            }
        }
    }

    /// The potentials of the state, in the arithmetic of its accelerations. It waits.
    pub fn potentials(&mut self, state: &State<T>, out: &mut Field<T>) -> Result<()> {
        match self.is_wide {
            true => self.in_float64(state, 0.0, POTENTIALS, out).map(drop),
            false => self.in_own_type(state, 0.0, POTENTIALS, out).and_then(|_| out.check()),
        }
    }

    fn in_own_type(&mut self, state: &State<T>, dt: f64, wants: Wants, out: &mut Field<T>) -> Result<Report> {
        self.placed.fill(state, dt, &mut self.faults)?;
        let bodies = Bodies::new(&self.placed.offsets, sound(&state.masses), state.softening_with(&state.softenings));
        self.gravity.run(&bodies, &Query { wants, ..Query::all() }, out)
    }

    /// For a float32 state. It waits.
    fn in_float64(&mut self, state: &State<T>, dt: f64, wants: Wants, out: &mut Field<T>) -> Result<Report> {
        let Wide { gravity, placed, field } = &mut self.wide;
        placed.fill(state, dt, &mut self.faults)?;
        let bodies = Bodies::new(&placed.offsets, &placed.masses, state.softening_with(&placed.softenings));
        let report = gravity.run(&bodies, &Query { wants, ..Query::all() }, field)?;
        field.check()?;
        out.resize(state.ids.len(), wants)?;
        if state.device().is_cpu() {
            cpu::narrow(field, out)?
        } else {
            gpu::narrow(field, out)?
        }
        Ok(report)
    }
}
