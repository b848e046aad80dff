//! The particles of a run, and the order that they are kept in.

use nearkin_kernels::data::{FaultSlot, Status};
use nearkin_kernels::host::filled;
use nearkin_kernels::{Buffer, Cause, Device, Pod, Positions, Real, Result, Values, Zeroable};
use nearkin_sfc::{CurveOrder, Property};
use nearkin_warp_prims::scatter;

use super::motion::{PreciseArray, is_finite, is_narrow};
use super::resolution::Resolution;
use super::status::StepStatus;
use crate::bodies::{Combine, Softening};
use crate::input::arrays::{Input, expect_one_each};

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
    pub(super) status: Status<StepStatus>,
    /// What float32 offsets must resolve. It is set with the first field.
    pub(super) resolution: Resolution,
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

    /// A state of the size of `input`.
    pub(super) fn zeros(device: &Device, input: &Input<T>, softening: &Softening<T>) -> Result<Self> {
        let count = input.positions.len();
        Ok(Self {
            positions: PreciseArray::zeros(device, count)?,
            velocities: PreciseArray::zeros(device, count)?,
            masses: device.zeros(count)?,
            softenings: device.zeros(input.softenings.map_or(0, |_| count))?,
            ids: device.zeros(count)?,
            accelerations: Buffer::new(device),
            status: Status::new(device),
            resolution: Zeroable::zeroed(),
            softening: input.softening,
            is_spline: softening.is_spline,
            combine: softening.combine,
            is_permuted: false,
        })
    }

    /// Takes the remainders of a state that was just loaded, and returns whether any is not zero.
    pub(super) fn set_remainders(&mut self, of_positions: &[[f64; 3]], of_velocities: &[[f64; 3]]) -> Result<bool> {
        let arrays = [
            (&mut self.positions, of_positions, "position", "position_remainders"),
            (&mut self.velocities, of_velocities, "velocity", "velocity_remainders"),
        ];
        for (array, remainders, what, argument) in arrays {
            expect_one_each(argument, remainders.len(), &format!("{what} remainders"), self.ids.len())?;
            if let Some(i) = remainders.iter().position(|remainder| !is_finite(remainder)) {
                let (remainder, rule) = (remainders[i], "every component must be finite");
                let message = format!("the {what} remainder of particle {i} is {remainder:?}; {rule}");
                return Err(Cause::NotFinite.error(argument, message).at(i as u64));
            }
            array.add_remainders(remainders)?;
        }
        Ok(is_narrow::<T>() && of_positions.as_flattened().iter().any(|&part| part != 0.0))
    }

    /// The run's softening, given its lengths for each particle in any type.
    pub(super) fn softening_with<'a, W: Real>(&self, each: &'a Buffer<W>) -> Softening<'a, W> {
        let each = (!each.is_empty()).then(|| unchecked(each));
        Softening { is_spline: self.is_spline, length: self.softening, each, combine: self.combine }
    }

    /// Moves the particles, whose positions are finite, into curve order. After an error none has moved.
    pub(super) fn sort(&mut self, order: &mut CurveOrder<u64, 3>) -> Result<()> {
        let axes = [0, 1, 2].map(|axis| self.positions().as_ptr().cast::<T>().wrapping_add(axis));
        // SAFETY: as in `unchecked`, whose reason this shares.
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
        let motion = (precise(&self.positions)?, precise(&self.velocities)?, unsorted(&self.accelerations, ids)?);
        (self.masses, self.softenings, self.ids) =
            (unsorted(&self.masses, ids)?, unsorted(&self.softenings, ids)?, unsorted(ids, ids)?);
        (self.positions, self.velocities, self.accelerations) = motion;
        self.is_permuted = false;
        Ok(())
    }

    /// An array of the state, on the host and in the caller's order. An empty buffer gives zeros. It waits.
    pub(super) fn download<V: Pod>(&self, values: &Buffer<V>) -> Result<Vec<V>> {
        let mut by_id = filled(V::zeroed(), self.ids.len())?;
        self.ids.to_vec()?.into_iter().zip(values.to_vec()?).for_each(|(id, value)| by_id[id as usize] = value);
        Ok(by_id)
    }
}

/// A view of an array of the state that asks for no check, and so for no wait. On a GPU a sorted array may report
/// a position that is not finite, but a run sorts only positions that the solver has accepted.
pub(super) fn unchecked<V: Pod>(values: &Buffer<V>) -> Values<'_, V> {
    // SAFETY: the buffer is borrowed, and frees its memory in stream order.
    unsafe { Values::from_raw(values.device(), values.as_ptr(), values.len()) }
}

scratch! {
    /// The particles after a drift, as a solver in `W` takes them.
    #[derive(Debug)]
    pub(super) struct DriftedBodies<W> {
        pub offsets: Buffer<[W; 3]>,
        /// These two stay empty where the state's own serve.
        pub masses: Buffer<W>,
        pub softenings: Buffer<W>,
        /// These two are scratch on a GPU.
        pub bounds: Buffer<u32>,
        pub status: Status<FaultSlot>,
    }
}
