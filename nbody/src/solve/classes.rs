//! Classes of softening: particles of unlike lengths get subtrees of their own.
//!
//! A series stands for one softening. So a node with a range of them must be opened wherever that range matters, which
//! can be most of the system. Within a class the range is narrow or nil, but each target then meets a tree for each
//! class. The choice between the two goes by a sample.

use nearkin_kernels::{Real, Result};

use super::costs::Costs;
use super::sample::{Sampled, Sampler};
use crate::audit::SCRAMBLER;
use crate::input::status::InputStatus;
use crate::law::Law;
use crate::particles::Classes;
use crate::particles::arrays::Members;
use crate::particles::gpu::MOST_CLASSES;
use crate::settings::{Method, Settings};

/// The numbers of parts that the range of softenings is tried in. The last sets nearly all distinct values apart.
const DIVISIONS: [f64; 9] = [2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 30.0, 4096.0];
/// Each sampled target is paired with this many sampled sources.
const PARTNERS: usize = 16;
/// What remains of the change in a force where the source's mean softening stands for its range.
const AFTER_MEAN: f64 = 0.3;
/// A series cannot serve a node of targets whose range of softenings changes a force by this many tolerances.
const MOST_TARGET_CHANGE: f64 = 3.0;
/// A target at the end of its node's range takes the same error from every source. Where over this share of all pairs
/// is softened enough for that to matter, those errors add up, and count this many times.
const WIDESPREAD: f64 = 0.01;
const WIDESPREAD_WEIGHT: f64 = 3.0;
/// Within a spline's support, at a tolerance of 1e-3, series serve the pairs under this share of it, and all but about
/// this many for each target. That number grows as this power of one over the tolerance.
const SMOOTH_CORE: f64 = 0.15;
const MOST_WITHIN_SUPPORT: f64 = 3000.0;
const SUPPORT_GROWTH: f64 = 0.7;

/// The classes for a tree over the sources and any separate targets. It waits if it needs a sample.
pub(super) fn find_classes<T: Real>(
    sampler: &mut Sampler<T>,
    settings: &Settings,
    status: &InputStatus,
    sources: Members<T>,
    separate: Option<Members<T>>,
    costs: &Costs,
) -> Result<Classes> {
    let (Members { input, units, count, .. }, law) = (sources, sources.input.law);
    let lengths =
        input.softenings.map_or([input.softening; 2], |_| [status.softenings.least, status.softenings.largest]);
    let range = lengths.map(|length| law.stored::<T>(length * units.length_scale).into());
    let may_be_slow = law.is_spline() || law.pair2(range[0], range[0]) < costs.least_distance2;
    if range[0] == range[1] && !(may_be_slow && settings.method == Method::Auto) {
        return Ok(Classes::ONE);
    }
    let (sources, targets) = (&sampler.draw(sources)?, separate.map(|targets| sampler.draw(targets)).transpose()?);
    let (tolerance, are_points) = (settings.accuracy.expected_error(), input.points.is_some());
    let targets = targets.as_ref().unwrap_or(sources);
    Ok(ClassChoice { costs, law, tolerance, sources, targets, count, are_points }.best_classes(range))
}

/// What the classes are chosen by.
struct ClassChoice<'a> {
    costs: &'a Costs,
    law: Law,
    tolerance: f64,
    sources: &'a [Sampled],
    targets: &'a [Sampled],
    /// Of all the sources.
    count: usize,
    /// Whether the targets are separate points.
    are_points: bool,
}

/// A sampled target and source: their squared distance, and their stored softenings.
type SampledPair = (f64, [f64; 2]);

/// The least and the largest softening of each class, ascending.
type Ranges = [[f64; 2]];

