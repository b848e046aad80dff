//! The numbers that the tree method is tuned by, on an H100.

use nearkin_kernels::Real;

use crate::settings::Accuracy;
use crate::tree::pass::TreePass;

shared! {
    pub(super) header TUNING_HEADER = "nearkin-nbody/tree/gpu/tuning.rs", [];

    pub(super) const THREADS: u32 = 128;
    /// The deepest level, with those that divide piles.
    pub(super) const MAX_DEPTH: usize = 31;
    /// In the upward pass: the lanes that share a node, and the threads of a block over the inner ones.
    pub(super) const UPWARD_TEAM: usize = 4;
    pub(super) const TOP_THREADS: u32 = 256;
    /// The lanes that share the rough walk of a leaf.
    pub(super) const ESTIMATE_TEAM: usize = 8;
    /// The high powers of a series stay in range from these squared, scaled distances on: 2^-36 and 2^-200.
    const LEAST_DISTANCE2_F32: f32 = f32::from_bits((127 - 36) << 23);
    const LEAST_DISTANCE2_F64: f64 = f64::from_bits((1023 - 200) << 52);

    /// When a source acts through a series. `tree/walk.cu` has the formulas.
    pub(super) struct OpeningRule {
        angle: f32,
        quadrupole_angle: f32,
        /// Infinite where the angles alone decide.
        share: f32,
        taper: f32,
        quadrupole_share: f32,
        /// The most relative error that unequal softenings may cause.
        softening_error: f32,
        target_weight: f32,
        /// An inner target opens sources more than this many times its reach.
        split: f32,
        /// Below a source under this many times a leaf's reach, nothing enters the leaf's series.
        bar: f32,
        cutoff: f32,
    }
}

/// The lanes that share the far sources of an inner node, and of a group.
pub(super) const INNER_TEAM: usize = 16;
pub(super) const GROUP_TEAM: usize = 8;
/// One block sums up all the top levels in one launch, as long as each has no more inner nodes than this.
pub(super) const TOP_NODES: usize = 128;
/// The pool of lists starts with this many entries for each target: in open space, and beside a mesh's memory.
pub(super) const ENTRIES_PER_TARGET: [usize; 2] = [11, 4];
/// The host waits after this many batches, so that it can stop them.
pub(super) const BATCHES_PER_WAIT: usize = 64;
/// The pool grows rather than let a batch have fewer groups than this, which would leave the GPU idle.
pub(super) const LEAST_BATCH: usize = 1 << 14;

/// Whether a whole block shares each near list. With few targets, the longest of those sets the time.
pub(super) fn shares_near_lists(targets: usize) -> bool {
    targets < 100_000
}

/// The quads of four terms in a series of this order.
pub(super) fn quads(order: usize) -> usize {
    ((order + 1) * (order + 2) * (order + 3) / 6).div_ceil(4)
}

/// The order of the local series. One of order 7 no longer fits in registers.
pub(super) fn order<T>(accuracy: Accuracy) -> usize {
    if size_of::<T>() == 8 && accuracy.expected_error() < 5e-5 { 6 } else { 5 }
}

pub(crate) fn least_series_distance2<T>() -> f64 {
    if size_of::<T>() == 4 { LEAST_DISTANCE2_F32.into() } else { LEAST_DISTANCE2_F64 }
}

/// A leaf fills a warp, unless the targets are so sparse that it would be wide and meet many sources pair by pair.
pub(crate) fn bucket_size(sources: usize, members: usize) -> u32 {
    let wanted = 100.0 * (members as f64 / sources as f64).sqrt();
    (wanted as u32).clamp(4, 32).next_power_of_two()
}

/// A target node with more particles than this takes no part in the walk. That shortens the chain of nodes that wait
/// for their parents, and its children are too few for their longer lists to matter.
pub(super) fn top_count(targets: usize) -> u32 {
    (targets / 32).max(1024) as u32
}

/// A first guess at the entries in a row.
pub(super) fn entries_per_row(accuracy: Accuracy) -> f64 {
    300.0 * (1e-3 / accuracy.expected_error()).powf(0.45)
}

/// A stricter rule has more sources, whose errors add up, so the share of each shrinks by this factor.
fn crowding(tolerance: f64) -> f64 {
    (tolerance / 1e-3).powf(0.15)
}

/// What the audit's own walk takes for the tolerance.
pub(super) fn audit_tolerance(accuracy: Accuracy) -> f64 {
    let tolerance = accuracy.expected_error().min(1e-3);
    tolerance * crowding(tolerance)
}

impl OpeningRule {
    /// A first pass by this rule errs by about half the tolerance, and by two thirds where masses differ widely.
    pub fn new<T: Real>(pass: &TreePass<T>) -> Self {
        let (accuracy, classes) = (pass.problem.settings.accuracy, pass.problem.classes);
        let error = accuracy.expected_error();
        // The trees of all classes err the same way. The rule has room for the errors of two, which cost this much.
        let for_each_tree = (1.75 / classes.trees).min(1.0);
        let by_error = Self {
            angle: 0.9,
            quadrupole_angle: 0.9,
            share: (0.18 * crowding(error) * error * pass.strictness * for_each_tree) as f32,
            taper: 0.25,
            quadrupole_share: (2.0 * crowding(error).powi(2).min(1.0)) as f32,
            softening_error: (10.0 * error * pass.strictness) as f32,
            target_weight: classes.target_weight as f32,
            split: 1.5,
            bar: 1.5,
            cutoff: pass.problem.cutoff() as f32,
        };
        let Accuracy::Angle(angle) = accuracy else { return by_error };
        // At this angle a quadrupole errs about as much as a series.
        let quadrupole_angle = (0.5 * angle.powf(5.0 / 3.0)) as f32;
        Self { angle: angle as f32, quadrupole_angle, share: f32::INFINITY, softening_error: error as f32, ..by_error }
    }
}
