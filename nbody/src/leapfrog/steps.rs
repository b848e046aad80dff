//! The loops over a run's particles, each on the run's device.

use nearkin_kernels::data::Resident;
use nearkin_kernels::{Buffer, Cause, Device, Positions, Real, Result};

use super::state::{DriftedBodies, State};
use super::totals::{Sums, Totals};
use super::{cpu, gpu};
use crate::bodies::Bodies;
use crate::field::Field;
use crate::input::arrays::{Input, StagedInput, expect_one_each};
use crate::query::Query;

/// A copy of the caller's arrays, with checked velocities and no accelerations yet. It waits.
pub(super) fn load<T: Real>(device: &Device, bodies: &Bodies<T>, velocities: Positions<T, 3>) -> Result<State<T>> {
    let (mut staging, mut staged_velocities) = (StagedInput::new(device), Buffer::<T>::new(device));
    let input = Input::new(bodies, &Query::all(), &mut staging)?;
    expect_one_each("velocities", velocities.len(), "velocities", input.positions.len())?;
    let velocities =
        Resident::new(velocities, &mut staged_velocities).map_err(|error| error.in_argument("velocities"))?;
    let mut state = State::zeros(device, &input, &bodies.softening)?;
    state.status.reset()?;
    if device.is_cpu() {
        cpu::load(&mut state, &input, velocities)?;
    } else {
        // SAFETY: all of these were just sized, checked in length, or made resident on this device.
        unsafe { gpu::load(&mut state, &input, velocities)? };
    }
    staging.check().and_then(|()| staged_velocities.check())?;
    let Some(fault) = state.status.read_unchecked()?.closing.fault() else { return Ok(state) };
    let (index, velocity) = (fault.index, state.velocities.rounded.read_one(fault.index as usize)?);
    let message = format!("the velocity of particle {index} is {velocity:?}; every component must be finite");
    Err(Cause::NotFinite.error("velocities", message).at(index))
}

/// Fills `out` with the particles after the first kick and the drift, and records the lowest id that would no longer be
/// finite. It moves nothing, and does not wait.
pub(super) fn drift<T: Real, W: Real>(state: &mut State<T>, dt: f64, out: &mut DriftedBodies<W>) -> Result<()> {
    out.offsets.resize_for_overwrite(state.ids.len())?;
    if size_of::<W>() != size_of::<T>() {
        out.masses.resize_for_overwrite(state.masses.len())?;
        out.softenings.resize_for_overwrite(state.softenings.len())?;
    }
    if state.device().is_cpu() { cpu::drift(state, dt, out) } else { gpu::drift(state, dt, out) }
}

/// For a float32 state, given the accelerations of `drifted` or else none. It waits.
pub(super) fn is_too_coarse<T: Real, W: Real>(
    state: &State<T>,
    drifted: &mut DriftedBodies<W>,
    next: &Buffer<[T; 3]>,
) -> Result<bool> {
    match state.device().is_cpu() {
        true => cpu::is_too_coarse(state, drifted.offsets.as_slice()?, next.as_slice()?),
        false => gpu::is_too_coarse(state, drifted, next),
    }
}

/// Rounds a field with one part into a float32 one of the same size. It waits.
pub(super) fn narrow<T: Real>(from: &Field<f64>, to: &mut Field<T>) -> Result<()> {
    if from.potentials.device().is_cpu() { cpu::narrow(from, to) } else { gpu::narrow(from, to) }
}

/// Kicks, drifts and kicks, given the accelerations after the drift, and records the lowest id that is no longer
/// finite. It does not wait.
pub(super) fn take_step<T: Real>(state: &mut State<T>, next: &Buffer<[T; 3]>, dt: f64) -> Result<()> {
    if state.device().is_cpu() { cpu::take_step(state, next.as_slice()?, dt) } else { gpu::take_step(state, next, dt) }
}

/// It waits.
pub(super) fn totals<T: Real>(state: &State<T>, potentials: &Buffer<T>, scratch: &mut Buffer<Sums>) -> Result<Totals> {
    let parts =
        if state.device().is_cpu() { cpu::sum(state, potentials) } else { gpu::sum(state, potentials, scratch) };
    Totals::from_parts(parts?)
}
