//! The particles of a run, and the order that they are kept in.

use nearkin_kernels::internal::{BufferExt, Resident, invalid};
use nearkin_kernels::{Buffer, Device, Pod, Positions, Real, Result};
use nearkin_sfc::{CurveOrder, Property};
use nearkin_warp_prims::scatter;

use super::fault::{Faults, Half};
use super::{cpu, gpu};
use crate::bodies::Lengths;
use crate::input::{Input, Staging, expect_one_each};
use crate::{Bodies, Combine, Field, Gravity, Query, Report, Softening};

/// The particles of a [`Leapfrog`](crate::Leapfrog) as they lie on its device, for your own kernels to read.
///
/// Entry `k` of each buffer belongs to the particle that you gave at index `ids()[k]`. The order and the addresses may
/// change with any call that borrows the integrator mutably.
#[derive(Debug)]
pub struct State<T> {
    pub(super) positions: Buffer<[T; 3]>,
    pub(super) velocities: Buffer<[T; 3]>,
    pub(super) masses: Buffer<T>,
    /// Empty if `softening` serves all.
    pub(super) softenings: Buffer<T>,
    pub(super) ids: Buffer<u32>,
    /// Accelerations alone.
    pub(super) field: Field<T>,
    softening: f64,
    is_spline: bool,
    combine: Combine,
    /// Whether the order may differ from the caller's.
    pub(super) is_permuted: bool,
}

impl<T: Real> State<T> {
    /// The index at which you gave each particle.
    pub fn ids(&self) -> &Buffer<u32> {
        &self.ids
    }

    /// The positions.
    pub fn positions(&self) -> &Buffer<[T; 3]> {
        &self.positions
    }

    /// The velocities, at the same time as the positions.
    pub fn velocities(&self) -> &Buffer<[T; 3]> {
        &self.velocities
    }

    /// The accelerations at those positions.
    pub fn accelerations(&self) -> &Buffer<[T; 3]> {
        &self.field.accelerations
    }

    /// The masses.
    pub fn masses(&self) -> &Buffer<T> {
        &self.masses
    }

    pub(super) fn device(&self) -> &Device {
        self.ids.device()
    }

    /// A copy of the caller's arrays, with checked velocities and no accelerations yet. It waits.
    pub(super) fn load(
        device: &Device,
        bodies: &Bodies<T>,
        velocities: Positions<T, 3>,
        faults: &mut Faults,
    ) -> Result<Self> {
        let (mut staging, mut staged_velocities) = (Staging::new(device), Buffer::<T>::new(device));
        let input = Input::new(bodies, &Query::all(), &mut staging)?;
        let count = input.positions.len();
        expect_one_each(velocities.len(), "velocities", count)?;
        let velocities = Resident::new(velocities, &mut staged_velocities)?;
        let mut state = Self {
            positions: device.zeros(count)?,
            velocities: device.zeros(count)?,
            masses: device.zeros(count)?,
            softenings: device.zeros(input.softenings.map_or(0, |_| count))?,
            ids: device.zeros(count)?,
            field: Field::new(device),
            softening: input.softening,
            is_spline: bodies.softening.is_spline,
            combine: bodies.softening.combine,
            is_permuted: false,
        };
        if device.is_cpu() {
            faults.record(Half::Closing, cpu::load(&mut state, &input, velocities)?)?;
        } else {
            // SAFETY: all of these were just sized, checked in length, or made resident on this device.
            unsafe { gpu::load(&mut state, &input, velocities, faults.address(Half::Closing))? };
        }
        let Some((_, fault)) = faults.first()? else { return Ok(state) };
        let velocity = state.velocities.read_one(fault.index as usize)?;
        Err(invalid(format!(
            "the velocity of particle {} is {velocity:?}; every component must be finite",
            fault.index
        )))
    }

    /// Does one half of a step. `faults` are on this device. It does not wait.
    pub(super) fn advance(&mut self, half: Half, dt: f64, faults: &mut Faults) -> Result<()> {
        let drifts = half == Half::Opening;
        if self.device().is_cpu() {
            return faults.record(half, cpu::kick(self, dt, drifts)?);
        }
        // SAFETY: the integrator makes its state and its slots on one device.
        unsafe { gpu::kick(self, dt, drifts, faults.address(half)) }
    }

    /// Computes the potentials into `potentials` if that is given, and otherwise the state's own accelerations.
    /// An error names a particle by its place.
    pub(super) fn run(&mut self, gravity: &mut Gravity<T>, potentials: Option<&mut Field<T>>) -> Result<Report> {
        let each = Lengths::Each((&self.softenings).into());
        let lengths = if self.softenings.is_empty() { Lengths::All(self.softening) } else { each };
        let bodies = Bodies::new(
            &self.positions,
            &self.masses,
            Softening { is_spline: self.is_spline, lengths, combine: self.combine },
        );
        match potentials {
            Some(out) => gravity.run(&bodies, &Query::all().potentials_only(), out),
            None => gravity.run(&bodies, &Query::all().accelerations_only(), &mut self.field),
        }
    }

    /// Moves the particles, whose positions are finite, into curve order. After an error none has moved.
    pub(super) fn sort(&mut self, order: &mut CurveOrder<u64, 3>) -> Result<()> {
        order.sort(&self.positions)?;
        let count = if self.softenings.is_empty() { 5 } else { 6 };
        let Self { positions, velocities, masses, softenings, ids, field, .. } = self;
        let mut arrays: [&mut dyn Property; 6] =
            [positions, velocities, masses, ids, &mut field.accelerations, softenings];
        order.reorder(&mut arrays[..count])?;
        self.is_permuted = true;
        Ok(())
    }

    /// Moves the particles back into the caller's order. After an error none has moved.
    pub(super) fn unsort(&mut self) -> Result<()> {
        fn unsorted<V: Pod>(values: &Buffer<V>, ids: &Buffer<u32>) -> Result<Buffer<V>> {
            let mut out = Buffer::new(ids.device());
            if !values.is_empty() {
                scatter(values, ids, &mut out)?;
            }
            Ok(out)
        }
        let ids = &self.ids;
        *self = Self {
            positions: unsorted(&self.positions, ids)?,
            velocities: unsorted(&self.velocities, ids)?,
            masses: unsorted(&self.masses, ids)?,
            softenings: unsorted(&self.softenings, ids)?,
            ids: unsorted(ids, ids)?,
            field: Field { accelerations: unsorted(self.accelerations(), ids)?, potentials: Buffer::new(ids.device()) },
            is_permuted: false,
            ..*self
        };
        Ok(())
    }

    /// A value for each place, on the host and in the caller's order. It waits.
    pub(super) fn download<V: Pod>(&self, values: &Buffer<V>) -> Result<Vec<V>> {
        let by_place = values.to_vec()?;
        let mut by_id = by_place.clone();
        self.ids.to_vec()?.into_iter().zip(by_place).for_each(|(id, value)| by_id[id as usize] = value);
        Ok(by_id)
    }
}
