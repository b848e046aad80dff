//! The passes over the input on the CPU.

use std::ops::Range;

use nearkin_kernels::data::{Fault, FaultSlot, StatusRecord, non_finite_fault};
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Buffer, Device, Pod, Real, Result, Values};

use super::arrays::Input;
use super::status::{InputStatus, ValueRange};
use crate::fault::{BAD_MASS, BAD_SOFTENING, NO_SUCH_PARTICLE};

/// The rows or particles of one task, where each takes a few nanoseconds.
pub(crate) const CHUNK: usize = 1 << 14;

pub(crate) fn slice<V: Pod>(values: Values<'_, V>) -> &[V] {
    values.on_host().expect("the input is resident on the CPU")
}

/// What `work` gives for each chunk of `count` rows or particles, in order.
pub(crate) fn map_chunks<R: Send + Clone>(
    count: usize,
    work: &(dyn Fn(Range<usize>) -> Result<R> + Sync),
) -> Result<impl Iterator<Item = R> + use<R>> {
    let mut results = vec![None; count.div_ceil(CHUNK)];
    let rows = |chunk: usize| chunk * CHUNK..count.min((chunk + 1) * CHUNK);
    try_chunks(&mut results, 1, &|chunk, result| work(rows(chunk)).map(|value| result[0] = Some(value)))?;
    Ok(results.into_iter().flatten())
}

fn measure_chunk<T: Real>(input: &Input<T>, chunk: Range<usize>) -> InputStatus {
    let mut status = InputStatus::FRESH;
    let within = |len: usize| chunk.start.min(len)..chunk.end.min(len);
    let mut enclose = |position: [T; 3], i: usize, slot: &mut FaultSlot| {
        non_finite_fault(position, i).into_iter().for_each(|fault| slot.record(fault));
        status.axes.iter_mut().zip(position).for_each(|(axis, x)| axis.add(x.into()));
    };
    within(input.positions.len()).for_each(|i| enclose(input.positions.get(i), i, &mut status.particle_fault));
    if let Some(points) = input.points {
        within(points.len()).for_each(|i| enclose(points.get(i), i, &mut status.target_fault));
    }

    let mut add_amounts = |range: &mut ValueRange<f64>, values: &[T], code: u8| {
        for i in within(values.len()) {
            range.add(values[i].into());
            if !(values[i] >= T::zero() && values[i].is_finite()) {
                status.particle_fault.record(Fault { index: i as u64, code });
            }
        }
    };
    let masses = slice(input.masses);
    add_amounts(&mut status.masses, masses, BAD_MASS);
    add_amounts(&mut status.softenings, input.softenings.map_or(&[], slice), BAD_SOFTENING);
    status.sources = masses[within(masses.len())].iter().filter(|&&mass| mass > T::zero()).count() as u64;

    let indices = input.indices.map_or(&[][..], slice);
    if let Some(k) = within(indices.len()).find(|&k| indices[k] as usize >= masses.len()) {
        status.target_fault.record(Fault { index: k as u64, code: NO_SUCH_PARTICLE });
    }
    status
}

pub(super) fn measure<T: Real>(device: &Device, input: &Input<T>) -> Result<InputStatus> {
    let (mut whole, task, longest) =
        (InputStatus::FRESH, device.task(1), input.positions.len().max(input.target_count()));
    for part in map_chunks(longest, &|chunk| task.check().map(|()| measure_chunk(input, chunk)))? {
        whole.axes.iter_mut().zip(part.axes).for_each(|(axis, part)| axis.join(part));
        whole.masses.join(part.masses);
        whole.softenings.join(part.softenings);
        whole.sources += part.sources;
        whole.particle_fault = whole.particle_fault.min(part.particle_fault);
        whole.target_fault = whole.target_fault.min(part.target_fault);
    }
    Ok(whole)
}

pub(super) fn list_sources<T: Real>(input: &Input<T>, count: usize, out: &mut Buffer<u32>) -> Result<()> {
    out.resize_for_overwrite(count)?;
    let massive = (0..).zip(slice(input.masses)).filter(|(_, mass)| **mass > T::zero());
    out.as_mut_slice()?.iter_mut().zip(massive).for_each(|(slot, (index, _))| *slot = index);
    Ok(())
}
