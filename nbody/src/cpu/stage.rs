//! From the caller's arrays to clouds.

use std::sync::Mutex;

use nearkin_kernels::data::{Fault, non_finite_fault};
use nearkin_kernels::host::lock;
use nearkin_kernels::progress::Task;
use nearkin_kernels::{Buffer, Device, Pod, Real, Result, Values};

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

/// The less of two sizes, where a new one of zero does not count.
fn finer(finest: f64, size: f64) -> f64 {
    if size > 0.0 && size < finest { size } else { finest }
}

fn survey_chunk<T: Real>(input: &Input<T>, chunk: usize) -> Survey {
    let mut survey = Survey::EMPTY;
    let range = |len: usize| (chunk * CHUNK).min(len)..((chunk + 1) * CHUNK).min(len);
    let mut enclose = |position: [T; 3], i: usize, slot: &mut u64| {
        non_finite_fault(position, i).into_iter().for_each(|fault| record(slot, fault));
        for (axis, x) in position.into_iter().map(Into::<f64>::into).enumerate() {
            (survey.lo[axis], survey.hi[axis]) = (survey.lo[axis].min(x), survey.hi[axis].max(x));
            survey.finest[2] = finer(survey.finest[2], x.abs());
        }
    };
    range(input.positions.len()).for_each(|i| enclose(input.positions.get(i), i, &mut survey.particle_fault));
    if let Some(points) = input.points {
        range(points.len()).for_each(|i| enclose(points.get(i), i, &mut survey.target_fault));
    }

    let mut measure = |values: &[T], code: u8| {
        range(values.len()).fold([0.0, f64::INFINITY, f64::INFINITY], |[largest, least, finest]: [f64; 3], i| {
            let value: f64 = values[i].into();
            if !(value >= 0.0 && value.is_finite()) {
                record(&mut survey.particle_fault, Fault { index: i as u64, code });
            }
            [largest.max(value), least.min(value), finer(finest, value)]
        })
    };
    let masses = slice(input.masses);
    [survey.largest_mass, _, survey.finest[0]] = measure(masses, BAD_MASS);
    [survey.largest_softening, survey.least_softening, survey.finest[1]] =
        measure(input.softenings.map_or(&[], slice), BAD_SOFTENING);
    survey.sources = masses[range(masses.len())].iter().filter(|&&mass| mass > T::zero()).count() as u64;

    let indices = input.indices.map_or(&[][..], slice);
    if let Some(k) = range(indices.len()).find(|&k| indices[k] as usize >= masses.len()) {
        record(&mut survey.target_fault, Fault { index: k as u64, code: NO_SUCH_PARTICLE });
    }
    survey
}

pub(super) fn survey<T: Real>(device: &Device, input: &Input<T>) -> Result<Survey> {
    let (whole, task) = (Mutex::new(Survey::EMPTY), device.task(1));
    for_each(input.positions.len().max(input.target_count()).div_ceil(CHUNK).max(1), &|chunk| {
        task.check()?;
        let part = survey_chunk(input, chunk);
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
    let device = cloud.ids.device().clone();
    let task = device.task(1);
    fill(&task, cloud.ids.as_mut_slice()?, |place| if members.are_points { NOBODY } else { entry(place) as u32 })?;
    fill(&task, cloud.bodies.as_mut_slice()?, |place| {
        let position = members.placed.map_or_else(|| positions.get(entry(place)), |placed| placed.get(place));
        let along = |axis: usize| (position[axis].into() - frame.origin[axis]) * frame.length_scale;
        let mass = if members.are_points { 0.0 } else { masses[entry(place)].into() * frame.mass_scale };
        [along(0), along(1), along(2), mass].map(T::from_f64)
    })?;
    fill(&task, cloud.softenings.as_mut_slice()?, |place| match members.are_points {
        true => T::zero(),
        false => {
            let length = softenings.map_or(input.softening, |lengths| lengths[entry(place)].into());
            input.law.stored(length * frame.length_scale)
        }
    })
}

pub(super) fn classify<T: Real>(softenings: &Buffer<T>, edges: &[f64], out: &mut Buffer<u32>) -> Result<()> {
    let (task, softenings) = (softenings.device().task(1), softenings.as_slice()?);
    fill(&task, out.as_mut_slice()?, |place| edges.partition_point(|&edge| edge < softenings[place].into()) as u32)
}

fn fill<V: Send>(task: &Task, values: &mut [V], value: impl Fn(usize) -> V + Sync) -> Result<()> {
    for_chunks(values, CHUNK, true, &|first, values| {
        (first..).zip(values).for_each(|(place, slot)| *slot = value(place));
        task.check()
    })
}
