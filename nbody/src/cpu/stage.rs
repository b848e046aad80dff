//! From the caller's arrays to clouds.

use std::sync::{Mutex, PoisonError};

use nearkin_kernels::internal::{BufferExt, Fault, ValuesExt, non_finite_fault};
use nearkin_kernels::{Buffer, Pod, Real, Result, Values};

use super::tasks::{for_chunks, for_each};
use super::tuning::CHUNK;
use crate::fault::{BAD_MASS, BAD_SOFTENING, NO_SUCH_PARTICLE};
use crate::frame::{Frame, Survey};
use crate::input::Input;
use crate::scene::{Cloud, Members, NOBODY};

fn slice<V: Pod>(values: Values<'_, V>) -> &[V] {
    values.on_host().expect("the input is resident on the CPU")
}

fn record(slot: &mut u64, fault: Fault) {
    *slot = (*slot).min(fault.index << 8 | u64::from(fault.code));
}

fn survey_chunk<T: Real>(input: &Input<T>, chunk: usize) -> Survey {
    let mut survey = Survey::EMPTY;
    let range = |len: usize| (chunk * CHUNK).min(len)..((chunk + 1) * CHUNK).min(len);
    let mut enclose = |position: [T; 3], i: usize, slot: &mut u64| {
        non_finite_fault(position, i).into_iter().for_each(|fault| record(slot, fault));
        for (axis, x) in position.into_iter().map(Into::<f64>::into).enumerate() {
            (survey.lo[axis], survey.hi[axis]) = (survey.lo[axis].min(x), survey.hi[axis].max(x));
        }
    };
    range(input.positions.len()).for_each(|i| enclose(input.positions.get(i), i, &mut survey.particle_fault));
    if let Some(points) = input.points {
        range(points.len()).for_each(|i| enclose(points.get(i), i, &mut survey.target_fault));
    }

    let mut largest = |values: &[T], code: u8| {
        range(values.len()).fold(0.0, |largest: f64, i| {
            if !(values[i] >= T::zero() && values[i].is_finite()) {
                record(&mut survey.particle_fault, Fault { index: i as u64, code });
            }
            largest.max(values[i].into())
        })
    };
    let masses = slice(input.masses);
    survey.largest_mass = largest(masses, BAD_MASS);
    survey.largest_softening = largest(input.softenings.map_or(&[], slice), BAD_SOFTENING);
    survey.sources = masses[range(masses.len())].iter().filter(|&&mass| mass > T::zero()).count() as u64;

    let indices = input.indices.map_or(&[][..], slice);
    if let Some(k) = range(indices.len()).find(|&k| indices[k] as usize >= masses.len()) {
        record(&mut survey.target_fault, Fault { index: k as u64, code: NO_SUCH_PARTICLE });
    }
    survey
}

pub(super) fn survey<T: Real>(input: &Input<T>) -> Survey {
    let whole = Mutex::new(Survey::EMPTY);
    for_each(input.positions.len().max(input.target_count()).div_ceil(CHUNK).max(1), &|chunk| {
        let part = survey_chunk(input, chunk);
        let mut whole = whole.lock().unwrap_or_else(PoisonError::into_inner);
        *whole = whole.joined(part);
    });
    whole.into_inner().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn list_sources<T: Real>(input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
    out.resize_for_overwrite(count)?;
    let massive = (0..).zip(slice(input.masses)).filter(|(_, mass)| **mass > T::zero());
    out.as_mut_slice()?.iter_mut().zip(massive).for_each(|(slot, (index, _))| *slot = index);
    Ok(())
}

pub(super) fn stage<T: Real>(
    input: &Input<T>,
    frame: &Frame,
    members: &Members<T>,
    cloud: &mut Cloud<T>,
) -> Result<()> {
    let (order, selection) = (members.order.map(Buffer::as_slice).transpose()?, members.selection.map(slice));
    let positions = input.points.filter(|_| members.are_points).unwrap_or(input.positions);
    let (masses, softenings) = (slice(input.masses), input.softenings.map(slice));
    let entry = |place: usize| {
        let member = order.map_or(place, |order| order[place] as usize);
        selection.map_or(member, |selection| selection[member] as usize)
    };
    fill(cloud.ids.as_mut_slice()?, |place| if members.are_points { NOBODY } else { entry(place) as u32 });
    fill(cloud.bodies.as_mut_slice()?, |place| {
        let position = members.placed.map_or_else(|| positions.get(entry(place)), |placed| placed.get(place));
        let along = |axis: usize| (position[axis].into() - frame.origin[axis]) * frame.length_scale;
        let mass = if members.are_points { 0.0 } else { masses[entry(place)].into() * frame.mass_scale };
        [along(0), along(1), along(2), mass].map(T::from_f64)
    });
    fill(cloud.softenings.as_mut_slice()?, |place| match softenings {
        _ if members.are_points => T::zero(),
        Some(lengths) => T::from_f64(input.law.stored(lengths[entry(place)].into() * frame.length_scale)),
        None => T::from_f64(frame.softening2),
    });
    Ok(())
}

fn fill<V: Send>(values: &mut [V], value: impl Fn(usize) -> V + Sync) {
    for_chunks(values, CHUNK, true, &|first, values| {
        (first..).zip(values).for_each(|(place, slot)| *slot = value(place))
    });
}
