//! The pairs of a target with a whole pile, in one image. `plan/piles.rs` has the idea.

use std::ops::Range;

use nearkin_kernels::Real;

use crate::plan::cpu::{HostPlan, Target};
use crate::plan::form::exclusion;
use crate::plan::piles::BLOCK_BITS;

pub(crate) struct Pile<'a, T> {
    pub plan: &'a HostPlan<'a, T>,
    pub node: usize,
    /// Those of its sorted indices that the search takes.
    pub sorted_range: Range<usize>,
    pub shift: [i32; 3],
    /// How far wrapping may have changed a distance in this image.
    pub slack: f64,
}

impl<T: Real> Pile<'_, T> {
    /// The least and the greatest distance of its particles. They differ only if wrapping made the pile.
    #[inline(always)]
    pub fn distances(&self, target: &Target<T>) -> [f64; 2] {
        let plan = self.plan;
        let radius =
            plan.rule.combine(target.radius, plan.node_radii.get(self.node).map_or(0.0, |&radius| radius.into()));
        let distance =
            plan.checked_distance(target, plan.pair_at(target, self.sorted_range.start, self.shift).2, radius);
        if plan.mixed_nodes.get(self.node).is_none_or(|mark| mark.is_zero()) {
            return [distance; 2];
        }
        let error = 4.0 * self.slack + 16.0 * f64::EPSILON * distance;
        [(distance - error).max(0.0), distance + error]
    }

    /// The sorted indices before and after those that a target leaves out. `nearest` is the least of the distances.
    #[inline(always)]
    pub fn kept(&self, target: &Target<T>, nearest: f64) -> [Range<usize>; 2] {
        let (form, Range { start, end }) = (&self.plan.form, self.sorted_range.clone());
        let (first, count) = exclusion(form, target.id, self.shift);
        // A full row leaves out only the target itself.
        if count == 0 || (!form.half && nearest > 0.0) {
            return [start..end, end..end];
        }
        let sorted_index_of = |id: u32| match form.curve_order {
            true => (id as usize).clamp(start, end),
            false => start + self.plan.sources.sorted[start..end].partition_point(|point| point.tag() < id),
        };
        [start..if first == 0 { start } else { sorted_index_of(first) }, sorted_index_of(first + count)..end]
    }

    /// The number of a target's pairs, unless its particles have to be tested one by one.
    #[inline(always)]
    pub fn count(&self, target: &Target<T>) -> Option<u64> {
        let [nearest, farthest] = self.distances(target);
        let kept = self.kept(target, nearest);
        let within = |distance| {
            kept.iter().map(|sorted_range| self.count_reaching(target, distance, sorted_range.clone())).sum()
        };
        let count: usize = within(nearest);
        (nearest == farthest || count == within(farthest)).then_some(count as u64)
    }

    /// How many of some sorted indices make a radius with the target's that is over `distance`.
    #[inline(always)]
    fn count_reaching(&self, target: &Target<T>, distance: f64, Range { mut start, end }: Range<usize>) -> usize {
        let plan = self.plan;
        let reaches = |radius: f64| distance < plan.rule.combine(target.radius, radius);
        let Some([least, _]) = plan.radii_of(target.system).filter(|[_, largest]| reaches(*largest)) else {
            return if reaches(0.0) { end - start } else { 0 };
        };
        if reaches(least) {
            return end - start;
        }
        let (falls_short, mut count) = (|sorted_index: usize| !reaches(plan.sorted_radii[sorted_index].into()), 0);
        while start < end {
            // The largest block that starts here and ends in time.
            let level = start.trailing_zeros().min((end - start).ilog2()) as usize / BLOCK_BITS;
            let size = 1 << (level * BLOCK_BITS);
            count += size
                - match level {
                    0 => usize::from(falls_short(start)),
                    _ => plan.by_radius[level - 1][start..][..size].partition_point(|&at| falls_short(at as usize)),
                };
            start += size;
        }
        count
    }
}
