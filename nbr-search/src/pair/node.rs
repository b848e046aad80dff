//! The pairs of a target with a whole node, in one image.
//!
//! An answer that only counts needs no more than bounds on their distances, as long as those settle every pair alike.
//! A node's box gives such bounds, and a pile the one distance itself. `plan/piles.rs` has what piles need beyond that.

use std::array::from_fn;
use std::ops::Range;

use nearkin_kernels::Real;
use nearkin_sfc::space::{Corners, length};

use crate::particles::points::NO_ID;
use crate::plan::cpu::{HostPlan, Target};
use crate::plan::form::exclusion;
use crate::plan::piles::BLOCK_BITS;

pub(crate) struct WholeNode<'a, T> {
    pub plan: &'a HostPlan<'a, T>,
    pub node: usize,
    pub corners: Corners<T>,
    /// Those of its sorted indices that the search takes.
    pub sorted_range: Range<usize>,
    pub shift: [i32; 3],
    pub offset: [f64; 3],
    /// How far wrapping may have changed a distance in this image.
    pub slack: f64,
}

impl<T: Real> WholeNode<'_, T> {
    /// Bounds on the distances of its particles, unless some may be too long for the query.
    #[inline(always)]
    pub fn distances(&self, target: &Target<T>) -> Option<[f64; 2]> {
        let (plan, [lo, hi]) = (self.plan, self.corners);
        if lo == hi && (plan.most_wraps == [0; 3] || plan.mixed_nodes.get(self.node).is_some_and(T::is_zero)) {
            let largest = plan.node_radii.get(self.node).map_or(0.0, |&radius| radius.into());
            let vector = plan.pair_at(target, self.sorted_range.start, self.shift).2;
            return Some([plan.checked_distance(target, vector, plan.rule.combine(target.radius, largest)); 2]);
        }
        let moved: [f64; 3] = from_fn(|k| target.position[k].into() - self.offset[k]);
        let nearest = length(from_fn(|k| (lo[k].into() - moved[k]).max(moved[k] - hi[k].into()).max(0.0)));
        let farthest = length(from_fn(|k| (moved[k] - lo[k].into()).max(hi[k].into() - moved[k])));
        let error = 4.0 * self.slack + 16.0 * f64::EPSILON * farthest;
        (farthest + error <= plan.longest).then_some([(nearest - error).max(0.0), farthest + error])
    }

    /// The sorted indices before and after those that a target leaves out, unless they are not adjacent.
    #[inline(always)]
    pub fn kept(&self, target: &Target<T>) -> Option<[Range<usize>; 2]> {
        let (form, Range { start, end }, [lo, hi]) = (&self.plan.form, self.sorted_range.clone(), self.corners);
        let (first, count) = exclusion(form, target.id, self.shift);
        let clamped = |sorted_index: u32| (sorted_index as usize).clamp(start, end);
        let [from, to] = match target.sorted_index {
            _ if count == 0 || first == NO_ID => [end; 2],
            _ if form.curve_order => [first, first + count].map(clamped),
            // A full row leaves out only the target itself.
            Some(own) if !form.half => [own, own + 1].map(clamped),
            _ if !form.half && (0..3).any(|k| target.position[k] < lo[k] || target.position[k] > hi[k]) => [end; 2],
            // The ids of a pile ascend.
            _ if lo == hi => {
                let points = &self.plan.sources.sorted[start..end];
                [first, first + count].map(|id| start + points.partition_point(|point| point.tag() < id))
            }
            _ => return None,
        };
        Some([start..from, to..end])
    }

    /// The number of a target's pairs, unless its particles have to be tested one by one.
    #[inline(always)]
    pub fn count(&self, target: &Target<T>) -> Option<u64> {
        let ([nearest, farthest], [before, after]) = (self.distances(target)?, self.kept(target)?);
        let within = |distance| {
            Some(
                self.count_reaching(target, distance, before.clone())?
                    + self.count_reaching(target, distance, after.clone())?,
            )
        };
        let count = within(nearest)?;
        (nearest == farthest || count == within(farthest)?).then_some(count as u64)
    }

    /// How many of some sorted indices make a radius with the target's that is over `distance`, if that is known.
    #[inline(always)]
    fn count_reaching(&self, target: &Target<T>, distance: f64, range: Range<usize>) -> Option<usize> {
        let (plan, Range { mut start, end }) = (self.plan, range);
        let reaches = |radius: f64| distance < plan.rule.combine(target.radius, radius);
        let [least, largest] = plan.radii_of(target.system).unwrap_or_default();
        if reaches(least) || !reaches(largest) {
            return Some(if reaches(least) { end - start } else { 0 });
        }
        let (falls_short, mut count) = (|sorted_index: usize| !reaches(plan.sorted_radii[sorted_index].into()), 0);
        while start < end {
            // The largest block that starts here and ends in time.
            let level = start.trailing_zeros().min((end - start).ilog2()) as usize / BLOCK_BITS;
            let block = start..start + (1 << (level * BLOCK_BITS));
            let short = match level {
                0 => usize::from(falls_short(start)),
                _ => plan.by_radius[level - 1].get(block.clone())?.partition_point(|&at| falls_short(at as usize)),
            };
            (start, count) = (block.end, count + block.len() - short);
        }
        Some(count)
    }
}
