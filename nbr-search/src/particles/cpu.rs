//! Takes a private, checked copy of the caller's arrays.

use std::array::from_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::data::{Fault, non_finite_fault};
use nearkin_kernels::host::simd::{dispatch, simd_level};
use nearkin_kernels::host::{DisjointSlice, filled};
use nearkin_kernels::{Buffer, Real, Result};
use nearkin_octree::layout::Point;
use rayon::prelude::*;

use super::fault::{NO_SUCH_PARTICLE, NO_SUCH_SYSTEM, TOO_FAR, fault};
use super::points::{Grouping, IngestInput, NO_ID, PointSet};
use super::range::is_tiny;
use super::space::Space;
use crate::support::GRAIN;

/// A [`PointSet`] as slices. Arrays that are absent are empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostPointSet<'a, T> {
    pub given: &'a [Point<T>],
    /// Wrapped. The particles' are tagged with their indices.
    pub sorted: &'a [Point<T>],
    pub order: &'a [u32],
    pub wraps: &'a [[i32; 3]],
    pub systems: &'a [u32],
}

impl<'a, T: Real> HostPointSet<'a, T> {
    pub fn new<const D: usize>(set: &'a PointSet<T, D>) -> Result<Self> {
        Ok(Self {
            given: set.given.as_slice()?,
            sorted: set.sorted().as_slice()?,
            order: set.order().map_or(Ok(&[][..]), Buffer::as_slice)?,
            wraps: set.wraps.as_slice()?,
            systems: set.systems.as_slice()?,
        })
    }

    #[inline(always)]
    pub fn index_at(&self, sorted_index: usize) -> usize {
        self.order.get(sorted_index).map_or(sorted_index, |&index| index as usize)
    }

    #[inline(always)]
    pub fn system_of(&self, index: usize) -> usize {
        self.systems.get(index).map_or(0, |&system| system as usize)
    }
}