impl ClassChoice<'_> {
    /// The classes for which the tree costs least, given the least and the largest stored softening of any particle.
    fn best_classes(&self, range: [f64; 2]) -> Classes {
        // A narrower range spares more pairs, so only those that one class leaves need be looked at again.
        let costly = self.pairs().filter(|pair| self.weigh(pair, &[range]) != [0.0; 2]).collect::<Vec<_>>();
        let is_widespread = costly.len() as f64 > WIDESPREAD * (self.targets.len() * PARTNERS) as f64;
        let target_weight = if is_widespread { WIDESPREAD_WEIGHT } else { 1.0 };
        let mut best = Classes { pair_share: self.pair_share(&costly, &[range]), target_weight, ..Classes::ONE };
        // Where a range matters only among near neighbors, no class can spare their pairs.
        if (!is_widespread && best.pair_share <= self.costs.near_share) || range[0] == range[1] {
            return best;
        }
        let particles = self.sources.iter().chain(if self.are_points { &[] } else { self.targets });
        let mut values: Vec<f64> = particles.map(|sampled| sampled.softening).chain(range).collect();
        values.sort_unstable_by(f64::total_cmp);
        for parts in DIVISIONS {
            let width = (self.own2(range[1]) - self.own2(range[0])) / parts;
            let ranges = self.cover(&values, width);
            let (trees, pair_share) = (self.trees(&ranges), self.pair_share(&costly, &ranges));
            let classes = Classes { edges: self.edges(&ranges, width), trees, pair_share, target_weight };
            if classes.edges.len() < MOST_CLASSES && self.costs.of_tree(&classes) < self.costs.of_tree(&best) {
                best = classes;
            }
        }
        best
    }

    /// Partners lie far apart in the sample, since particles may come in the order of their positions.
    fn pairs(&self) -> impl Iterator<Item = SampledPair> {
        let count = self.sources.len();
        self.targets.iter().enumerate().flat_map(move |(k, target)| {
            (0..PARTNERS).map(move |partner| {
                let scrambled = ((k * PARTNERS + partner + 1) as u32).wrapping_mul(SCRAMBLER) as u64;
                let source = &self.sources[(k + 1 + ((scrambled * (count as u64 - 1)) >> 32) as usize) % count];
                let distance2 = (0..3).map(|axis| (source.position[axis] - target.position[axis]).powi(2)).sum();
                (distance2, [target.softening, source.softening])
            })
        })
    }

    fn own2(&self, softening: f64) -> f64 {
        self.law.pair2(softening, softening)
    }

    /// The fewest ranges that hold all of the ascending `values`, and are at most `width` wide in squared length.
    fn cover(&self, values: &[f64], width: f64) -> Vec<[f64; 2]> {
        let mut ranges: Vec<[f64; 2]> = Vec::new();
        for &value in values {
            match ranges.last_mut() {
                Some([least, largest]) if self.own2(value) - self.own2(*least) <= width => *largest = value,
                _ => ranges.push([value; 2]),
            }
        }
        ranges
    }

    /// A wide gap is a class too, so that a rare length that the sample missed does not spoil a common one.
    fn edges(&self, ranges: &Ranges, width: f64) -> Vec<f64> {
        let mut edges = Vec::new();
        for pair in ranges.windows(2) {
            let (below, above) = (pair[0][1], pair[1][0]);
            edges.push(below);
            if self.own2(above) - self.own2(below) > 0.5 * width {
                edges.push(above.next_down());
            }
        }
        edges
    }

    fn trees(&self, ranges: &Ranges) -> f64 {
        let mut counts = vec![0.0; ranges.len()];
        self.sources.iter().for_each(|source| counts[class_of(ranges, source.softening)] += 1.0);
        counts.iter().map(|count| (count / self.sources.len() as f64).powf(self.costs.class_power)).sum()
    }

    fn pair_share(&self, costly: &[SampledPair], ranges: &Ranges) -> f64 {
        let weights = costly.iter().map(|pair| self.weigh(pair, ranges));
        let sums = weights.fold([0.0; 2], |sums, weights| [sums[0] + weights[0], sums[1] + weights[1]]);
        let [alone, within_support] = sums.map(|sum| sum / (self.targets.len() * PARTNERS) as f64);
        let most = MOST_WITHIN_SUPPORT * (1e-3 / self.tolerance).powf(SUPPORT_GROWTH) / self.count as f64;
        alone + within_support.min(most)
    }

    /// What a pair costs, in pairs: because no series can serve it, and because it is within a spline's support.
    fn weigh(&self, &(distance2, [target, source]): &SampledPair, ranges: &Ranges) -> [f64; 2] {
        let (law, [least, largest]) = (self.law, ranges[class_of(ranges, source)]);
        let own = if self.are_points { [target; 2] } else { ranges[class_of(ranges, target)] };
        let length2 = law.pair2(target, source);
        // A pile is sorted by softening anyway.
        if distance2 == 0.0 || (law.is_spline() && distance2 >= law.pair2(own[1], largest)) {
            return [0.0; 2];
        }
        let softened2 = if law.is_spline() { length2 } else { distance2 + length2 };
        let matters = |change2: f64, most: f64| 0.75 * change2 > most * self.tolerance * softened2;
        let is_smooth = law.is_mean() || own[1] <= least;
        let of_source =
            (law.pair2(target, largest) - law.pair2(target, least)) * if is_smooth { AFTER_MEAN } else { 1.0 };
        if matters(of_source, self.costs.most_source_change) || distance2 + length2 < self.costs.least_distance2 {
            return [1.0, 0.0];
        }
        let is_in_core = distance2 < length2 * (SMOOTH_CORE * SMOOTH_CORE) * (self.tolerance / 1e-3).sqrt();
        let of_targets = law.pair2(own[1], source) - law.pair2(own[0], source);
        let at_each = if matters(of_targets, MOST_TARGET_CHANGE) { self.costs.series_at_each } else { 0.0 };
        [at_each, f64::from(law.is_spline() && !is_in_core)]
    }
}

fn class_of(ranges: &Ranges, softening: f64) -> usize {
    ranges.partition_point(|range| range[1] < softening).min(ranges.len() - 1)
}

#[cfg(test)]
mod tests {
    use nearkin_testkit::{Rng, plummer};

    use super::*;

    /// The work of a GPU's walk over a Plummer sphere of 2^20, relative to that for one class, for many samples.
    fn walks(length: fn(f64) -> f64) -> impl Iterator<Item = f64> {
        let (count, law, tolerance) = (1 << 20, Law::PlummerLarger, 1e-3);
        (0..100).map(move |seed| {
            let (costs, mut rng) =
                (&Costs::on_gpu::<f32>(count as f64, count as f64, true, tolerance), Rng::new(!seed));
            let sampled = |position| Sampled { position, softening: law.stored(length(rng.uniform())) };
            let sources = &plummer(256, seed).into_iter().map(sampled).collect::<Vec<_>>();
            let choice = ClassChoice { costs, law, tolerance, sources, targets: sources, count, are_points: false };
            choice.best_classes([0.0, 1.0].map(|end| law.stored(length(end)))).trees
        })
    }

    #[test]
    fn a_gpu_walks_only_as_many_trees_as_pay() {
        // Lengths up to the spacing of the particles matter only within the near field.
        assert!(walks(|share| 1e-4 * 100_f64.powf(share)).all(|walks| walks == 1.0));
        assert!(walks(|share| 0.02 + 0.06 * share.round()).all(|walks| (1.7..1.75).contains(&walks)));
        assert!(walks(|share| 0.02 + 0.06 * share).all(|walks| (2.0..6.0).contains(&walks)));
    }
}
