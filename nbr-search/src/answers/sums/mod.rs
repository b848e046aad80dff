//! Sums of a pair function over the pairs of each target, into an `out` that has a row for each.

pub(crate) mod cpu;
pub(crate) mod gpu;
