//! Takes a private, checked copy of the caller's arrays. Mirrors `ingest.cu`.

use std::array::from_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::data::{Fault, non_finite_fault};
use nearkin_kernels::host::DisjointSlice;
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Point;
use rayon::prelude::*;

use super::GRAIN;
use crate::cloud::{Cloud, Intake};
use crate::fault::{BAD_RADIUS, BAD_TARGET_RADIUS, NO_SUCH_PARTICLE, NO_SUCH_SYSTEM, TOO_FAR, fault};
use crate::pair::{NO_LABEL, is_valid_radius};
use crate::plan::{Plan, SourceRadii};
use crate::range::is_tiny;
use crate::space::Space;

/// Fills a cloud whose arrays were sized for `intake`.
pub(crate) fn ingest<T: Real, const D: usize>(
    cloud: &mut Cloud<T, D>,
    intake: &Intake<T>,
    space: &Space,
    system_sizes: Option<&mut Buffer<u32>>,
) -> Result<()> {
    let (lattices, system_count) = (space.lattices.as_slice()?, space.batch.unwrap_or(1));
    let (picks, given_systems) =
        (intake.picks.and_then(|picks| picks.on_host()), intake.systems.and_then(|systems| systems.on_host()));
    let order = intake.order.map(Buffer::as_slice).transpose()?;
    let (wrapped, wraps) =
        (DisjointSlice::new(cloud.derived.as_mut_slice()?), DisjointSlice::new(cloud.wraps.as_mut_slice()?));
    let systems = DisjointSlice::new(cloud.systems.as_mut_slice()?);
    let is_plain = picks.is_none() && order.is_none() && given_systems.is_none() && lattices.is_empty();

    let take_chunk = |chunk: usize, given: &mut [Point<T>]| -> Result<[u32; 3], Fault> {
        let mut most_wraps = [0; 3];
        if is_plain {
            return copy_plainly(intake, chunk * GRAIN, given).map(|()| most_wraps);
        }
        for (given, i) in given.iter_mut().zip(chunk * GRAIN..) {
            let label = picks.map_or(intake.first_pick + i, |picks| picks[i] as usize);
            if label >= intake.positions.len() {
                *given = Point::new([T::zero(); 3], label as u32);
                return Err(fault(NO_SUCH_PARTICLE, i));
            }
            let from = order.map_or(label, |order| order[label] as usize);
            let (position, system) = (intake.positions.get(from), given_systems.map_or(0, |systems| systems[from]));
            non_finite_fault(position, i).map_or(Ok(()), Err)?;
            *given = Point::new(position, if intake.is_labeled { label as u32 } else { NO_LABEL });
            if system as usize >= system_count {
                *given = Point::new(position, system);
                return Err(fault(NO_SUCH_SYSTEM, i));
            }
            if given_systems.is_some() {
                // SAFETY: only this chunk has index `i`.
                unsafe { systems.set(i, system) };
            }
            if let Some(lattice) = lattices.get(system as usize) {
                let moved = lattice.wrap(position).ok_or(fault(TOO_FAR, i))?;
                most_wraps = from_fn(|k| most_wraps[k].max(moved.image[k].unsigned_abs()));
                // SAFETY: as above.
                unsafe {
                    wrapped.set(i, Point::new(moved.position, i as u32));
                    wraps.set(i, moved.shift);
                }
            }
        }
        Ok(most_wraps)
    };
    let (task, has_tiny) = (space.lattices.device().task(intake.count), AtomicBool::new(false));
    let chunks = cloud.given.as_mut_slice()?.par_chunks_mut(GRAIN).enumerate().map(|(chunk, given)| {
        // The check below reports a stop.
        let most_wraps = task.advance(given.len()).map_or(Ok([0; 3]), |()| take_chunk(chunk, given));
        if given.iter().fold(false, |any, point| point.position.into_iter().fold(any, |any, x| any | is_tiny(x))) {
            has_tiny.store(true, Relaxed);
        }
        most_wraps
    });
    let most_wraps = chunks.reduce(|| Ok([0; 3]), |a, b| a.and_then(|a| b.map(|b| from_fn(|k| a[k].max(b[k])))));
    task.check()?;
    cloud.has_tiny_coordinate = has_tiny.into_inner();
    cloud.most_wraps = most_wraps.map_err(|fault| cloud.describe(fault))?;

    if let Some(sizes) = system_sizes {
        let sizes = sizes.as_mut_slice()?;
        cloud.systems.as_slice()?.iter().for_each(|&system| sizes[system as usize] += 1);
    }
    Ok(())
}

/// Copies consecutive points of one open system, from number `first` of the intake on.
fn copy_plainly<T: Real>(intake: &Intake<T>, first: usize, given: &mut [Point<T>]) -> Result<(), Fault> {
    let Intake { positions, first_pick, is_labeled, .. } = *intake;
    for (given, i) in given.iter_mut().zip(first..) {
        if first_pick + i >= positions.len() {
            *given = Point::new([T::zero(); 3], (first_pick + i) as u32);
            return Err(fault(NO_SUCH_PARTICLE, i));
        }
        let position = positions.get(first_pick + i);
        non_finite_fault(position, i).map_or(Ok(()), Err)?;
        *given = Point::new(position, if is_labeled { (first_pick + i) as u32 } else { NO_LABEL });
    }
    Ok(())
}

/// Checks all radii, and fills `prepared` if the rule reads the sources'.
pub(crate) fn prepare_radii<T: Real, const D: usize>(plan: &Plan<T, D>, prepared: &mut SourceRadii<T>) -> Result<()> {
    let [radii, target_radii] =
        [plan.radii, plan.target_radii].map(|radii| radii.and_then(|radii| radii.on_host()).unwrap_or(&[]));
    for (radii, code) in [(radii, BAD_RADIUS), (target_radii, BAD_TARGET_RADIUS)] {
        if let Some(index) =
            radii.par_iter().with_min_len(16 * GRAIN).position_first(|&radius| !is_valid_radius(radius))
        {
            return Err(plan.describe(fault(code, index)));
        }
    }
    if !plan.has_source_radii() {
        return Ok(());
    }
    prepared.begin(plan)?;
    let order = plan.sources.order().map(Buffer::as_slice).transpose()?;
    let by_place = prepared.by_place.as_mut_slice()?;
    by_place.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(place, radius)| {
        *radius = radii[order.map_or(place, |order| order[place] as usize)].abs();
    });
    let whole = [0, by_place.len() as u64];
    let starts = if plan.space.batch.is_some() { plan.system_starts.as_slice()? } else { &whole };
    for (extremes, places) in prepared.of_systems.as_mut_slice()?.iter_mut().zip(starts.windows(2)) {
        let radii = by_place[places[0] as usize..places[1] as usize].par_iter().with_min_len(16 * GRAIN);
        let bits = radii.map(|&radius| radius.into().to_bits()).map(|bits| [!bits, bits]);
        *extremes = bits.reduce(|| [u64::MAX; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])]);
    }
    prepared.fold(plan)
}
