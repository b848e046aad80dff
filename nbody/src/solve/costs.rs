//! What each method costs, by a model fitted to the times in `docs/performance.md` and to the lengths of the lists.

use crate::particles::Classes;
use crate::settings::Method;
use crate::tree::gpu::tuning::least_series_distance2;

/// In a unit that depends on the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    direct: f64,
    /// The tree's are what it takes to start, to walk one class of softening, and to sum every pair by itself.
    start: f64,
    walk: f64,
    all_pairs: f64,
    /// The share of the pairs that `walk` includes, as the near field.
    pub near_share: f64,
    /// The walk of a class with some share of the sources costs this power of that share.
    pub class_power: f64,
    /// A pair is summed by itself where the sources' range of softenings changes its force by this many tolerances.
    pub most_source_change: f64,
    /// What it costs, in pairs, where each target needs a series of its own instead.
    pub series_at_each: f64,
    /// No series is used within this squared, softened distance in scaled units.
    pub least_distance2: f64,
}

impl Costs {
    /// The method that a call will use, which is never [`Method::Auto`].
    pub fn choose(&self, asked: Method, classes: &Classes) -> Method {
        match asked {
            Method::Auto if self.direct <= self.of_tree(classes) => Method::Direct,
            Method::Auto => Method::Tree,
            method => method,
        }
    }

    pub fn of_tree(&self, classes: &Classes) -> f64 {
        self.start + self.walk * classes.trees + self.all_pairs * classes.pair_share
    }

    /// In pairs of a one-sided sum.
    pub fn on_cpu<T>(sources: f64, targets: f64, is_symmetric: bool, tolerance: f64) -> Self {
        /// What the tree costs for each source and each target at a tolerance of 1e-3, in float32 and in float64.
        const TREE_PAIRS: [f64; 2] = [3200.0, 1600.0];
        /// That cost grows as this power of one over the tolerance.
        const GROWTH: f64 = 0.18;
        /// What such a pair costs in the tree, with the nodes that are opened on the way to it.
        const TREE_PAIR: f64 = 3.0;

        Self {
            direct: sources * targets * if is_symmetric { 0.5 } else { 1.0 },
            start: 0.0,
            walk: (sources + targets) * TREE_PAIRS[size_of::<T>() / 8] * (1e-3 / tolerance).powf(GROWTH),
            all_pairs: sources * targets * TREE_PAIR,
            near_share: 0.0,
            class_power: 0.4,
            most_source_change: 3.0,
            series_at_each: 0.25,
            least_distance2: 0.0,
        }
    }

    /// In nanoseconds on an H100. Each table has a row for float32 and one for float64.
    pub fn on_gpu<T>(sources: f64, targets: f64, is_symmetric: bool, tolerance: f64) -> Self {
        /// For each source and target: of a one-sided direct sum, of a symmetric one, and in the tree.
        const PAIR: [[f64; 3]; 2] = [[6.0e-4, 4.3e-4, 1.8e-3], [1.4e-3, 0.97e-3, 4.0e-3]];
        /// What the tree costs beyond the direct sum at any size, for each source, and for each target at 1e-3.
        const TREE: [[f64; 3]; 2] = [[5.0e5, 0.35, 1.3], [8.0e5, 0.6, 3.3]];
        /// A target's cost grows as this power of one over the tolerance...
        const GROWTH: f64 = 0.48;
        /// ...and as this power of the sources for each target, because sparse targets share less work.
        const SPARSENESS: f64 = 0.5;
        /// A target meets about this many sources pair by pair, whatever their softening.
        const NEAR_SOURCES: f64 = 1000.0;
        /// Taking all sources by series at one target costs as much as this many pairs, however many they are.
        const ALL_AS_SERIES: f64 = 2e4;

        let (pair, [fixed, source, target]) = (PAIR[size_of::<T>() / 8], TREE[size_of::<T>() / 8]);
        let work = (1e-3 / tolerance).powf(GROWTH) * (sources / targets.max(1.0)).powf(SPARSENESS).max(0.5);
        Self {
            direct: sources * targets * pair[usize::from(is_symmetric)],
            start: fixed + source * sources,
            walk: target * targets * work,
            all_pairs: sources * targets * pair[2],
            near_share: NEAR_SOURCES / sources,
            class_power: 0.2,
            most_source_change: 8.0,
            series_at_each: (ALL_AS_SERIES / sources).min(0.25),
            least_distance2: least_series_distance2::<T>(),
        }
    }
}
