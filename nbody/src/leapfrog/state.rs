//! The particles of a run, and the order that they are kept in.

use nearkin_kernels::data::Resident;
use nearkin_kernels::host::filled;
use nearkin_kernels::{Buffer, Device, Pod, Positions, Real, Result, Values, invalid};
use nearkin_sfc::{CurveOrder, Property};
use nearkin_warp_prims::scatter;

use super::fault::{Faults, Half};
use super::motion::{PreciseArray, is_narrow};
use super::{cpu, gpu};
use crate::bodies::Lengths;
use crate::input::{Input, Staging, expect_one_each};
use crate::{Bodies, Combine, Query, Softening};

/// The particles of a [`Leapfrog`](crate::Leapfrog) as they lie on its device, for your own kernels to read.
///
/// Entry `k` of each buffer belongs to the particle that you gave at index `ids()[k]`. The order and the addresses may
/// change with any call that borrows the integrator mutably.
#[derive(Debug)]
pub struct State<T> {
    pub(super) positions: PreciseArray<T>,
    pub(super) velocities: PreciseArray<T>,
    /// Empty until the first field is known.
    pub(super) accelerations: Buffer<[T; 3]>,
    pub(super) masses: Buffer<T>,
    /// Empty if `softening` serves all.
    pub(super) softenings: Buffer<T>,
    pub(super) ids: Buffer<u32>,
    pub(super) softening: f64,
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
        &self.positions.rounded
    }

    /// The velocities, at the same time as the positions.
    pub fn velocities(&self) -> &Buffer<[T; 3]> {
        &self.velocities.rounded
    }

    /// The accelerations at those positions.
    pub fn accelerations(&self) -> &Buffer<[T; 3]> {
        &self.accelerations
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
            positions: PreciseArray::zeros(device, count)?,
            velocities: PreciseArray::zeros(device, count)?,
            masses: device.zeros(count)?,
            softenings: device.zeros(input.softenings.map_or(0, |_| count))?,
            ids: device.zeros(count)?,
            accelerations: Buffer::new(device),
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
        staging.check().and_then(|()| staged_velocities.check())?;
        let Some((_, fault)) = faults.first()? else { return Ok(state) };
        let velocity = state.velocities.rounded.read_one(fault.index as usize)?;
        Err(invalid(format!(
            "the velocity of particle {} is {velocity:?}; every component must be finite",
            fault.index
        )))
    }

    /// Takes the remainders of a state that was just loaded, and returns whether any is not zero.
    pub(super) fn set_remainders(&mut self, of_positions: &[[f64; 3]], of_velocities: &[[f64; 3]]) -> Result<bool> {
        let arrays =
            [(&mut self.positions, of_positions, "position"), (&mut self.velocities, of_velocities, "velocity")];
        for (array, remainders, what) in arrays {
            expect_one_each(remainders.len(), &format!("{what} remainders"), self.ids.len())?;
            let mut rounded = array.rounded.to_vec()?;
            for (i, (value, remainder)) in rounded.iter_mut().zip(remainders).enumerate() {
                if !remainder.iter().all(|part| part.is_finite()) {
                    let rule = "every component must be finite";
                    return Err(invalid(format!("the {what} remainder of particle {i} is {remainder:?}; {rule}")));
                }
                if !is_narrow::<T>() {
                    *value = std::array::from_fn(|axis| value[axis] + T::from_f64(remainder[axis]));
                }
            }
            if is_narrow::<T>() { array.remainders.write(remainders)? } else { array.rounded.write(&rounded)? }
        }
        Ok(is_narrow::<T>() && of_positions.as_flattened().iter().any(|&part| part != 0.0))
    }

    /// The run's softening, given its lengths for each particle in any type.
    pub(super) fn softening_with<'a, W: Real>(&self, each: &'a Buffer<W>) -> Softening<'a, W> {
        let lengths = if each.is_empty() { Lengths::All(self.softening) } else { Lengths::Each(sound(each)) };
        Softening { is_spline: self.is_spline, lengths, combine: self.combine }
    }

    /// Kicks, drifts and kicks, given the accelerations after the drift. It does not wait.
    pub(super) fn take_step(&mut self, next: &Buffer<[T; 3]>, dt: f64, faults: &mut Faults) -> Result<()> {
        match self.device().is_cpu() {
            true => faults.record(Half::Closing, cpu::take_step(self, next.as_slice()?, dt)?),
            false => gpu::take_step(self, next, dt, faults),
        }
    }

    /// Moves the particles, whose positions are finite, into curve order. After an error none has moved.
    pub(super) fn sort(&mut self, order: &mut CurveOrder<u64, 3>) -> Result<()> {
        let axes = [0, 1, 2].map(|axis| self.positions().as_ptr().cast::<T>().wrapping_add(axis));
        // SAFETY: as in `sound`, whose reason this shares.
        order.sort(unsafe { Positions::from_raw(self.device(), axes, 3, self.ids.len()) })?;
        let Self { positions, velocities, accelerations, masses, softenings, ids, .. } = self;
        let mut arrays: Vec<&mut dyn Property> =
            vec![&mut positions.rounded, &mut velocities.rounded, accelerations, masses, ids];
        if !softenings.is_empty() {
            arrays.push(softenings);
        }
        if is_narrow::<T>() {
            arrays.extend::<[&mut dyn Property; 2]>([&mut positions.remainders, &mut velocities.remainders]);
        }
        order.reorder(&mut arrays)?;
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
        let precise = |array: &PreciseArray<T>| -> Result<_> {
            Ok(PreciseArray { rounded: unsorted(&array.rounded, ids)?, remainders: unsorted(&array.remainders, ids)? })
        };
        *self = Self {
            positions: precise(&self.positions)?,
            velocities: precise(&self.velocities)?,
            accelerations: unsorted(&self.accelerations, ids)?,
            masses: unsorted(&self.masses, ids)?,
            softenings: unsorted(&self.softenings, ids)?,
            ids: unsorted(ids, ids)?,
            is_permuted: false,
            ..*self
        };
        Ok(())
    }

    /// A value for each place, on the host and in the caller's order. An empty buffer gives zeros. It waits.
    pub(super) fn download<V: Pod>(&self, values: &Buffer<V>) -> Result<Vec<V>> {
        let mut by_id = filled(V::zeroed(), self.ids.len())?;
        self.ids.to_vec()?.into_iter().zip(values.to_vec()?).for_each(|(id, value)| by_id[id as usize] = value);
        Ok(by_id)
    }
}

/// A view of an array of the state that asks for no check, and so for no wait. On a GPU a sorted array stands to report
/// a position that is not finite, but a run sorts only positions that the solver has accepted.
pub(super) fn sound<V: Pod>(values: &Buffer<V>) -> Values<'_, V> {
    // SAFETY: the buffer is borrowed, and frees its memory in stream order.
    unsafe { Values::from_raw(values.device(), values.as_ptr(), values.len()) }
}