/// Fills a point set whose arrays were sized for `input`.
pub(crate) fn ingest<T: Real, const D: usize>(
    set: &mut PointSet<T, D>,
    input: &IngestInput<T>,
    space: &Space,
    system_sizes: Option<&mut Buffer<u32>>,
) -> Result<()> {
    let (lattices, system_count) = (space.lattices.as_slice()?, space.batch.unwrap_or(1));
    let (picks, given_systems) =
        (input.picks.and_then(|picks| picks.on_host()), input.systems.and_then(|systems| systems.on_host()));
    let order = input.order.map(Buffer::as_slice).transpose()?;
    let (wrapped, wraps) =
        (DisjointSlice::new(set.derived.as_mut_slice()?), DisjointSlice::new(set.wraps.as_mut_slice()?));
    let systems = DisjointSlice::new(set.systems.as_mut_slice()?);
    let is_plain = picks.is_none() && order.is_none() && given_systems.is_none() && lattices.is_empty();

    let level = simd_level();
    // Wrapping rounds down, which is one instruction only from the wider levels on.
    let take_chunk = |chunk: usize, given: &mut [Point<T>]| -> Result<[u32; 3], Fault> {
        let mut most_wraps = [0; 3];
        if is_plain {
            return copy_plainly(input, chunk * GRAIN, given).map(|()| most_wraps);
        }
        dispatch!(level, _simd => {
            for (given, i) in given.iter_mut().zip(chunk * GRAIN..) {
                let id = picks.map_or(input.first_pick + i, |picks| picks[i] as usize);
                if id >= input.positions.len() {
                    *given = Point::new([T::zero(); 3], id as u32);
                    return Err(fault(NO_SUCH_PARTICLE, i));
                }
                let from = order.map_or(id, |order| order[id] as usize);
                let (position, system) = (input.positions.get(from), given_systems.map_or(0, |systems| systems[from]));
                non_finite_fault(position, i).map_or(Ok(()), Err)?;
                *given = Point::new(position, if input.are_particles { id as u32 } else { NO_ID });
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
        })
    };
    let (task, has_tiny) = (space.lattices.device().task(input.count), AtomicBool::new(false));
    let chunks = set.given.as_mut_slice()?.par_chunks_mut(GRAIN).enumerate().map(|(chunk, given)| {
        // The check below reports a stop.
        let most_wraps = task.advance(given.len()).map_or(Ok([0; 3]), |()| take_chunk(chunk, given));
        let is_any_tiny = |any, point: &Point<T>| point.position.into_iter().fold(any, |any, x| any | is_tiny(x));
        if dispatch!(level, _simd => given.iter().fold(false, is_any_tiny)) {
            has_tiny.store(true, Relaxed);
        }
        most_wraps
    });
    let most_wraps = chunks.reduce(|| Ok([0; 3]), |a, b| a.and_then(|a| b.map(|b| from_fn(|k| a[k].max(b[k])))));
    task.check()?;
    set.has_tiny_coordinate = has_tiny.into_inner();
    set.most_wraps = most_wraps.map_err(|fault| set.describe(fault))?;

    if let Some(sizes) = system_sizes {
        let sizes = sizes.as_mut_slice()?;
        set.systems.as_slice()?.iter().for_each(|&system| sizes[system as usize] += 1);
    }
    Ok(())
}

/// Copies consecutive points of one open system, from number `first` of the input on.
fn copy_plainly<T: Real>(input: &IngestInput<T>, first: usize, given: &mut [Point<T>]) -> Result<(), Fault> {
    let IngestInput { positions, first_pick, are_particles, .. } = *input;
    for (given, i) in given.iter_mut().zip(first..) {
        if first_pick + i >= positions.len() {
            *given = Point::new([T::zero(); 3], (first_pick + i) as u32);
            return Err(fault(NO_SUCH_PARTICLE, i));
        }
        let position = positions.get(first_pick + i);
        non_finite_fault(position, i).map_or(Ok(()), Err)?;
        *given = Point::new(position, if are_particles { (first_pick + i) as u32 } else { NO_ID });
    }
    Ok(())
}

/// Orders the `targets`, which are the `particles` from index `first` on, as those are sorted.
pub(crate) fn take_order<T: Real, const D: usize>(
    targets: &mut PointSet<T, D>,
    particles: &PointSet<T, D>,
    first: usize,
) -> Result<()> {
    let (count, HostPointSet { order: of_particles, sorted, .. }) = (targets.len(), HostPointSet::new(particles)?);
    let as_target = |index: u32| Some(index.wrapping_sub(first as u32)).filter(|&target| (target as usize) < count);
    let mut starts = filled(0, of_particles.len().div_ceil(GRAIN) + 1)?;
    starts[1..].par_iter_mut().zip(of_particles.par_chunks(GRAIN)).for_each(|(found, indices)| {
        *found = indices.iter().copied().filter_map(as_target).count();
    });
    (1..starts.len()).for_each(|chunk| starts[chunk] += starts[chunk - 1]);

    let Grouping { order, points, is_current, .. } = &mut targets.grouping;
    order.resize_for_overwrite(count).and_then(|()| points.resize_for_overwrite(count))?;
    let (order, points) = (DisjointSlice::new(order.as_mut_slice()?), DisjointSlice::new(points.as_mut_slice()?));
    of_particles.par_chunks(GRAIN).zip(sorted.par_chunks(GRAIN)).zip(starts).for_each(|((indices, sorted), start)| {
        let kept = indices.iter().zip(sorted).filter_map(|(&index, &point)| Some((as_target(index)?, point)));
        for (at, (target, point)) in (start..).zip(kept) {
            // SAFETY: this chunk has as many entries of its own, from `start` on, as it has targets.
            unsafe { (order.set(at, target), points.set(at, point)) };
        }
    });
    *is_current = true;
    Ok(())
}

/// Marks each sorted index whose particle was wrapped to the position of the one before it, from another position.
pub(crate) fn mark_mixed<T: Real, const D: usize>(set: &PointSet<T, D>, marks: &mut Buffer<T>) -> Result<()> {
    let HostPointSet { given, sorted, .. } = HostPointSet::new(set)?;
    marks.as_mut_slice()?.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(sorted_index, mark)| {
        let (own, before) = (sorted[sorted_index], sorted[sorted_index.saturating_sub(1)]);
        let is_mixed = own.position == before.position
            && given[own.tag() as usize].position != given[before.tag() as usize].position;
        *mark = if is_mixed { T::one() } else { T::zero() };
    });
    Ok(())
}
