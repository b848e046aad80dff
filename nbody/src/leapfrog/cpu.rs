//! The integrator's loops on the CPU. They mirror `leapfrog.cu`.

use std::array::from_fn;

use nearkin_kernels::internal::{Fault, Resident, ValuesExt};
use nearkin_kernels::{Real, Result};
use rayon::prelude::*;

use super::State;
use super::fault::{BAD_POSITION, BAD_VELOCITY};
use super::totals::{Sums, add};
use crate::input::Input;

/// The particles of one task. A single task stays on the calling thread.
const CHUNK: usize = 1 << 14;

fn is_finite<T: Real>(vector: &[T; 3]) -> bool {
    vector.iter().all(|value| value.is_finite())
}

/// Fills a state that is sized. Gives the first velocity that is not finite.
pub(super) fn load<T: Real>(state: &mut State<T>, input: &Input<T>, velocities: Resident<T>) -> Result<Option<Fault>> {
    for (rows, from) in [(&mut state.positions, input.positions), (&mut state.velocities, velocities)] {
        rows.as_mut_slice()?.iter_mut().enumerate().for_each(|(i, row)| *row = from.get(i));
    }
    for (values, from) in [(&mut state.masses, Some(input.masses)), (&mut state.softenings, input.softenings)] {
        values.write(from.and_then(|from| from.on_host()).unwrap_or_default())?;
    }
    state.ids.as_mut_slice()?.iter_mut().zip(0..).for_each(|(id, i)| *id = i);
    let first = state.velocities.as_slice()?.iter().position(|velocity| !is_finite(velocity));
    Ok(first.map(|i| Fault { index: i as u64, code: BAD_VELOCITY }))
}

/// Kicks for half of `dt` and then, if `drifts`, drifts for all of it. Gives the lowest id that is no longer finite.
pub(super) fn kick<T: Real>(state: &mut State<T>, dt: f64, drifts: bool) -> Result<Option<Fault>> {
    let (accelerations, ids) = (state.field.accelerations.as_slice()?, state.ids.as_slice()?);
    let (positions, velocities) = (state.positions.as_mut_slice()?, state.velocities.as_mut_slice()?);
    let advance = |vector: &mut [T; 3], rate: &[T; 3], time: f64| {
        *vector = from_fn(|axis| T::from_f64(vector[axis].into() + rate[axis].into() * time));
        is_finite(vector)
    };
    let kick_chunk = |chunk: usize, positions: &mut [[T; 3]], velocities: &mut [[T; 3]]| {
        let particles = positions.iter_mut().zip(velocities).zip(chunk * CHUNK..);
        let faults = particles.filter_map(|((position, velocity), i)| {
            let has_velocity = advance(velocity, &accelerations[i], 0.5 * dt);
            let has_position = !drifts || advance(position, velocity, dt);
            let code = if has_velocity { BAD_POSITION } else { BAD_VELOCITY };
            (!(has_velocity && has_position)).then(|| Fault { index: ids[i].into(), code })
        });
        faults.min()
    };
    if ids.len() <= CHUNK {
        return Ok(kick_chunk(0, positions, velocities));
    }
    let chunks = positions.par_chunks_mut(CHUNK).zip(velocities.par_chunks_mut(CHUNK)).enumerate();
    Ok(chunks.filter_map(|(chunk, (positions, velocities))| kick_chunk(chunk, positions, velocities)).min())
}

/// The sums of each chunk, whatever the number of threads.
pub(super) fn sum<T: Real>(state: &State<T>, potentials: &[T]) -> Result<Vec<Sums>> {
    let (positions, velocities) = (state.positions.as_slice()?, state.velocities.as_slice()?);
    let masses = state.masses.as_slice()?;
    let terms = |i: usize| -> Sums {
        let ([x, y, z], v): ([f64; 3], [f64; 3]) = (positions[i].map(Into::into), velocities[i].map(Into::into));
        let mass: f64 = masses[i].into();
        let [px, py, pz] = v.map(|v| mass * v);
        let (kinetic, potential) = (0.5 * (px * v[0] + py * v[1] + pz * v[2]), 0.5 * mass * potentials[i].into());
        [kinetic, potential, px, py, pz, y * pz - z * py, z * px - x * pz, x * py - y * px]
    };
    let sum_chunk =
        |chunk: usize| (chunk * CHUNK..masses.len().min((chunk + 1) * CHUNK)).map(terms).fold([0.0; 8], add);
    Ok(match masses.len().div_ceil(CHUNK) {
        0 | 1 => vec![sum_chunk(0)],
        chunks => (0..chunks).into_par_iter().map(sum_chunk).collect(),
    })
}
