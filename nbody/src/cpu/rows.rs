//! From sums in the frame's units to the rows of a field, and to the samples of an audit.

use std::sync::atomic::{AtomicU64, Ordering};

use nearkin_kernels::data::{Fault, NO_FAULT};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};

use super::tasks::for_each;
use super::tile::Sum;
use super::tuning::CHUNK;
use crate::Field;
use crate::accuracy::Sample;
use crate::fault::{OVERFLOW, TOO_CLOSE};
use crate::scene::Scene;

/// Writes the sum of each target to its row. Of the rows that are not finite, the error names the lowest.
pub(super) fn write<T: Real>(scene: &Scene<T>, sums: &[Sum], out: &mut Field<T>) -> Result<()> {
    let (rows, frame) = (scene.targets.rows().map(Buffer::as_slice).transpose()?, &scene.frame);
    let accelerations = wanted(out.accelerations.as_mut_slice()?);
    let potentials = wanted(out.potentials.as_mut_slice()?);
    let convert = |sum: f64, [first, second]: [f64; 2]| T::from_f64(sum * first * second);
    let write_row = |(place, sum): (usize, &Sum)| {
        let row = rows.map_or(place, |rows| rows[place] as usize);
        let mut fits = true;
        if let Some(accelerations) = accelerations {
            let acceleration = [0, 1, 2].map(|axis| convert(sum[axis], frame.to_acceleration));
            fits &= acceleration.iter().all(|value| value.is_finite());
            // SAFETY: the rows are a permutation of the places, and each place is written once.
            unsafe { accelerations.set(row, acceleration) };
        }
        if let Some(potentials) = potentials {
            let potential = convert(0.0 - sum[3], frame.to_potential);
            fits &= potential.is_finite();
            // SAFETY: as above.
            unsafe { potentials.set(row, potential) };
        }
        let code =
            if sum.iter().all(|value| value.is_finite()) { (!fits).then_some(OVERFLOW) } else { Some(TOO_CLOSE) };
        code.map(|code| Fault { index: row as u64, code })
    };
    let (slot, task) = (AtomicU64::new(NO_FAULT), scene.targets.cloud.ids.device().task(1));
    for_each(sums.len().div_ceil(CHUNK), &|chunk| {
        if let Some(fault) = (chunk * CHUNK..).zip(&sums[chunk * CHUNK..]).take(CHUNK).filter_map(write_row).min() {
            slot.fetch_min(fault.index << 8 | u64::from(fault.code), Ordering::Relaxed);
        }
        task.check()
    })?;
    Fault::from_slot(slot.into_inner()).map_or(Ok(()), |fault| Err((scene.describe)(fault)))
}

fn wanted<V>(rows: &mut [V]) -> Option<DisjointSlice<'_, V>> {
    (!rows.is_empty()).then(|| DisjointSlice::new(rows))
}

/// The length of a sum's acceleration.
pub(super) fn size(&[x, y, z, _]: &Sum) -> f64 {
    let square = x * x + y * y + z * z;
    if square.is_normal() { square.sqrt() } else { x.hypot(y).hypot(z) }
}

/// How far `got` is from `right`, once it is rounded to `T`.
pub(super) fn compare<T: Real>(got: &Sum, right: &Sum) -> Sample {
    let difference = std::array::from_fn(|axis| T::from_f64(got[axis]).into() - right[axis]);
    Sample { size: size(right), error: size(&difference) }
}
