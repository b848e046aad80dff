//! The pairs of a target with a whole pile, in one image. Mirrors `pile.cuh`, and `piles.rs` has the idea.

use std::ops::Range;

use nearkin_kernels::{Buffer, Real, Result};
use rayon::prelude::*;

use super::GRAIN;
use super::job::{HostCloud, Job, Target};
use crate::cloud::Cloud;
use crate::pair::exclusion;
use crate::piles::BLOCK_BITS;

/// Marks each place whose particle was wrapped to the position of the one before it, from another position.
pub(crate) fn mark_mixed<T: Real, const D: usize>(cloud: &Cloud<T, D>, marks: &mut Buffer<T>) -> Result<()> {
    let HostCloud { given, by_place, .. } = HostCloud::new(cloud)?;
    marks.as_mut_slice()?.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(place, mark)| {
        let (own, before) = (by_place[place], by_place[place.saturating_sub(1)]);
        let is_mixed = own.position == before.position
            && given[own.tag() as usize].position != given[before.tag() as usize].position;
        *mark = if is_mixed { T::one() } else { T::zero() };
    });
    Ok(())
}

pub(super) struct Pile<'a, T> {
    pub job: &'a Job<'a, T>,
    pub node: usize,
    /// Those of its places that the search takes.
    pub places: Range<usize>,
    pub shift: [i32; 3],
    /// How far wrapping may have changed a distance in this image.
    pub slack: f64,
}

impl<T: Real> Pile<'_, T> {
    /// The least and the greatest distance of its particles. They differ only if wrapping made the pile.
    #[inline(always)]
    pub fn distances(&self, target: &Target<T>) -> [f64; 2] {
        let job = self.job;
        let radius =
            job.rule.combine(target.radius, job.node_radii.get(self.node).map_or(0.0, |&radius| radius.into()));
        let distance = job.checked_distance(target, job.pair_at(target, self.places.start, self.shift).2, radius);
        if job.mixed_nodes.get(self.node).is_none_or(|mark| mark.is_zero()) {
            return [distance; 2];
        }
        let error = 4.0 * self.slack + 16.0 * f64::EPSILON * distance;
        [(distance - error).max(0.0), distance + error]
    }

    /// The places before and after those that a target leaves out. `nearest` is the least of the distances.
    #[inline(always)]
    pub fn kept(&self, target: &Target<T>, nearest: f64) -> [Range<usize>; 2] {
        let (form, Range { start, end }) = (&self.job.form, self.places.clone());
        let (first, count) = exclusion(form, target.label, self.shift);
        // A full row leaves out only the target itself.
        if count == 0 || (!form.half && nearest > 0.0) {
            return [start..end, end..end];
        }
        let place_of = |label: u32| match form.curve_order {
            true => (label as usize).clamp(start, end),
            false => start + self.job.sources.by_place[start..end].partition_point(|point| point.tag() < label),
        };
        [start..if first == 0 { start } else { place_of(first) }, place_of(first + count)..end]
    }

    /// The number of a target's pairs, unless its particles have to be tested one by one.
    #[inline(always)]
    pub fn count(&self, target: &Target<T>) -> Option<u64> {
        let [nearest, farthest] = self.distances(target);
        let kept = self.kept(target, nearest);
        let within = |distance| kept.iter().map(|places| self.count_reaching(target, distance, places.clone())).sum();
        let count: usize = within(nearest);
        (nearest == farthest || count == within(farthest)).then_some(count as u64)
    }

    /// How many of some places make a radius with the target's that is over `distance`.
    #[inline(always)]
    fn count_reaching(&self, target: &Target<T>, distance: f64, Range { mut start, end }: Range<usize>) -> usize {
        let job = self.job;
        let reaches = |radius: f64| distance < job.rule.combine(target.radius, radius);
        let Some([least, _]) = job.radii_of(target.system).filter(|[_, largest]| reaches(*largest)) else {
            return if reaches(0.0) { end - start } else { 0 };
        };
        if reaches(least) {
            return end - start;
        }
        let (falls_short, mut count) = (|place: usize| !reaches(job.radii_by_place[place].into()), 0);
        while start < end {
            // The largest block that starts here and ends in time.
            let level = start.trailing_zeros().min((end - start).ilog2()) as usize / BLOCK_BITS;
            let size = 1 << (level * BLOCK_BITS);
            count += size
                - match level {
                    0 => usize::from(falls_short(start)),
                    _ => job.by_radius[level - 1][start..][..size].partition_point(|&at| falls_short(at as usize)),
                };
            start += size;
        }
        count
    }
}
