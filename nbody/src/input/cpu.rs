//! The passes over the input on the CPU.

use std::sync::Mutex;

use nearkin_kernels::data::{Fault, FaultSlot, non_finite_fault};
use nearkin_kernels::host::lock;
use nearkin_kernels::host::tasks::try_for_each;
use nearkin_kernels::{Buffer, Device, Pod, Real, Result, Values};

use super::arrays::Input;
use super::status::InputStatus;
use crate::fault::{BAD_MASS, BAD_SOFTENING, NO_SUCH_PARTICLE};

/// The rows or particles of one task, where each takes a few nanoseconds.
pub(crate) const CHUNK: usize = 1 << 14;

pub(crate) fn slice<V: Pod>(values: Values<'_, V>) -> &[V] {
    values.on_host().expect("the input is resident on the CPU")
}

/// The less of two sizes, where a new one of zero does not count.
fn finer(finest: f64, size: f64) -> f64 {
    if size > 0.0 && size < finest { size } else { finest }
}

fn measure_chunk<T: Real>(input: &Input<T>, chunk: usize) -> InputStatus<f64> {
    let mut status = InputStatus::EMPTY;
    let range = |len: usize| (chunk * CHUNK).min(len)..((chunk + 1) * CHUNK).min(len);
    let mut enclose = |position: [T; 3], i: usize, slot: &mut FaultSlot| {
        non_finite_fault(position, i).into_iter().for_each(|fault| slot.record(fault));
        for (axis, x) in position.into_iter().map(Into::<f64>::into).enumerate() {
            (status.lo[axis], status.hi[axis]) = (status.lo[axis].min(x), status.hi[axis].max(x));
            status.finest_coordinate = finer(status.finest_coordinate, x.abs());
        }
    };
    range(input.positions.len()).for_each(|i| enclose(input.positions.get(i), i, &mut status.particle_fault));
    if let Some(points) = input.points {
        range(points.len()).for_each(|i| enclose(points.get(i), i, &mut status.target_fault));
    }

    let mut bounds_of = |values: &[T], code: u8| {
        range(values.len()).fold([0.0, f64::INFINITY, f64::INFINITY], |[largest, least, finest]: [f64; 3], i| {
            let value: f64 = values[i].into();
            if !(value >= 0.0 && value.is_finite()) {
                status.particle_fault.record(Fault { index: i as u64, code });
            }
            [largest.max(value), least.min(value), finer(finest, value)]
        })
    };
    let masses = slice(input.masses);
    [status.largest_mass, _, status.finest_mass] = bounds_of(masses, BAD_MASS);
    [status.largest_softening, status.least_softening, status.finest_softening] =
        bounds_of(input.softenings.map_or(&[], slice), BAD_SOFTENING);
    status.sources = masses[range(masses.len())].iter().filter(|&&mass| mass > T::zero()).count() as u64;

    let indices = input.indices.map_or(&[][..], slice);
    if let Some(k) = range(indices.len()).find(|&k| indices[k] as usize >= masses.len()) {
        status.target_fault.record(Fault { index: k as u64, code: NO_SUCH_PARTICLE });
    }
    status
}

pub(super) fn measure<T: Real>(device: &Device, input: &Input<T>) -> Result<InputStatus<f64>> {
    let (whole, task) = (Mutex::new(InputStatus::EMPTY), device.task(1));
    try_for_each(input.positions.len().max(input.target_count()).div_ceil(CHUNK).max(1), &|chunk| {
        task.check()?;
        let part = measure_chunk(input, chunk);
        let mut whole = lock(&whole);
        *whole = whole.joined(part);
        Ok(())
    })?;
    Ok(*lock(&whole))
}

pub(super) fn list_sources<T: Real>(input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
    out.resize_for_overwrite(count)?;
    let massive = (0..).zip(slice(input.masses)).filter(|(_, mass)| **mass > T::zero());
    out.as_mut_slice()?.iter_mut().zip(massive).for_each(|(slot, (index, _))| *slot = index);
    Ok(())
}
