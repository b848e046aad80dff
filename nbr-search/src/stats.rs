//! How much work a search did.

use crate::plan::Outcome;
use crate::plan::method::Method;

/// The work behind a list, for each target. It depends on the device and the method, though the pairs do not.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The method that was used; never [`Method::Auto`].
    pub method: Method,
    /// The particles that a target was tested against, on average. Where a search culls particles in bulk first,
    /// these are the ones that remain, and each periodic image counts.
    pub mean_candidates: f64,
    /// The most for one target.
    pub max_candidates: u64,
    /// The tree nodes that were tested for a target and the group that it walks with, on average.
    pub mean_nodes: f64,
    /// The most for one target.
    pub max_nodes: u64,
    /// The mean length of a row.
    pub mean_neighbors: f64,
    /// The length of the longest row.
    pub max_neighbors: u64,
}

impl Stats {
    pub(crate) fn new(outcome: &Outcome, method: Method, rows: usize) -> Self {
        let mean = |sum: u64| sum as f64 / rows.max(1) as f64;
        Self {
            method,
            mean_candidates: mean(outcome.candidates[0]),
            max_candidates: outcome.candidates[1],
            mean_nodes: mean(outcome.nodes[0]),
            max_nodes: outcome.nodes[1],
            mean_neighbors: mean(outcome.pairs),
            max_neighbors: outcome.longest_row,
        }
    }
}
