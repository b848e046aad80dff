//! What to search for.

use nearkin_kernels::{Cause, Real, Result};
use nearkin_nbr_search::{self as typed, Rule};

use crate::dynamic::arguments::{Array, Item, Targets};
use crate::dynamic::options::options;

/// How far a pair may reach.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Radius<'a> {
    /// One for all. With [`Query::at_most`] it may be infinite, which gives the k nearest.
    Cutoff(f64),
    /// One for each particle, and how two make a pair's.
    Each(Array<'a>, Rule),
}

options! {
    /// A [`typed::Query`].
    #[derive(Clone, Copy, Debug)]
    pub struct Query<'a>(radius: Radius<'a>) {
        /// Whose neighbors to find.
        targets: Targets<'a> = Targets::new(),
        /// Makes only the first this many particles targets, as a rank does with those that it owns.
        owned: Option<usize> = None,
        /// Keeps only this many of the nearest in each row.
        at_most: Option<usize> = None,
        /// Also keeps those that tie with the last of them, within this margin.
        keep_ties: Option<f64> = None,
        /// Keeps each pair once.
        half: bool = false,
        /// Keeps the pair of a particle with itself.
        with_self: bool = false,
        /// Finds only the length of each row.
        counts_only: bool = false,
        /// Sorts each row by index, and then by shift.
        sorted: bool = false,
        /// Keeps each pair's shift.
        shifts: bool = false,
        /// Keeps each pair's vector.
        vectors: bool = false,
        /// Keeps each pair's distance.
        distances: bool = false,
        /// Whether the rows of edges ascend.
        ordered: bool = true,
        /// Fixes the capacity in all.
        fixed_n_pairs: Option<usize> = None,
        /// Fixes that of each row.
        padded_to: Option<usize> = None,
        /// Measures the search's work.
        stats: bool = false,
    }
}

impl<'a> Query<'a> {
    pub(super) fn typed<T: Real + Item, const D: usize>(&self) -> Result<typed::Query<'a, T, D>> {
        let mut query = match self.radius {
            Radius::Cutoff(cutoff) => typed::Query::within(cutoff),
            Radius::Each(radii, rule) => typed::Query::within_radii(radii.values("radii")?, rule),
        };
        query = query.ordered(self.ordered).targets(match (self.owned, self.targets) {
            (None, targets) => targets.typed()?,
            (Some(owned), Targets { points: None, indices: None, radii: None, batch: None }) => {
                typed::Targets::range(0..owned)
            }
            _ => {
                return Err(
                    Cause::Conflict.error("query", "the targets are both the owned and others; give one of the two")
                );
            }
        });
        query = self.at_most.into_iter().fold(query, typed::Query::at_most);
        query = self.keep_ties.into_iter().fold(query, typed::Query::keep_ties);
        query = self.fixed_n_pairs.into_iter().fold(query, typed::Query::fixed_n_pairs);
        query = self.padded_to.into_iter().fold(query, typed::Query::padded_to);
        let options = [
            (self.half, typed::Query::half as fn(_) -> _),
            (self.with_self, typed::Query::with_self),
            (self.counts_only, typed::Query::counts_only),
            (self.sorted, typed::Query::sorted),
            (self.shifts, typed::Query::with_shifts),
            (self.vectors, typed::Query::with_vectors),
            (self.distances, typed::Query::with_distances),
            (self.stats, typed::Query::with_stats),
        ];
        Ok(options.into_iter().fold(query, |query, (is_set, set)| if is_set { set(query) } else { query }))
    }
}

impl<'a> Targets<'a> {
    pub(super) fn typed<T: Real + Item, const D: usize>(&self) -> Result<typed::Targets<'a, T, D>> {
        let mut typed = self.select(typed::Targets::all, typed::Targets::points, typed::Targets::indices)?;
        if let Some(radii) = self.radii {
            typed = typed.with_radii(radii.values("target_radii")?);
        }
        if let Some(batch) = self.batch {
            typed = typed.in_systems(batch.values("target_batch")?);
        }
        Ok(typed)
    }
}
