//! What to search for.

use nearkin::dynamic::{Query, Radius, Targets};
use nearkin::nbr_search::Rule;
use nearkin::{Cause, Result};

use crate::arguments::array::nearkin_array;
use crate::arguments::{Call, Flag, choose, count_if_any};

/// The radius of a pair: the target's, its neighbor's, their mean, the larger, or their sum.
pub const NEARKIN_RULE_TARGET: i32 = 1;
pub const NEARKIN_RULE_SOURCE: i32 = 2;
pub const NEARKIN_RULE_MEAN: i32 = 3;
pub const NEARKIN_RULE_MAX: i32 = 4;
pub const NEARKIN_RULE_SUM: i32 = 5;

const RULES: [(i32, &str, Rule); 5] = [
    (NEARKIN_RULE_TARGET, "NEARKIN_RULE_TARGET", Rule::Target),
    (NEARKIN_RULE_SOURCE, "NEARKIN_RULE_SOURCE", Rule::Source),
    (NEARKIN_RULE_MEAN, "NEARKIN_RULE_MEAN", Rule::Mean),
    (NEARKIN_RULE_MAX, "NEARKIN_RULE_MAX", Rule::Max),
    (NEARKIN_RULE_SUM, "NEARKIN_RULE_SUM", Rule::Sum),
];

/// Which pairs to find. One counts if it is strictly closer than its radius, and each periodic image is one of its own.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct nearkin_query {
    /// One radius for all. With `at_most` it may be INFINITY.
    pub cutoff: f64,
    /// Or one for each particle, with a `rule` such as NEARKIN_RULE_MAX.
    pub radii: nearkin_array,
    pub rule: i32,
    /// Unless it is 0, each target keeps only this many, the nearest first.
    pub at_most: i64,
    /// Unless it is 0, only the first this many particles are targets, as those that a rank owns.
    pub owned: i64,
    /// Or the targets are these particles.
    pub target_indices: nearkin_array,
    /// Or they are separate points, with radii if the rule needs them, and with their systems in a batch.
    pub targets: nearkin_array,
    pub target_radii: nearkin_array,
    pub target_batch: nearkin_array,
    /// Keeps each pair once.
    pub half: Flag,
    /// Keeps the pair of a particle with itself.
    pub with_self: Flag,
    /// Sorts each target's neighbors by index, and then by shift.
    pub sorted: Flag,
    /// Keeps only each target's number of neighbors.
    pub counts_only: Flag,
    /// What `nearkin_search_run` keeps for the export, beside the neighbors.
    pub with_shifts: Flag,
    pub with_vectors: Flag,
    pub with_distances: Flag,
    /// Lets the targets of `nearkin_search_edges` come in any order, which is faster on a GPU.
    pub unordered: Flag,
}

/// The query for all pairs that are closer than `cutoff`.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_within(cutoff: f64) -> nearkin_query {
    let (none, no) = (nearkin_array::none(), Flag::default());
    nearkin_query {
        cutoff,
        radii: none,
        rule: 0,
        at_most: 0,
        owned: 0,
        target_indices: none,
        targets: none,
        target_radii: none,
        target_batch: none,
        half: no,
        with_self: no,
        sorted: no,
        counts_only: no,
        with_shifts: no,
        with_vectors: no,
        with_distances: no,
        unordered: no,
    }
}

/// The same with a radius for each particle.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_within_radii(radii: nearkin_array, rule: i32) -> nearkin_query {
    nearkin_query { radii, rule, ..nearkin_within(0.0) }
}

/// The query for the `k` nearest of each target, with their distances.
#[unsafe(no_mangle)]
pub extern "C" fn nearkin_nearest(k: i64) -> nearkin_query {
    nearkin_query { at_most: k, with_distances: Flag(1), ..nearkin_within(f64::INFINITY) }
}

impl nearkin_query {
    pub(crate) fn read<'a>(&self, call: &'a Call) -> Result<Query<'a>> {
        let refuse = |message| Err(Cause::Conflict.error("query", message));
        let radius = match (self.radii.is_given() || self.rule != 0, self.cutoff == 0.0) {
            (true, true) => {
                Radius::Each(call.reals(&self.radii, "radii")?, choose(self.rule, "query", "rule", &RULES)?)
            }
            (true, false) => return refuse("the query has a cutoff, and radii or a rule; give one of the two"),
            (false, true) if self.at_most != 0 => {
                return refuse("the query has `at_most` and no cutoff; give INFINITY");
            }
            (false, _) => Radius::Cutoff(self.cutoff),
        };
        let targets = Targets::new()
            .points(call.optional(&self.targets, "targets", Call::positions)?)
            .indices(call.optional(&self.target_indices, "target_indices", Call::indices)?)
            .radii(call.optional(&self.target_radii, "target_radii", Call::reals)?)
            .batch(call.optional(&self.target_batch, "target_batch", Call::indices)?);
        Ok(Query::new(radius)
            .targets(targets)
            .at_most(count_if_any(self.at_most, "at_most")?)
            .owned(count_if_any(self.owned, "owned")?)
            .half(self.half.is_set())
            .with_self(self.with_self.is_set())
            .sorted(self.sorted.is_set())
            .counts_only(self.counts_only.is_set()))
    }
}
