//! Wrapping and ghosts on the CPU. `periodic/ghosts.cu` says what each loop does.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::host::tasks::try_chunks;
use nearkin_kernels::{Buffer, Real, Result, WARP_SIZE};
use nearkin_sfc::space::dot;

use super::Wrapped;
use super::gpu::Wrapping;
use crate::field::Field;
use crate::input::arrays::Input;
use crate::input::cpu::{CHUNK, map_chunks, slice};
use crate::output::FieldSum;
use crate::particles::cpu::fill;

/// A position in the cell, and then its ghosts.
fn images<T: Real>(wrapping: &Wrapping, given: [T; 3]) -> impl Iterator<Item = [f64; 3]> {
    let Wrapping { cell, units, corner, margins } = wrapping;
    let position = from_fn(|axis| (given[axis].into() - units.origin[axis]) * units.length_scale);
    let fractions: [f64; 3] = from_fn(|k| dot(cell.duals[k], position) - corner[k]);
    let side = |k: usize, within: f64| f64::from(within < margins[k]) - f64::from(within > 1.0 - margins[k]);
    let steps: [f64; 3] = from_fn(|k| side(k, fractions[k] - fractions[k].floor()));
    (0..8).filter(move |axes| (0..3).all(|k| axes >> k & 1 == 0 || steps[k] != 0.0)).map(move |axes| {
        let offset = cell.vector(from_fn(|k| f64::from(axes >> k & 1) * steps[k] - fractions[k].floor()));
        from_fn(|axis| position[axis] + offset[axis])
    })
}

/// Each particle of a run, with the number and the position of each of its images. A tracer has no ghosts.
fn of_run<T: Real>(
    input: &Input<T>,
    wrapping: &Wrapping,
    run: usize,
) -> impl Iterator<Item = (usize, usize, [f64; 3])> {
    (run * WARP_SIZE..input.positions.len().min((run + 1) * WARP_SIZE)).flat_map(move |i| {
        let most = if slice(input.masses)[i] > T::zero() { 8 } else { 1 };
        images(wrapping, input.positions.get(i)).take(most).enumerate().map(move |(image, at)| (i, image, at))
    })
}

pub(super) fn count_ghosts<T: Real>(input: &Input<T>, wrapping: &Wrapping, counts: &mut Buffer<u32>) -> Result<()> {
    let (device, count) = (counts.device().clone(), |run| of_run(input, wrapping, run).filter(|of| of.1 > 0).count());
    let task = device.task(1);
    try_chunks(counts.as_mut_slice()?, CHUNK / WARP_SIZE, &|first, counts| {
        (first..).zip(counts).for_each(|(run, slot)| *slot = count(run) as u32);
        task.check()
    })
}

pub(super) fn wrap<T: Real, W: Real>(
    input: &Input<T>,
    wrapping: &Wrapping,
    before: &Buffer<u64>,
    out: &mut Wrapped<W>,
) -> Result<()> {
    let (task, before, count) = (before.device().task(1), before.as_slice()?, input.positions.len());
    let positions = DisjointSlice::new(out.positions.as_mut_slice()?);
    let [masses, softenings] = [out.masses.as_mut_slice()?, out.softenings.as_mut_slice()?].map(DisjointSlice::new);
    let copy = |run: usize| {
        let mut ghosts = count + before[run] as usize..count + before[run + 1] as usize;
        for (i, image, position) in of_run(input, wrapping, run) {
            let Some(slot) = (if image == 0 { Some(i) } else { ghosts.next() }) else { continue };
            // SAFETY: each run is in one chunk, and has its own slots.
            unsafe {
                positions.set(slot, position.map(W::from_f64));
                masses.set(slot, W::from_f64(slice(input.masses)[i].into() * wrapping.units.mass_scale));
                if let Some(lengths) = input.softenings {
                    softenings.set(slot, W::from_f64(slice(lengths)[i].into() * wrapping.units.length_scale));
                }
            }
        }
    };
    let runs = |chunk: Range<usize>| chunk.start.div_ceil(WARP_SIZE)..chunk.end.div_ceil(WARP_SIZE);
    map_chunks(count, &|chunk| task.check().map(|()| runs(chunk).for_each(copy)))?.for_each(drop);
    let Some(points) = input.points else { return Ok(()) };
    let wrapped = |k: usize| images(wrapping, points.get(k)).next().unwrap_or_default().map(W::from_f64);
    fill(&task, out.points.as_mut_slice()?, wrapped)
}

pub(super) fn add_rows<W: Real>(field: &Field<W>, rows: &Buffer<u32>, sums: &mut Buffer<FieldSum<W>>) -> Result<()> {
    let (accelerations, potentials, rows) =
        (field.accelerations.as_slice()?, field.potentials.as_slice()?, rows.as_slice()?);
    try_chunks(sums.as_mut_slice()?, CHUNK, &|first, sums| {
        for (sum, &row) in sums.iter_mut().zip(&rows[first..]) {
            let ([x, y, z], potential) =
                (accelerations[row as usize], potentials.get(row as usize).copied().unwrap_or_default());
            *sum = [sum[0] + x, sum[1] + y, sum[2] + z, sum[3] - potential];
        }
        Ok(())
    })
}
